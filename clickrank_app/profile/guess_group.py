"""Finds the column that names a request: its rows belong to one moment, and it never comes back."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from clickrank_app.profile import names
from clickrank_app.profile.row_sample import SampledRows

_MIN_GROUPS = 20
_MAX_MEAN_ROWS = 1000
_ONE_MOMENT_MS = 5000
_ONE_VISIT_MS = 30 * 60_000


def find_requests(
    head: SampledRows, spread: SampledRows, candidates: Sequence[str], times: np.ndarray | None
) -> list[str]:
    """The candidates that name a request, the likeliest first.

    Args:
        head: The log's first rows, with none left out.
        spread: Rows from all over the log.
        candidates: Names of columns of tokens or of whole numbers.
        times: The time of each row of `head` in milliseconds, NaN where it has none.
    """
    found = [name for name in candidates if _names_a_request(name, head, spread, times)]
    return sorted(found, key=lambda name: (not names.is_request(name), -head.codes(name).max()))


def _names_a_request(name: str, head: SampledRows, spread: SampledRows, times: np.ndarray | None) -> bool:
    named, codes = names.is_request(name), head.codes(name)
    if names.is_entity(name) or names.is_calendar(name) or np.mean(codes < 0) > 0.1:
        return False
    if named:  # A counter of requests may start again in each period.
        codes = np.where(codes < 0, -1, codes + head.periods * (codes.max() + 1))
    elif _recurs_across_periods(spread.codes(name), spread.periods):
        return False
    present = codes >= 0
    _, codes, sizes = np.unique(codes[present], return_inverse=True, return_counts=True)
    if len(sizes) < _MIN_GROUPS or not 1.1 <= sizes.mean() <= _MAX_MEAN_ROWS:
        return False
    adjacent = np.count_nonzero(np.diff(codes)) + 1 <= 1.02 * len(sizes)
    if times is None:
        # In a file that is sorted by a quantity or a category, those are adjacent too.
        return bool(adjacent and (named or not pa.types.is_floating(head.column(name).type)))
    first, last = np.full(len(sizes), np.inf), np.full(len(sizes), -np.inf)
    np.fmin.at(first, codes, times[present])
    np.fmax.at(last, codes, times[present])
    spans = (last - first)[sizes > 1]
    # Where the times are whole hours or days, sharing one says little.
    fine = len(np.unique(first)) >= 0.1 * len(sizes)
    brief = np.mean(spans <= (_ONE_VISIT_MS if adjacent or named else _ONE_MOMENT_MS)) >= 0.98
    return bool(brief and (adjacent or fine or named))


def _recurs_across_periods(codes: np.ndarray, periods: np.ndarray) -> bool:
    present = codes >= 0
    pairs = np.unique(codes[present] * (periods.max() + 1) + periods[present])
    return len(pairs) > 1.02 * len(np.unique(codes[present]))
