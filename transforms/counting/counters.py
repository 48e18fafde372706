"""Counters: each id's impressions and clicks, which fade with time, and the hour at which it was first seen.

Parts are tallied apart. Each counter then takes the periods in order, and notes what it knew of a period's
ids before it adds that period. So a row's counts hold nothing from its own period or a later one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from clickrank import storage
from clickrank.schema.counters import NEW, NO_HISTORY, CounterLayout
from clickrank.schema.task import Task
from clickrank.storage.parquet import read_table
from clickrank.storage.store import digest
from transforms.keys import counter_keys
from transforms.tensors import string_tensor

_MERGE_ROWS = 2_000_000


class Tally(NamedTuple):
    keys: np.ndarray
    """int64 [ids], sorted."""
    sums: np.ndarray
    """[ids, 2 H]: impressions at each half-life, then clicks."""
    first: np.ndarray

    @classmethod
    def added(cls, tallies: Sequence["Tally"], most: int | None = None) -> Self:
        """One row for each key, or for the `most` that lead in impressions at the longest half-life."""
        keys, sums, first = map(np.concatenate, zip(*tallies, strict=True))
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        keys, sums, first = (
            keys[order][starts],
            np.add.reduceat(sums[order], starts),
            np.minimum.reduceat(first[order], starts),
        )
        if most is None or len(keys) <= most:
            return cls(keys, sums, first)
        worth = sums[:, sums.shape[1] // 2 - 1] if sums.size else first
        kept = np.sort(np.argsort(-worth, kind="stable")[:most])
        return cls(keys[kept], sums[kept], first[kept])


class CountedPart(NamedTuple):
    uri: str
    adds: bool
    """False for held-out rows, which only read the counters."""


class CountedPeriod(NamedTuple):
    end: float
    """In hours since 1970."""
    parts: list[CountedPart]
    is_read: bool
    """Whether any of its rows train or judge, and so need their counts."""


@dataclass(frozen=True)
class Counting:
    """One run's advance of all counters. It is handed to Beam's workers, and holds no counts."""

    task: Task
    layout: CounterLayout
    max_keys: int
    period_hours: int
    periods: list[CountedPeriod]
    starts: list[int]
    """For each counter: the first period that it takes."""
    earlier_dir: str | None
    """The parent's `base_dir`, from which a counter that is there goes on."""
    settled: int
    """The periods before this one are added whole. The next run starts there, to add the holdouts."""
    folder: str
    base_dir: str

    def tally(self, period: int, part: int) -> None:
        task, layout, end = self.task, self.layout, self.periods[period].end
        names = {name for counter in layout.counters for name in counter}
        names |= {*task.outcome_columns, *([task.time.name] if task.time else [])}
        rows = read_table(self.periods[period].parts[part].uri, sorted(names))
        hours = np.full(len(rows), end - self.period_hours / 2)
        if task.time:
            hours = np.minimum(rows[task.time.name].cast(pa.int64()).to_numpy() / 3.6e6, end)
        fading, sums = 0.5 ** ((end - hours)[:, None] / np.array(layout.half_lives)), {}
        for label in (task.label, *(label for label in task.further if label.name in layout.labels)):
            values, weights, _ = task.outcome(rows, label)
            sums[label.name] = np.hstack([shown := weights[:, None] * fading, shown * values[:, None]])
        arrays: dict[str, np.ndarray] = {}
        for at, keys in enumerate(keys_of(rows.combine_chunks().to_batches()[0], layout).T):
            own = sums.get(layout.counters[at][-1], sums[task.label.name])
            arrays |= {
                f"{at}.{name}": x for name, x in Tally.added([Tally(keys, own, hours)])._asdict().items()
            }
        _save(self._scratch(f"tally-{period}-{part}"), arrays)

    def advance(self, counter: int) -> None:
        """Takes one counter through the periods. It holds up to three times `max_keys` ids, and a merge."""
        state, hour, taken = self._start(counter)
        for at, period in list(enumerate(self.periods))[self.starts[counter] :]:
            if at == self.settled:
                self._save_base(counter, state, hour, taken)
            hour = hour if taken else period.end - self.period_hours
            asked, waiting = np.zeros(len(state.keys), bool), []
            for number, part in enumerate(period.parts):
                tally = Tally(
                    *_load(self._scratch(f"tally-{at}-{number}"), [f"{counter}.{n}" for n in Tally._fields])
                )
                places, found = find(state.keys, tally.keys)
                asked[places[found]] = True
                waiting += [tally] * part.adds
                if sum(len(piece.keys) for piece in waiting[1:]) > _MERGE_ROWS:
                    waiting = [Tally.added(waiting, 2 * self.max_keys)]
            if period.is_read:
                _save(self._scratch(f"known-{at}-{counter}"), self._table(state, hour, taken, asked))
            end = max(period.end, hour)
            faded = state._replace(
                sums=state.sums * 0.5 ** ((end - hour) / np.tile(self.layout.half_lives, 2))
            )
            state, hour, taken = Tally.added([faded, *waiting], self.max_keys), end, taken + 1
        if self.settled >= len(self.periods):
            self._save_base(counter, state, hour, taken)
        # After one period the model has met no counts yet, so it must not be served any.
        _save(
            served_uri(self.folder, counter),
            self._table(state, hour, taken - 1, np.full(len(state.keys), taken > 1)),
        )

    def counts(self, period: int) -> "KnownCounts":
        """What the counters knew before this period."""
        uris = [self._scratch(f"known-{period}-{counter}") for counter in range(len(self.layout.counters))]
        return KnownCounts(self.layout, [load_table(uri) for uri in uris])

    def drop_scratch(self) -> None:
        storage.remove(storage.join(self.folder, "scratch"))

    def _start(self, counter: int) -> tuple[Tally, float, int]:
        """The counter's ids, the hour at which it stands, and how many periods it has taken."""
        uri = base_uri(self.earlier_dir, self.layout, counter) if self.earlier_dir else None
        if uri and storage.is_file(uri):
            *arrays, hour, taken = _load(uri, [*Tally._fields, "hour", "taken"])
            return Tally(*arrays), float(hour), int(taken)
        return Tally(np.zeros(0, np.int64), np.zeros((0, 2 * len(self.layout.half_lives))), np.zeros(0)), 0, 0

    def _save_base(self, counter: int, state: Tally, hour: float, taken: int) -> None:
        _save(base_uri(self.base_dir, self.layout, counter), state._asdict() | {"hour": hour, "taken": taken})

    def _table(self, state: Tally, hour: float, taken: int, chosen: np.ndarray) -> dict[str, np.ndarray]:
        """The values of the chosen ids, as `CounterLayout` describes them, then those of any other id."""
        shown, clicked = np.hsplit(state.sums, 2)
        rate, prior = clicked.sum(axis=0) / np.maximum(shown.sum(axis=0), 1e-30), self.layout.smoothing
        lift = np.log((clicked[chosen] + prior) / (shown[chosen] * rate + prior))
        values = np.hstack([np.log1p(shown[chosen]), lift, np.maximum(hour - state.first[chosen, None], 0)])
        values = np.vstack([values, self.layout.blank(NEW if taken > 0 else NO_HISTORY)]).astype(np.float32)
        return {"keys": state.keys[chosen], "values": values, "hour": np.float32(hour)}

    def _scratch(self, name: str) -> str:
        return storage.join(self.folder, "scratch", f"{name}.npz")


