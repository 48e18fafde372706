"""What one column alone says about the label, measured on rows that did not shape the answer."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.judging import bins
from clickrank_app.profile.hashing import hash_tokens

_BINS = 64
_BLOCKS = 20
_PRIOR_ROWS = 2


@dataclass(frozen=True)
class HeldOutScore:
    auc: float
    error: float
    """The AUC's standard error."""

    @property
    def at_least(self) -> float:
        return self.auc - 2 * self.error


def cells_of(values: pa.Array) -> np.ndarray:
    """Sorts a parsed column's rows into cells, numbered from 1. Cell 0 holds the missing values.

    A token, or a whole list of tokens, is a cell. Numbers are cut at their quantiles, in rising order,
    and a vector stands for its first number.
    """
    if pa.types.is_fixed_size_list(values.type):
        values = pc.list_element(values, 0)
    if pa.types.is_list(values.type):
        lengths = values.value_lengths().to_numpy()
        sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(hash_tokens(values.flatten()))])
        ends = np.cumsum(lengths)
        values = pa.array(sums[ends] - sums[ends - lengths], mask=lengths == 0)
    return bins.cells(values, _BINS)


def held_out_counts(cells: np.ndarray, clicks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the rows and the clicks of its cell in the other half of the sample.

    The halves are alternating blocks of rows, so that the rows of one request stay together.
    """
    half = np.arange(len(cells)) * _BLOCKS // max(len(cells), 1) % 2
    size = 2 * (cells.max(initial=0) + 1)
    rows, clicked = np.bincount(2 * cells + half, None, size), np.bincount(2 * cells + half, clicks, size)
    return rows[2 * cells + 1 - half], clicked[2 * cells + 1 - half]


def held_out_score(cells: np.ndarray, clicks: np.ndarray) -> HeldOutScore:
    """The AUC of predicting each row by its cell's click rate in the other half of the sample."""
    rows, clicked = held_out_counts(cells, clicks)
    rates = (clicked + _PRIOR_ROWS * clicks.mean()) / (rows + _PRIOR_ROWS)
    _, level = np.unique(rates, return_inverse=True)
    positives, negatives = np.bincount(level, clicks), np.bincount(level, 1 - clicks)
    if not positives.any() or not negatives.any():
        return HeldOutScore(0.5, 0.5)
    below = (np.cumsum(negatives) - negatives / 2) / negatives.sum()
    above = 1 - (np.cumsum(positives) - positives / 2) / positives.sum()
    auc = float(below @ positives / positives.sum())
    # DeLong's variance. It is 0 where no pair is out of order, which a few rows can be by chance.
    variance = (below - auc) ** 2 @ positives / positives.sum() ** 2
    variance += (above - auc) ** 2 @ negatives / negatives.sum() ** 2
    return HeldOutScore(auc, max(float(variance) ** 0.5, 0.25 / min(positives.sum(), negatives.sum())))
