"""Values as counts in a few bins, and the distance between two such counts."""

import math
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.judging.bins import bin_numbers, jensen_shannon

SCORE_BOUNDS = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9, 1.0)
"""Inclusive upper bounds of the bins of scores."""
_CHARACTERS = (r"\p{Lu}", r"\p{Ll}", r"\p{N}", r"[^\p{L}\p{N}]")
SPELLINGS = 1 << len(_CHARACTERS)
_NOISE_MULTIPLE = 3


def score_counts(scores: np.ndarray) -> np.ndarray:
    """How many probabilities fall in each bin of `SCORE_BOUNDS`."""
    return np.bincount(np.searchsorted(SCORE_BOUNDS[:-1], scores), minlength=len(SCORE_BOUNDS))


def number_counts(numbers: np.ndarray, edges: Sequence[float]) -> np.ndarray:
    """How many numbers fall in each bin of `bin_numbers`."""
    return np.bincount(bin_numbers(numbers, edges), minlength=2 * len(edges) + 1)


def token_counts(hashes: pa.ChunkedArray, listed: Sequence[int]) -> np.ndarray:
    """[listed + 1] counts: one for each listed token, and the last for all others."""
    bins = pc.index_in(hashes, pa.array(listed, pa.uint32())).fill_null(len(listed))
    return np.bincount(bins.to_numpy(), minlength=len(listed) + 1)


def spellings(tokens: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """A number below `SPELLINGS` for each token: whether it has capitals, small letters, digits and marks."""
    found = (pc.match_substring_regex(tokens, pattern).to_numpy(False) for pattern in _CHARACTERS)
    return sum((flags.astype(int) << bit for bit, flags in enumerate(found)), np.zeros(len(tokens), int))


def masked(token: str) -> str:
    """A token's spelling without its content: `Sku-017` is `Xxx-099`."""
    letters = "".join("X" if c.isupper() else "x" if c.isalpha() else c for c in token[:40])
    return re.sub(r"(?<=\d)0|[^\D0]", "9", letters)


def drift(first: np.ndarray, second: np.ndarray, draws: float) -> float:
    """The Jensen-Shannon divergence of two sets of counts or shares, in bits, less what chance would give.

    `draws` is the number of independent values on the smaller side.
    """
    by_chance = np.count_nonzero(first + second) / (8 * math.log(2) * draws)
    return max(jensen_shannon(first, second) - _NOISE_MULTIPLE * float(by_chance), 0)


def excess(share: float, usual: float, draws: float) -> float:
    """How far a share of `draws` independent values lies above the usual one, less what chance would give."""
    middle = (share + usual) / 2
    return share - usual - _NOISE_MULTIPLE * math.sqrt(middle * (1 - middle) / draws)
