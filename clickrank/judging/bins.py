"""The bins and the distance that the data checks, the skew checks, the profiler and TFDV's files share."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

BINS = 20


def quantile_edges(numbers: np.ndarray, bins: int = BINS) -> np.ndarray:
    """Distinct values that cut `numbers` into at most `bins` equal shares."""
    return np.unique(np.quantile(numbers, np.linspace(0, 1, bins + 1), method="nearest"))


def bin_numbers(numbers: np.ndarray, edges: Sequence[float] | np.ndarray) -> np.ndarray:
    """Each number's bin, of 2 x edges + 1. An edge has its own, so a frequent value such as 0 stands out."""
    return np.searchsorted(edges, numbers) + np.searchsorted(edges, numbers, "right")


def cells(values: pa.Array, bins: int = BINS) -> np.ndarray:
    """Numbers each row's id, or its number's bin, from 1 up. A missing value gets 0."""
    if not pa.types.is_floating(values.type):
        return values.dictionary_encode().indices.fill_null(-1).to_numpy().astype(np.int64) + 1
    numbers = values.to_numpy(zero_copy_only=False)
    present = np.isfinite(numbers)
    if len(edges := np.unique(numbers[present])) > bins:
        edges = quantile_edges(numbers[present], bins)
    return np.where(present, bin_numbers(numbers, edges) + 1, 0)


def by_frequency(ids: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """The distinct ids and their counts, the most frequent first."""
    distinct, counts = ids.value_counts().flatten()
    order = np.argsort(-counts.to_numpy(), kind="stable")
    return distinct.take(order), counts.to_numpy()[order]


def jensen_shannon(first: np.ndarray, second: np.ndarray) -> float:
    """The divergence, in bits, of two sets of counts or shares over the same bins."""

    def entropy(shares: np.ndarray) -> float:
        return float(-np.sum(shares[shares > 0] * np.log2(shares[shares > 0])))

    p, q = first / first.sum(), second / second.sum()
    return max(entropy((p + q) / 2) - (entropy(p) + entropy(q)) / 2, 0)