class CounterTable(NamedTuple):
    keys: np.ndarray
    values: np.ndarray
    """A row for each key, and a last one for any other id."""
    hour: np.ndarray


@dataclass(frozen=True)
class KnownCounts:
    layout: CounterLayout
    tables: list[CounterTable]

    def __call__(self, rows: pa.RecordBatch) -> np.ndarray:
        """The rows' matrix of counts."""
        columns = [np.full((len(rows), 1), max(table.hour for table in self.tables), np.float32)]
        for table, keys in zip(self.tables, keys_of(rows, self.layout).T, strict=True):
            places, found = find(table.keys, keys)
            columns.append(table.values[np.where(found, places, -1)])
        return np.hstack(columns)


def keys_of(rows: pa.RecordBatch, layout: CounterLayout) -> np.ndarray:
    names = {name for counter in layout.counters for name in layout.ids_of(counter)}
    return counter_keys({name: string_tensor(rows[name]) for name in names}, layout).numpy()


def find(known: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each key's place among the sorted `known`, and whether it is there."""
    places = np.searchsorted(known, keys)
    return places, known[np.minimum(places, len(known) - 1)] == keys if len(known) else np.zeros(
        len(keys), bool
    )


def base_uri(base_dir: str, layout: CounterLayout, counter: int) -> str:
    return storage.join(base_dir, f"counter-{digest(layout.counters[counter], layout.half_lives)}.npz")


def served_uri(folder: str, counter: int) -> str:
    return storage.join(folder, f"served-{counter}.npz")


def load_table(uri: str) -> CounterTable:
    return CounterTable(*_load(uri, CounterTable._fields))


def _save(uri: str, arrays: Mapping[str, object]) -> None:
    with storage.open_write(uri) as stream:
        np.savez(stream, format_version=1, **arrays)  # type: ignore[arg-type]


def _load(uri: str, names: Sequence[str]) -> list[np.ndarray]:
    with storage.open_read(uri) as stream, np.load(stream) as stored:
        return [stored[name] for name in names]
