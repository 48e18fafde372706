"""What is predicted."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self, TypeAlias

import numpy as np

from clickrank.schema.columns import Column, Kind

if TYPE_CHECKING:
    import pyarrow as pa

Rows: TypeAlias = "pa.Table | pa.RecordBatch"
POSITION_SLOTS, _NUMBERED_SLOTS = 1024, 256

_ROLES: tuple[Kind, ...] = ("weight", "group", "time", "position", "sampling_rate", "propensity")


class Outcome(NamedTuple):
    """One label of some rows. Each array is float32 [rows]."""

    values: np.ndarray
    """For one impression: 0 or 1, the share of a row's impressions, or a number. 0 where it is missing."""
    weights: np.ndarray
    """How much the row counts in the whole traffic. 0 where the label is missing."""
    known: np.ndarray
    """The impressions whose label is known: from 0 to 1, or to the row's count of them."""


@dataclass(frozen=True)
class Task:
    """The columns that say what happened, when, in which request, and how much a row counts."""

    label: Column
    """The first label. It is never numeric, and never given another."""
    weight: Column | None
    group: Column | None
    """Names the request. No split cuts through one, and its rows count as one in an interval."""
    time: Column | None
    further: tuple[Column, ...] = ()
    """The other labels."""
    position: Column | None = None
    """The slot in which a row was shown. It trains a bias that serving leaves out."""
    sampling_rate: Column | None = None
    """The chance that a row was kept when the log was sampled."""
    propensity: Column | None = None
    """The chance that a row was shown."""
    baselines: tuple[Column, ...] = ()
    only: tuple[str, ...] = ()
    """If there are any: the labels that the rows at hand teach. The others have been learnt from them."""

    @classmethod
    def of(cls, columns: Iterable[Column]) -> Self:
        columns = list(columns)
        by_kind = {column.kind: column for column in columns}
        first, *further = labels_among(columns)
        weight, group, time, position, rate, propensity = (by_kind.get(kind) for kind in _ROLES)
        baselines = tuple(column for column in columns if column.kind == "baseline")
        return cls(first, weight, group, time, tuple(further), position, rate, propensity, baselines)

    @property
    def labels(self) -> tuple[Column, ...]:
        return (self.label, *self.further)

    @property
    def parents(self) -> list[int | None]:
        """For each label: the place of the one that it is given, if any."""
        names = [label.name for label in self.labels]
        return [names.index(label.given) if label.given else None for label in self.labels]

    @property
    def reweighs_samples(self) -> bool:
        """Whether negative sampling is undone by weights. A shifted logit does that only for one label."""
        return bool(self.further or self.label.out_of)

    @property
    def outcome_columns(self) -> list[str]:
        """Those that `outcome` and `targets` read."""
        return [column.name for column in (*self.labels, self.weight, self.sampling_rate) if column]

    @property
    def is_sampled(self) -> bool:
        """Whether the log holds only a part of the traffic."""
        return bool(self.sampling_rate) or self.label.negative_sampling_rate < 1

    def traffic(self, rows: Rows) -> np.ndarray:
        """How many rows of the whole traffic each row of a sampled log stands for: float32 [rows]."""
        if self.sampling_rate:
            return 1 / np.nan_to_num(numbers_of(rows, self.sampling_rate), nan=1)
        rates = np.where(numbers_of(rows, self.label) == 0, self.label.negative_sampling_rate, 1)
        return 1 / rates.astype(np.float32)

    def outcome(self, rows: Rows, label: Column) -> Outcome:
        """A label of parsed rows. A blank one is unknown: its row has no weight."""
        values, known = self._values(rows, label)
        known = known * (not self.only or label.name in self.only)
        weights = numbers_of(rows, self.weight) if self.weight else np.ones(len(rows), np.float32)
        weights = np.nan_to_num(weights, nan=0 if label.out_of else 1)
        in_traffic = known * weights * self.traffic(rows)
        if not label.out_of:
            return Outcome(values, in_traffic, known)
        shares = np.divide(values, weights, np.zeros_like(values), where=weights > 0)
        return Outcome(shares, in_traffic, known * weights)

    def targets(self, rows: Rows) -> dict[str, np.ndarray]:
        """The first label of parsed rows, as `label` and `weight`: float32 [rows]."""
        values, weights, _ = self.outcome(rows, self.label)
        return {"label": values, "weight": weights}

    def further_targets(self, rows: Rows) -> dict[str, np.ndarray]:
        """The other labels, if any, as `further_labels` and `further_weights`: float32 [rows, labels]."""
        if not self.further:
            return {}
        values, weights, _ = zip(*(self.outcome(rows, label) for label in self.further), strict=True)
        return {"further_labels": np.stack(values, axis=1), "further_weights": np.stack(weights, axis=1)}

    def slots(self, rows: "pa.RecordBatch") -> dict[str, np.ndarray]:
        """`position`, if the task has one: int32 [rows], below `POSITION_SLOTS`. Missing is 0."""
        if not self.position:
            return {}
        tokens = rows[self.position.name].dictionary_encode()
        slots = np.array([*map(_slot, tokens.dictionary.to_pylist()), 0], np.int32)
        return {"position": slots[tokens.indices.fill_null(-1).to_numpy()]}

    def _values(self, rows: Rows, label: Column) -> tuple[np.ndarray, np.ndarray]:
        """The label's values, 0 where they are blank, and how far each row counts as known, from 0 to 1.

        Some logs leave the purchase blank on every row without a click, and some write 0 on all of them,
        even before any purchase is in. Either way those rows say nothing themselves, so they count as far
        as the clicked rows are known. Counting them in full would add negatives without their positives.
        """
        values = numbers_of(rows, label)
        known = (~np.isnan(values)).astype(np.float32)
        if label.given:
            had, had_known = self._values(rows, next(it for it in self.labels if it.name == label.given))
            ruled_out = (had == 0) & (had_known > 0)
            if had.any() and ruled_out.any() and np.ptp(known[ruled_out]) == 0:
                known = np.where(ruled_out, had_known * known[had > 0].mean(), known)
        return np.nan_to_num(values), known


def labels_among(columns: Iterable[Column]) -> list[Column]:
    """The first label, then the others in their columns' order."""
    return sorted((column for column in columns if column.kind == "label"), key=lambda label: not label.first)


def _slot(token: str) -> int:
    """Numbers have a slot each, up to a last one for all deeper places. Names, such as `top`, are hashed."""
    if token.isascii() and token.isdecimal():
        return 1 + min(int(token[:9]), _NUMBERED_SLOTS - 2)
    return _NUMBERED_SLOTS + zlib.crc32(token.encode()) % (POSITION_SLOTS - _NUMBERED_SLOTS)


def numbers_of(rows: Rows, column: Column) -> np.ndarray:
    """NaN where a value is missing, or the rows lack the column, as those that are only scored may."""
    if column.name not in rows.schema.names:
        return np.full(len(rows), np.nan, np.float32)
    return np.asarray(rows[column.name].to_numpy(zero_copy_only=False), np.float32)
