"""Counts distinct values in bounded memory."""

import numpy as np

from clickrank_app.profile.power_law import PowerLaw

MAX_SKEW = 20.0


class Frequencies:
    """Counts by hash: exactly up to `limit` distinct values, and as a sketch past that.

    The sketch keeps the values with the smallest hashes, a uniform sample with exact counts that gives
    the cardinality to about sqrt(2 / limit), and beside them the most frequent values, which give the skew.
    """

    def __init__(self, limit: int) -> None:
        self.total = 0
        self._limit = limit
        self._hashes = np.zeros(0, np.uint64)
        self._counts = np.zeros(0, np.int64)
        self._below: np.uint64 | None = None
        self._waiting: list[np.ndarray] = []
        self._merged = 0

    def add(self, hashes: np.ndarray) -> None:
        self._waiting.append(hashes)
        self.total += len(hashes)
        if self.total - self._merged >= self._limit:
            self._merge()

    @property
    def estimated(self) -> bool:
        self._merge()
        return self._below is not None

    def cardinality(self, min_count: int = 1) -> int:
        """How many values were seen at least this often."""
        self._merge()
        if self._below is None:
            return int(np.sum(self._counts >= min_count))
        sampled = np.sum(self._counts[self._hashes < self._below] >= min_count)
        return min(round(int(sampled) * 2**64 / int(self._below)), self.total // min_count)

    def coverage(self, min_count: int) -> float:
        """The share of all sightings that belongs to values seen at least this often."""
        self._merge()
        counts = self._counts if self._below is None else self._counts[self._hashes < self._below]
        scale = 1 if self._below is None else 2**64 / int(self._below)
        return max(1 - float(counts[counts < min_count].sum()) * scale / max(self.total, 1), 0)

    def skew(self) -> float:
        """The exponent of the power law under which two rows share a value as often as they do here.

        Unlike the slope of sorted counts, this does not take sampling noise for skew.
        """
        cardinality = self.cardinality()
        if not 1 < cardinality < self.total:
            return 0.0
        pairs = self._counts * (self._counts - 1.0)
        if self._below is not None:
            # Frequent values were all kept; of the others only the sample was.
            rare = self._counts <= np.partition(self._counts, -self._limit // 8)[-self._limit // 8]
            pairs[rare] *= (self._hashes[rare] < self._below) * (2**64 / int(self._below))
        observed, low, high = pairs.sum(), 0.0, MAX_SKEW
        for _ in range(16):
            middle = (low + high) / 2
            law = PowerLaw(cardinality, middle)
            expected = _expected_pairs(1 + law.repeats(self.total)) @ law.sizes
            low, high = (middle, high) if expected < observed else (low, middle)
        return round(low, 3)

    def _merge(self) -> None:
        waiting, self._waiting = self._waiting, []
        if self._merged == self.total:
            return
        self._merged = self.total
        fresh = np.sort(np.concatenate(waiting))
        starts = _run_starts(fresh)
        hashes = np.concatenate([self._hashes, fresh[starts]])
        counts = np.concatenate([self._counts, np.diff(starts, append=len(fresh))])
        order = np.argsort(hashes, kind="stable")  # Merges the two sorted runs in linear time.
        hashes = hashes[order]
        starts = _run_starts(hashes)
        self._hashes, self._counts = hashes[starts], np.add.reduceat(counts[order], starts)
        if len(self._hashes) > self._limit:
            self._thin()

    def _thin(self) -> None:
        cut = self._hashes[self._limit // 2]
        self._below = cut if self._below is None else min(cut, self._below)
        # A sort, since a partition is slow on counts that are nearly all 1.
        common = np.sort(self._counts)[-self._limit // 4]
        kept = (self._hashes < self._below) | (self._counts > common)
        self._hashes, self._counts = self._hashes[kept], self._counts[kept]


def _expected_pairs(means: np.ndarray) -> np.ndarray:
    """E[c (c - 1)] for a Poisson count c that has this mean once its zeros are left out."""
    rates = np.minimum(means, 2 * (means - 1)) + 1e-9
    for _ in range(4):  # Newton's method on rate = mean (1 - exp(-rate)).
        rates -= (rates + means * np.expm1(-rates)) / np.maximum(1 - means * np.exp(-rates), 1e-6)
    return means * rates


def _run_starts(ordered: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
