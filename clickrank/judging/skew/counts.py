"""How many of a column's values are missing, and how many of its tokens the model does not know."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.logs.periods.statistics import values_of


@dataclass(frozen=True)
class ColumnCounts:
    rows: int = 0
    missing: int = 0
    tokens: int = 0
    """Zero for a column of numbers, and where the known tokens are not at hand."""
    unknown: int = 0

    def __add__(self, other: "ColumnCounts") -> "ColumnCounts":
        return ColumnCounts(
            self.rows + other.rows,
            self.missing + other.missing,
            self.tokens + other.tokens,
            self.unknown + other.unknown,
        )

    @property
    def missing_share(self) -> float | None:
        return self.missing / self.rows if self.rows else None

    @property
    def unknown_share(self) -> float | None:
        return self.unknown / self.tokens if self.tokens else None


def is_missing(column: pa.ChunkedArray) -> np.ndarray:
    """[rows] flags for a column in the reader's schema: null, an empty list, or a vector of NaN alone."""
    if pa.types.is_fixed_size_list(column.type):
        numbers = pc.list_flatten(column).to_numpy().reshape(-1, column.type.list_size)
        missing = column.is_null().to_numpy().copy()
        missing[~missing] = np.isnan(numbers).all(axis=1)
        return missing
    if pa.types.is_list(column.type):
        return pc.list_value_length(column).fill_null(0).to_numpy() == 0
    return column.is_null().to_numpy()


def is_among(tokens: pa.ChunkedArray, known: pa.Array) -> np.ndarray:
    """A flag for each token. Only the shorter side goes into a hash table, however large a vocabulary is."""
    if len(known) > len(tokens):
        known = known.filter(pc.is_in(known, tokens.unique()))
    return pc.is_in(tokens, known).to_numpy()


def token_hashes(tokens: pa.ChunkedArray) -> pa.ChunkedArray:
    """A uint32 for each token. A profile travels with the export, so it lists these and no user's id."""
    coded = tokens.combine_chunks().dictionary_encode()
    hashes = pa.array(map(zlib.crc32, coded.dictionary.cast(pa.binary()).to_numpy(False)), pa.uint32())
    return pa.chunked_array([hashes.take(coded.indices)])


def count_columns(
    rows: pa.Table, names: Iterable[str], known: Mapping[str, pa.Array]
) -> dict[str, ColumnCounts]:
    """The counts of each named column that `rows` has. `known` holds tokens or their hashes, by column."""
    counts, present = {}, set(rows.column_names)
    for name in filter(present.__contains__, names):
        tokens = unknown = 0
        if name in known and pa.types.is_string((values := values_of(rows[name])).type):
            values = token_hashes(values) if known[name].type == pa.uint32() else values
            tokens, unknown = len(values), int((~is_among(values, known[name])).sum())
        counts[name] = ColumnCounts(len(rows), int(is_missing(rows[name]).sum()), tokens, unknown)
    return counts
