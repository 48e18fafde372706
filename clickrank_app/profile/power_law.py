"""Power laws over token ranks, in bins, so that the cost does not grow with the cardinality."""

import numpy as np

SINGLE_RANKS = 1024
BIN_GROWTH = 1.005


class PowerLaw:
    """Rank r, counted from 0, has a probability in proportion to (r + 1)^-skew.

    The first ranks have a bin each. Later bins hold ranks that are within 0.5% of each other.
    """

    def __init__(self, cardinality: int, skew: float) -> None:
        self.edges = np.arange(min(cardinality, SINGLE_RANKS) + 1)
        if cardinality > SINGLE_RANKS:
            count = int(np.log(cardinality / SINGLE_RANKS) / np.log(BIN_GROWTH)) + 2
            tail = np.rint(np.geomspace(SINGLE_RANKS, cardinality, count)).astype(np.int64)
            self.edges = np.union1d(self.edges, tail)
        self.sizes = np.diff(self.edges)
        weights = (self.edges[:-1] + (self.sizes + 1) / 2) ** -skew
        self.probability = weights / (weights @ self.sizes)
        """Of one rank in each bin."""

    def repeats(self, total: float) -> np.ndarray:
        """For one rank in each bin: its expected sightings after the first, when every rank is seen.

        Expected counts are max(1, A p), with A such that they add up to `total`.
        """
        floored = self.edges[-1] - self.edges[1:]
        scale = np.min((total - floored) / np.cumsum(self.probability * self.sizes))
        return np.maximum(scale * self.probability - 1, 0)
