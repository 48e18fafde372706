"""Ids as 63-bit keys, and the index by key and minute that counts and histories share."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from farmhash import fingerprint64

_ODD = np.uint64(0x9E3779B97F4A7C15)
_MINUTE_BITS = 32


def fingerprints(ids: pa.Array) -> np.ndarray:
    """FarmHash's Fingerprint64 of each string, which never changes. A missing id is the empty string."""
    encoded = (ids.fill_null("") if ids.null_count else ids).dictionary_encode()
    distinct = encoded.dictionary.to_numpy(zero_copy_only=False)
    return np.fromiter(map(fingerprint64, distinct), np.uint64, len(distinct))[encoded.indices.to_numpy()]


def live_keys(columns: Mapping[str, pa.Array], counters: Sequence[tuple[str, ...]], rows: int) -> np.ndarray:
    """int64 [rows, counters]. A column of length 1 stands for every row.

    A key depends only on the counter's column names and the ids, so all models share the same counts.
    """
    hashes = {name: fingerprints(columns[name]) for name in {name for own in counters for name in own}}
    keys = np.empty((rows, len(counters)), np.uint64)
    for at, counter in enumerate(counters):
        key = np.array([fingerprint64("\x1f".join(counter))], np.uint64)
        for name in counter:
            key = key * _ODD + hashes[name]
        keys[:, at] = key >> 1
    return keys.view(np.int64)


class Index(NamedTuple):
    """Entries sorted by key and then by minute, so that any window of a key is one range."""

    keys: np.ndarray
    """The distinct keys, sorted."""
    entries: np.ndarray
    """For each entry: its key's place in `keys` in the high bits, and its minute in the low ones."""

    @classmethod
    def unsorted(cls, keys: np.ndarray, minutes: np.ndarray) -> Self:
        """The caller sorts `entries`, together with what belongs to them."""
        distinct, places = np.unique(keys, return_inverse=True)
        return cls(distinct, (places << _MINUTE_BITS) + np.maximum(minutes, 0))

    @property
    def places(self) -> np.ndarray:
        return self.entries >> _MINUTE_BITS

    @property
    def minutes(self) -> np.ndarray:
        return self.entries & ((1 << _MINUTE_BITS) - 1)

    def ranges(
        self, keys: np.ndarray, cutoffs: np.ndarray, spans: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which of `keys` are known, and [known, spans]: where each span before their cutoff starts."""
        places = self.keys.searchsorted(keys)
        known = np.flatnonzero(self.keys.take(places, mode="clip") == keys) if len(self.keys) else places[:0]
        minutes = np.maximum(cutoffs[known, None] - spans, 0)
        return known, self.entries.searchsorted((places[known, None] << _MINUTE_BITS) + minutes)

    def minutes_at(self, entries: np.ndarray) -> np.ndarray:
        return self.entries[entries] & ((1 << _MINUTE_BITS) - 1)

    def busiest(self, sizes: np.ndarray, most: int) -> np.ndarray:
        """Flags up to `most` entries: those of the keys with the largest sum of `sizes`, then the newest."""
        places, kept = self.places, np.zeros(len(self.entries), bool)
        kept[np.lexsort((-self.minutes, -np.bincount(places, sizes)[places]))[:most]] = True
        return kept
