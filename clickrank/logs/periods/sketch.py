"""Sketches of a log's rows, which tell copies from rows that are equal by nature.

A sketch holds the smallest hashes of the distinct rows, each with its count. Order, compression and the
file's format change none of that, and sketches of parts add up to the sketch of the whole.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

HASH_VERSION = 2
"""Holdouts are chosen by the hash of a request's id, so a release records the version that chose its own."""
SAME_UP_TO = {1: 24, HASH_VERSION: math.inf}
"""By version: the length in bytes up to which an id has the hash that it has now."""
_SIZE = 2048
_FEWEST = 30
_ODD = np.uint64(0x9E3779B97F4A7C15)


def mix(numbers: np.ndarray) -> np.ndarray:
    """Scatters uint64s evenly: SplitMix64's last step."""
    numbers = (numbers ^ (numbers >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ (numbers >> 27)) * np.uint64(0x94D049BB133111EB)
    return numbers ^ (numbers >> 31)


def row_hashes(rows: pa.Table) -> np.ndarray:
    """A uint64 for each row, from all of its columns."""
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.columns:
        hashes = (hashes ^ (hashes >> 29)) * _ODD + _value_hashes(column.combine_chunks())
    return mix(hashes)


def in_order(hashes: np.ndarray) -> int:
    """One hash of all these rows, which changes with their order."""
    return int(np.sum(hashes * np.cumprod(np.full(len(hashes), _ODD))))


def end_to_end(stretches: Iterable[tuple[int, int]]) -> int:
    """`in_order` of consecutive stretches of rows, from the hash and the number of rows of each."""
    total, before = 0, 0
    for value, rows in stretches:
        total, before = total + value * pow(int(_ODD), before, 1 << 64), before + rows
    return total % (1 << 64)


def _value_hashes(values: pa.Array) -> np.ndarray:
    if pa.types.is_nested(values.type):
        sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(mix(_value_hashes(values.flatten())))])
        lengths = pc.list_value_length(values).fill_null(0).to_numpy()
        return sums[np.cumsum(lengths)] - sums[np.cumsum(lengths) - lengths]
    if not pa.types.is_string(values.type):
        numbers = values.cast(pa.int64()) if pa.types.is_temporal(values.type) else values
        return numbers.cast(pa.float64(), safe=False).fill_null(-0.123).to_numpy().view(np.uint64)
    _, offset_buffer, text = values.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(values) + 1, 4 * values.offset)
    padded = (text.to_pybytes() if text else b"") + bytes(8)
    words = np.ndarray(len(padded) - 7, np.uint64, padded, strides=(1,))  # One starts at every byte.
    starts, lengths = offsets[:-1], np.diff(offsets)
    if values.null_count:  # A missing id counts as an empty one, whatever bytes lie under it.
        lengths *= values.is_valid().to_numpy(zero_copy_only=False)
    hashes = words[starts] << (64 - 8 * np.minimum(lengths, 8)).astype(np.uint64)
    if (long := np.flatnonzero(lengths > 8)).size:  # Three words cover up to 24 bytes.
        for place in ((lengths[long] - 8) // 2, lengths[long] - 8):
            hashes[long] = mix(hashes[long]) + words[starts[long] + place]
    if (long := np.flatnonzero(lengths > 24)).size:
        counts = lengths[long] // 8
        firsts = np.cumsum(counts) - counts
        places = np.arange(counts.sum()) - np.repeat(firsts, counts)
        terms = mix(words[np.repeat(starts[long], counts) + 8 * places] + places.astype(np.uint64) * _ODD)
        hashes[long] = mix(hashes[long]) + np.add.reduceat(terms, firsts)
    return (hashes ^ (hashes >> 32)) + lengths.astype(np.uint64)


@dataclass(frozen=True)
class Sketch:
    hashes: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, hashes: np.ndarray, counts: np.ndarray | None = None) -> Self:
        distinct, place = np.unique(hashes, return_inverse=True)
        return cls(distinct[:_SIZE].copy(), np.bincount(place, counts)[:_SIZE].astype(np.uint64))

    @classmethod
    def joined(cls, sketches: Iterable["Sketch"]) -> Self:
        hashes, counts = zip(*((sketch.hashes, sketch.counts) for sketch in sketches), strict=True)
        return cls.of(np.concatenate(hashes), np.concatenate(counts).astype(np.int64))

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        return cls(*np.frombuffer(stored, np.uint64).reshape(2, -1))

    def to_bytes(self) -> bytes:
        return np.stack([self.hashes, self.counts]).tobytes()

    def copied_from(self, other: "Sketch") -> float:
        """The share of these rows that `other` has too, beyond chance and its noise.

        Good and Turing: a row that was seen once comes again, in as many fresh rows, 2 N2 / N1 times,
        where N1 rows were seen once and N2 twice. Copies come again every time.
        """
        reach = min(
            s.hashes[-1] if len(s.hashes) == _SIZE else np.iinfo(np.uint64).max for s in (self, other)
        )
        (ours, own), (theirs, others) = (
            (s.hashes[s.hashes <= reach], s.counts[s.hashes <= reach]) for s in (self, other)
        )
        if len(ours) >= _FEWEST and np.array_equal(ours, theirs) and np.array_equal(own, others):
            return 1.0
        if (once := np.count_nonzero(own == 1)) < _FEWEST:
            return 0.0
        found = np.isin(ours[own == 1], theirs, assume_unique=True).mean()
        twice = np.count_nonzero(own == 2)
        chance = 1 - math.exp(-2 * (twice + 2 * math.sqrt(twice)) / once * others.sum() / own.sum())
        noise = 3 * math.sqrt(chance * (1 - chance) / once)
        return float(np.clip((found - chance - noise) / max(1 - chance - noise, 0.2), 0, 1))

    def doubled(self) -> float:
        """The share of the rows that are one of a pair of copies.

        Rows that are equal by chance keep N2 squared below 1.5 N1 N3, whatever their frequencies.
        """
        once, twice, thrice = (np.count_nonzero(self.counts == count) for count in (1, 2, 3))
        natural = math.sqrt(1.5 * (once + 9) * (thrice + 9)) + 3 * math.sqrt(twice)
        return max(2 * (twice - natural) / max(float(self.counts.sum()), 1), 0.0)
