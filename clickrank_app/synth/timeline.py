"""Spreads a day's rows over its hours, with quiet nights, and groups them into requests."""

from dataclasses import dataclass

import numpy as np

from clickrank_app.profile.document import Lengths, Profile
from clickrank_app.synth.tokens import tilted_shares

DEFAULT_GROUP_SIZE = Lengths(min=1, max=10)
PERIOD_HOURS = {"day": 24, "6h": 6, "1h": 1}
_TRAFFIC = np.interp(np.arange(24), [0, 3, 5, 8, 13, 16, 20, 24], [4, 1, 1, 8, 10, 8, 12, 4])
"""Of each hour, relative to the quietest."""


def hour_starts(rows: int) -> np.ndarray:
    """The first row of each hour of a day that has this many, and then `rows`."""
    return np.rint(rows * np.append(0, np.cumsum(_TRAFFIC)) / _TRAFFIC.sum()).astype(np.int64)


@dataclass(frozen=True)
class Moments:
    """When the rows of one batch happen. Each array has an entry for each row."""

    seconds: np.ndarray
    """Since the first day began."""
    leaders: np.ndarray
    """The position in the batch of the first row of the row's request."""
    start: int
    """How many rows the log has before this batch."""


class Timeline:
    """One day of a schema. Without a group column, each row is a request of its own."""

    def __init__(self, profile: Profile, day: int, rows: int) -> None:
        self._day, self._rows, self._starts = day, rows, hour_starts(rows)
        sizes = _group_size(profile)
        self._sizes = np.arange(sizes.min, sizes.max + 1)
        self._shares = tilted_shares(self._sizes, sizes.mean or (sizes.min + sizes.max) / 2)

    def draw(self, rng: np.random.Generator, start: int, count: int) -> Moments:
        """The rows from `start` on. No request reaches into the next hour, or the next batch."""
        rows = start + np.arange(count)
        hours = np.searchsorted(self._starts, rows, side="right") - 1
        opens = np.diff(hours, prepend=-1) > 0
        bounds = np.cumsum(rng.choice(self._sizes, count, p=self._shares))
        opens[bounds[bounds < count]] = True
        leaders = np.maximum.accumulate(np.where(opens, np.arange(count), 0))
        into_hour = (rows - self._starts[hours] + rng.random(count)) / np.diff(self._starts)[hours]
        seconds = (self._day * 24 + hours) * 3600 + np.minimum(into_hour * 3600, 3599).astype(np.int64)
        return Moments(seconds[leaders], leaders, self._day * self._rows + start)


def _group_size(profile: Profile) -> Lengths:
    group = next((it for it in profile.columns.values() if it.kind == "group"), None)
    if group is None:
        return Lengths(min=1, max=1)
    if not group.group_size and profile.rows and group.cardinality:
        mean = float(np.clip(profile.rows * (1 - group.missing) / group.cardinality, 1, 2000))
        return Lengths(min=1, max=round(4 * mean), mean=mean)
    return group.group_size or DEFAULT_GROUP_SIZE
