"""Finds the column that names a request: its rows belong to one moment, and it never comes back."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from clickrank_app.profile import names
from clickrank_app.profile.guess_time import TimeColumn
from clickrank_app.profile.row_sample import SampledRows

_MIN_GROUPS = 20
_MAX_MEAN_ROWS = 1000
_ONE_MOMENT_MS = 5000
_ONE_VISIT_MS = 30 * 60_000


def find_request(
    head: SampledRows, spread: SampledRows, candidates: Sequence[str], event: TimeColumn | None
) -> str | None:
    """The candidate that names a request. Of several, the one that is named so, or else the finest.

    Args:
        head: The log's first rows, with none left out.
        spread: Rows from all over the log.
        candidates: Names of columns of tokens or of whole numbers.
        event: The times of the rows of `spread`, if the log has any.
    """
    times = TimeColumn.read(event.name, head, event.format).times if event else None
    found = [
        name
        for name in candidates
        if _holds_requests(name, head, times) and (names.is_request(name) or not _recurs(name, spread, event))
    ]
    return min(found, key=lambda name: (not names.is_request(name), -head.codes(name).max()), default=None)


def stays_in_one_period(name: str, spread: SampledRows) -> bool:
    """Whether hardly any value of the column is in the files of two periods."""
    spans = _spans(spread.codes(name), spread.periods)
    return bool(np.count_nonzero(spans) < 0.05 * len(spans))


def _holds_requests(name: str, head: SampledRows, times: np.ndarray | None) -> bool:
    named, codes = names.is_request(name), head.codes(name)
    if names.is_entity(name) or names.is_calendar(name) or np.mean(codes < 0) > 0.1:
        return False
    if named:  # A counter of requests may start again in each period.
        codes = np.where(codes < 0, -1, codes + head.periods * (codes.max() + 1))
    present = codes[codes >= 0]
    sizes = np.unique(present, return_counts=True)[1]
    if len(sizes) < _MIN_GROUPS or not 1.1 <= sizes.mean() <= _MAX_MEAN_ROWS:
        return False
    adjacent = np.count_nonzero(np.diff(present)) + 1 <= 1.02 * len(sizes)
    if times is None:
        # In a file that is sorted by a quantity, equal quantities are adjacent too.
        return bool(adjacent and (named or not pa.types.is_floating(head.column(name).type)))
    # Where the times are whole hours or days, sharing one says little.
    fine = len(np.unique(times)) >= 0.1 * len(sizes)
    limit = _ONE_VISIT_MS if adjacent or named else _ONE_MOMENT_MS
    return bool(np.mean(_spans(codes, times)[sizes > 1] <= limit) >= 0.98 and (adjacent or fine or named))


def _recurs(name: str, spread: SampledRows, event: TimeColumn | None) -> bool:
    """The first rows of a large log span seconds, in which no user comes back either."""
    codes = spread.codes(name)
    far = _spans(codes, spread.periods) > 0
    if event:
        far |= _spans(codes, event.times) > 4 * _ONE_VISIT_MS
    else:
        far |= _spans(codes, np.arange(len(codes))) > _MAX_MEAN_ROWS
    return bool(far.sum() > 2 + 0.002 * len(far))


def _spans(codes: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """For each code from 0 up that occurs, in order: how far apart its first and its last position are."""
    distinct, dense = np.unique(codes[codes >= 0], return_inverse=True)
    first, last = np.full(len(distinct), np.inf), np.full(len(distinct), -np.inf)
    np.fmin.at(first, dense, positions[codes >= 0].astype(np.float64))
    np.fmax.at(last, dense, positions[codes >= 0].astype(np.float64))
    return last - first
