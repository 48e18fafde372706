"""Impressions and clicks by key and minute, and their sums over the windows before a cutoff."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clickrank.live.keys import Index
from clickrank.schema.live import DAY, VALUES, WINDOWS


@dataclass(frozen=True)
class Buckets:
    """Made by `tally`, and never changed. A bucket takes 16 bytes, and a key 8 more."""

    index: Index
    sums: np.ndarray
    """uint32 [buckets + 1, 2]: running sums of impressions and clicks. Their differences survive overflow."""

    def __len__(self) -> int:
        return len(self.index.entries)

    @property
    def nbytes(self) -> int:
        return self.index.keys.nbytes + self.index.entries.nbytes + self.sums.nbytes

    def columns(self) -> list[np.ndarray]:
        """Each bucket's key, minute, impressions and clicks: the arguments of `tally`."""
        return [self.index.keys[self.index.places], self.index.minutes, *np.diff(self.sums, axis=0).T]

    def where(self, kept: np.ndarray) -> "Buckets":
        return self if kept.all() else tally(*(column[kept] for column in self.columns()))

    def since(self, minute: int) -> "Buckets":
        return self.where(self.index.minutes >= minute)

    def trimmed(self, most: int) -> "Buckets":
        """At most this many buckets. Keys with the fewest impressions go first, and older buckets first."""
        return self if len(self) <= most else self.where(self.index.busiest(np.diff(self.sums[:, 0]), most))


def tally(keys: np.ndarray, minutes: np.ndarray, shown: np.ndarray, clicked: np.ndarray) -> Buckets:
    """Adds up events. `keys` is [events] or [events, counters], and the others are whole numbers [events].

    A click belongs to the minute of its impression, as it does in a log.
    """
    repeats = keys.shape[1] if keys.ndim > 1 else 1
    index = Index.unsorted(keys.ravel(), np.repeat(minutes, repeats))
    order = np.argsort(index.entries)
    entries, sums = index.entries[order], np.zeros((len(order) + 1, 2), np.uint32)
    np.cumsum(np.stack([shown, clicked], 1).astype(np.uint32)[order // repeats], 0, np.uint32, sums[1:])
    starts = np.flatnonzero(np.diff(entries, prepend=-1))
    return Buckets(Index(index.keys, entries[starts]), sums[np.append(starts, len(entries))])


NO_BUCKETS = tally(*np.zeros((4, 0), np.int64))


def merge(several: Sequence[Buckets]) -> Buckets:
    return tally(*map(np.concatenate, zip(*(own.columns() for own in (NO_BUCKETS, *several)), strict=True)))


def counts_at(several: Sequence[Buckets], keys: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
    """float32 [keys, VALUES], from the minutes before each key's cutoff, as if `several` were merged."""
    counts = np.zeros((len(keys), VALUES), np.float32)
    for buckets in several:
        known, bounds = buckets.index.ranges(keys, cutoffs, (0, *WINDOWS))
        in_reach = bounds[:, 0] > bounds[:, -1]
        known, bounds = known[in_reach], bounds[in_reach]
        sums, own = buckets.sums.take(bounds, axis=0), counts[known]
        own[:, :-2] += (sums[:, :1] - sums[:, 1:]).reshape(len(known), VALUES - 2)
        own[:, -2] = np.maximum(own[:, -2], cutoffs[known] - buckets.index.minutes_at(bounds[:, -1]))
        since_last = cutoffs[known] - buckets.index.minutes_at(bounds[:, 0] - 1)
        own[:, -1] = np.maximum(own[:, -1], DAY + 1 - since_last)
        counts[known] = own
    return counts


def live_block(several: Sequence[Buckets], keys: np.ndarray, cutoff: int) -> np.ndarray:
    """The live block of one request, from its `live_keys`."""
    distinct, places = np.unique(keys.ravel(), return_inverse=True)
    counts = counts_at(several, distinct, np.full(len(distinct), cutoff))
    return counts.take(places, axis=0).reshape(len(keys), keys.shape[1] * VALUES)
