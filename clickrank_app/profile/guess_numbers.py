"""Tells whole numbers that name something from whole numbers that measure something."""

import numpy as np

FEW_VALUES = 12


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
