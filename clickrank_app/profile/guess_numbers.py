"""Tells ids from quantities among whole numbers, and finds the marks that a log writes inside numbers."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from clickrank.config.data import DataConfig
from clickrank_app.profile import names
from clickrank_app.profile.values import NEARLY_ALL, Values

FEW_VALUES = 12
FEW_TO_TELL = 60
"""With no more values than this, either kind serves about as well."""
_BINS = 10


def look_like_codes(numbers: np.ndarray) -> bool:
    """A quantity's frequency changes smoothly with its value. That of a code or an id does not."""
    values, counts = np.unique(numbers, return_counts=True)
    if len(values) < 3:
        return True
    steps = (values - values[0]) // np.gcd.reduce(np.diff(values))
    if len(values) <= FEW_VALUES:
        return not _fall_like_counts(steps, counts)
    return _has_cliffs(steps, counts) or _is_clumped(steps, counts)


def _fall_like_counts(steps: np.ndarray, counts: np.ndarray) -> bool:
    """0, 1, 2, 3, ... with no hole among the first, and each of them clearly rarer than the one before."""
    return len(steps) > 3 and steps[3] == 3 and bool(np.all(counts[2:4] < 0.8 * counts[1:3]))


def _has_cliffs(steps: np.ndarray, counts: np.ndarray) -> bool:
    """Many rows sit on values that are far more frequent than a neighbour. Floors and caps do not count."""
    adjacent = np.diff(steps) == 1
    before, after = (counts[:-1] * adjacent)[:-1], (counts[1:] * adjacent)[1:]
    inner = counts[1:-1]
    cliffs = np.sort(inner[inner >= 8 * (np.minimum(before, after) + 1)])
    # The two largest are left out: a default value, such as 0 among signed amounts, has cliffs around it.
    return bool(cliffs[:-2].sum() > 0.15 * (inner.sum() - cliffs[-2:].sum()))


def _is_clumped(steps: np.ndarray, counts: np.ndarray) -> bool:
    """Values repeat far more than the room between them explains."""
    ordered = np.repeat(steps, np.minimum(counts, np.sort(counts)[-3]))
    bounds = np.unique(ordered[(np.linspace(0.1, 0.9, 9) * len(ordered)).astype(np.int64)])
    room = np.diff(bounds).astype(np.float64)
    rows = np.diff(np.searchsorted(ordered, bounds))
    expected = float(np.sum(-room * np.expm1(-rows / room)))
    return bool(np.diff(np.searchsorted(steps, bounds)).sum() < 0.6 * expected)


@dataclass(frozen=True)
class OrderEvidence:
    """What the label says about a column of whole numbers, beyond chance."""

    jumps: bool = False
    """Neighbouring values have different click rates, as ids do."""
    trend: bool = False
    """Low and high values have different click rates, by more than those jumps explain."""


def order_evidence(numbers: np.ndarray, clicks: np.ndarray) -> OrderEvidence:
    """Both arrays have an entry for each row, which is NaN where it is missing."""
    known = np.isfinite(numbers) & np.isfinite(clicks)
    _, value, rows = np.unique(numbers[known], return_inverse=True, return_counts=True)
    if len(rows) <= FEW_VALUES or not 0 < clicks[known].mean() < 1:
        return OrderEvidence()
    rates = np.bincount(value, clicks[known]) / rows
    bins = np.arange(len(rows)) * min(_BINS, len(rows) // 4) // len(rows)
    nearby = (np.bincount(bins, rates * rows) + clicks[known].mean()) / (np.bincount(bins, rows) + 1)
    noise = (nearby * (1 - nearby))[bins] / rows
    # Each value against the mean of its two neighbours, which a straight slope does not move.
    bends = (rates[1:-1] - (rates[:-2] + rates[2:]) / 2) ** 2
    expected = noise[1:-1] + (noise[:-2] + noise[2:]) / 4
    excess = bends / expected - 1
    # Neighbouring bends share values, which about doubles the variance of their mean.
    error = np.sqrt(2 * max(excess.var(), 2) / len(excess))
    jumps = excess.mean() > 3 * error or (np.median(bends / expected) > 3 and len(excess) >= 10)
    between = max(float(np.average(bends - expected, weights=expected**-2)) / 1.5, 0)
    weights = 1 / (clicks[known].var() / rows + between)
    means = np.bincount(bins, weights * rates) / np.bincount(bins, weights)
    spread = np.bincount(bins, weights) @ (means - np.average(rates, weights=weights)) ** 2
    chance = special.fdtrc(len(means) - 1, max(len(rows) // 2, 1), spread / (len(means) - 1))
    return OrderEvidence(bool(jumps), bool(chance < 1e-4))


def fill_their_range(numbers: np.ndarray) -> bool:
    """Whether the values are spread evenly from about 0 up, as numbered ids are and few quantities."""
    low, high = numbers.min(), numbers.max()
    if len(np.unique(numbers)) <= FEW_TO_TELL or not 0 <= low <= 0.02 * high:
        return False
    quarters, _ = np.histogram(numbers, 4)
    return bool(quarters.min() > 0.6 * quarters.max())


def number_marks(sample: Mapping[str, Values], told: Collection[str], data: DataConfig) -> dict[str, str]:
    """`data.decimal` and `data.thousands`, where some column can only hold numbers with those marks."""
    columns = {name: it for name, it in sample.items() if name not in told and not names.is_code(name)}
    if data.decimal or data.thousands or not columns:
        return {}
    found = []
    for decimal, thousands in ((",", None), (",", "."), (",", " "), (".", ","), (".", " "), (".", "'")):
        marks = {"decimal": decimal} | ({"thousands": thousands} if thousands else {})
        marked = data.model_copy(update=marks)
        read = [(name, it) for name, it in columns.items() if it.numeric_share(marked) >= NEARLY_ALL]
        gained = [(name, it) for name, it in read if it.numeric_share(data) < it.numeric_share(marked)]
        lost = any(it.numeric_share(data) >= NEARLY_ALL > it.numeric_share(marked) for it in columns.values())
        if not lost and any(_shows_decimals(name, it, decimal) for name, it in gained):
            found.append((sum(it.numeric_share(marked) for _, it in read), marks))
    return max(found, key=lambda it: it[0], default=(0, {}))[1]


def _shows_decimals(name: str, values: Values, mark: str) -> bool:
    """`1,234` may be a thousand, and `3,17` two ids. Ids do not start with 0, as the cents of `3,05` do."""
    if not values.share(rf"[^{mark}]+\{mark}(?:\d\d?|\d{{4,}})|-?0\{mark}\d+"):
        return False
    return (
        names.is_quantity(name)
        or values.share(rf".*\{mark}0\d+|.*\d\D\d{{3}}\{mark}\d+|-?0\{mark}\d{{3,}}") > 0
        or values.share(r"\d+,0") == 1
    )
