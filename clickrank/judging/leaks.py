"""The signatures of a leak: a value, a missing value or a pair of columns that all but decides the label.

A leak and an honest strong column can give the same log, so a signature only makes clickrank ask a person.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.judging.bins import cells
from clickrank.schema.columns import Column
from clickrank.schema.task import Outcome

_PURE, NEARLY_PURE = 0.98, 0.9
_CHANCE = 1e-9
"""A value counts if the log's click rate would give it so many clicks less often than this."""
_VALUE_SHARE, _PAIR_SHARE = 0.02, 0.2
"""Of all clicks, for one value and for all deciding pairs of values together."""
_FEW_VALUES, _ID_ROWS = 50, 50
"""Among more values than the first, one needs as many rows as the second: some users do click everything."""
_PAIRED_COLUMNS, _PAIRED_ROWS = 48, 8000


class Signature(NamedTuple):
    columns: tuple[str, ...]
    share: float
    """Of all clicks: those on the rows that it decides."""
    evidence: str

    @property
    def subject(self) -> str:
        return " with ".join(self.columns)


class _Labels(NamedTuple):
    values: np.ndarray
    weights: np.ndarray
    purity: float
    """The click rate from which a value decides the label."""


def deciding_auc(limit: float, click_rate: float) -> float:
    """The AUC from which one column counts as deciding. An honest column reaches 0.97 on a rare label."""
    return 1 - (1 - limit) * min(1.0, math.sqrt(min(click_rate, 1 - click_rate) / 0.1))


def find_signatures(
    rows: pa.Table, columns: Sequence[Column], outcome: Outcome, purity: float = _PURE
) -> list[Signature]:
    """The strongest pair if it adds much, and then each single column. Lists are not looked at."""
    known = outcome.weights > 0
    values = {
        column.name: rows[column.name].combine_chunks().filter(known)
        for column in columns
        if not pa.types.is_nested(rows[column.name].type)
    }
    labels, weights = outcome.values[known].astype(np.float64), outcome.weights[known].astype(np.float64)
    if not 0 < labels.sum() < len(labels):
        return []
    found = [
        one
        for name, own in values.items()
        for one in _of_values((name,), own, _Labels(labels, weights, purity))
    ]
    step = -(-len(labels) // _PAIRED_ROWS)
    thinned = {name: own[::step] for name, own in itertools.islice(values.items(), _PAIRED_COLUMNS)}
    pairs = (
        _of_pairs(thinned, _Labels(labels[::step], weights[::step], purity)) if labels[::step].any() else ()
    )
    beyond = 2 * max((signature.share for signature in found), default=0)
    return sorted((pair for pair in pairs if pair.share > beyond), key=lambda pair: -pair.share)[:1] + found


def _deciding(codes: np.ndarray, labels: _Labels) -> tuple[np.ndarray, np.ndarray]:
    """For each code: its share of the clicks if it almost always means a click and else 0, and its rows."""
    rows, clicks = np.bincount(codes), np.bincount(codes, labels.values * labels.weights)
    is_pure = clicks >= labels.purity * np.bincount(codes, labels.weights)
    is_supported = rows * _PURE >= max(math.log(_CHANCE) / math.log(min(labels.values.mean(), 0.99)), 10)
    return np.where(is_pure & is_supported, clicks / clicks.sum(), 0), rows


def _of_values(
    names: tuple[str, ...], values: pa.Array, labels: _Labels, what: str = "the value"
) -> Iterator[Signature]:
    encoded = values.dictionary_encode(null_encoding="encode")
    shares, rows = _deciding(encoded.indices.to_numpy(), labels)
    shares *= (len(rows) <= _FEW_VALUES) | (rows >= _ID_ROWS)
    if shares[best := int(shares.argmax())] >= (_PAIR_SHARE if names[1:] else _VALUE_SHARE):
        value = encoded.dictionary[best].as_py()
        subject = "a missing value" if value is None else f"{what} {value!r:.60}"
        evidence = f"{subject} almost always means a click, on {rows[best]:,} sampled rows"
        yield Signature(names, float(shares[best]), f"{evidence} with {shares[best]:.0%} of the clicks")


def _of_pairs(values: dict[str, pa.Array], labels: _Labels) -> Iterator[Signature]:
    codes = {name: np.minimum(cells(own), 2 * _FEW_VALUES) for name, own in values.items()}
    numbers = {
        name: own.to_numpy(zero_copy_only=False) for name, own in values.items() if own.type != pa.string()
    }
    for pair in itertools.combinations(values, 2):
        first, second = pair
        share = float(_deciding(codes[first] * (2 * _FEW_VALUES + 1) + codes[second], labels)[0].sum())
        if share >= _PAIR_SHARE and not _one_would_do(codes[first], codes[second], labels, share):
            yield Signature(
                pair,
                share,
                f"some pairs of their values almost always mean a click, and hold {share:.0%} of the clicks",
            )
        elif first in numbers and second in numbers:  # A count after the click, less the count before it.
            difference = pa.array(numbers[second] - numbers[first], from_pandas=True)
            yield from _of_values(pair, difference, labels, "the difference")
        elif (
            first not in numbers and second not in numbers
        ):  # The item that was clicked, beside the one shown.
            yield from _of_values(pair, pc.equal(values[first], values[second]), labels, "being equal:")


def _one_would_do(first: np.ndarray, second: np.ndarray, labels: _Labels, share: float) -> bool:
    """Whether one of the two decides most of those rows alone, as the far end of an honest number may."""
    return any(_deciding(codes, labels)[0].sum() > share / 2 for codes in (first, second))
