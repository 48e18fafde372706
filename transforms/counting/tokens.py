"""Counts tokens: for each share of a day, then for the day, then for the window, always split by key.

The pieces meet in files rather than in a Beam shuffle. A day's counts are then there for tomorrow, and
the local runner, which shuffles in memory, stays small.
"""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from clickrank import storage
from clickrank.config import Config
from clickrank.logs.periods.pieces import Piece
from clickrank.logs.reader.parsed import shortened
from clickrank.schema.columns import Column
from clickrank.storage.parquet import read_table, write_table
from transforms.keys import salt, vocabulary_keys
from transforms.tensors import places_of, string_tensor

# Large strings, since the tokens of all vocabularies together may pass Arrow's usual 2 GB.
SCHEMA = pa.schema({"key": pa.int64(), "count": pa.int64(), "column": pa.int32(), "token": pa.large_string()})
_SIGHTINGS_PER_PARTITION = 32_000_000
_MOST_PARTITIONS = 512
_SHARE_ROWS, _FEWEST_SHARES, _MOST_SHARES = 1_000_000, 8, 64
_MERGE_ROWS = 2_000_000
_OPTIONS = {"use_dictionary": ["column", "count"], "compression": "none"}


class CountedColumn(NamedTuple):
    """All that decides a column's counts."""

    name: str
    modulo: int | None
    as_list: Column | None
    """For a list: the column, which says what part of it counts."""
    table: str
    """Columns that share a table are counted together."""


def counted_columns(config: Config) -> list[CountedColumn]:
    return [
        CountedColumn(
            column.name,
            encoding.modulo if encoding.encoding == "hex_modulo" else None,
            column if column.is_list else None,
            encoding.table or column.name,
        )
        for column in config.encoded.token_columns
        if (encoding := config.features.for_tokens(column)).has_vocabulary
        and column not in config.added_history
    ]


def counted_tables(columns: list[CountedColumn]) -> list[str]:
    """The `column` of a count is a place in this list."""
    return list(dict.fromkeys(column.table for column in columns))


def partitions_for(sightings: int) -> int:
    """A power of two, so that a small day's partitions divide into those of a large one."""
    return min(1 << max(sightings // _SIGHTINGS_PER_PARTITION, 1).bit_length(), _MOST_PARTITIONS)


def shares_for(rows: int, pieces: int) -> int:
    """Each partition reads from each share, so a large day must not have a share for each of its parts."""
    return min(max(rows // _SHARE_ROWS, _FEWEST_SHARES), _MOST_SHARES, pieces)


@dataclass(frozen=True)
class DayCounts:
    """One day's counts in the store: a file for each partition of the keys."""

    folder: str
    partitions: int
    shares: int
    """Into how many pieces of work the day's parts are dealt."""
    scratch: str

    def count_share(self, number: int, pieces: list[Piece], columns: list[CountedColumn]) -> None:
        counts = add_counts(_count_part(piece, columns) for piece in pieces)
        partition = (counts["key"].to_numpy() & (self.partitions - 1)).astype(np.uint16)
        counts = counts.take(np.argsort(partition, kind="stable"))
        ends = np.cumsum(np.bincount(partition, minlength=self.partitions))
        with (
            storage.open_write(self._scratch(number)) as stream,
            pq.ParquetWriter(stream, SCHEMA, write_statistics=False, **_OPTIONS) as writer,
        ):
            for start, end in zip([0, *ends], ends, strict=False):
                writer.write_table(counts.slice(start, end - start), row_group_size=1 << 26)

    def merge(self, partition: int) -> None:
        pieces = (read_table(self._scratch(number), group=partition) for number in range(self.shares))
        write_table(add_counts(pieces), self._file(partition), **_OPTIONS)

    def read(self, partition: int, of: int) -> pa.Table:
        """The keys that fall in `partition` when there are `of` partitions, at least as many as here."""
        counts = read_table(self._file(partition & (self.partitions - 1)))
        return (
            counts
            if of == self.partitions
            else counts.filter(counts["key"].to_numpy() & (of - 1) == partition)
        )

    def _scratch(self, number: int) -> str:
        return storage.join(self.scratch, f"{number}.parquet")

    def _file(self, partition: int) -> str:
        return storage.join(self.folder, f"counts-{partition:04d}.parquet")


def add_counts(pieces: Iterable[pa.Table]) -> pa.Table:
    """One row for each key, in their order. Memory follows the distinct keys, not the number of pieces."""

    def gather(waiting: list[pa.Table], piece: pa.Table) -> list[pa.Table]:
        waiting = [*waiting, piece]
        return (
            [_sum_by_key(waiting)] if sum(map(len, waiting)) > 2 * len(waiting[0]) + _MERGE_ROWS else waiting
        )

    return _sum_by_key(functools.reduce(gather, pieces, [SCHEMA.empty_table()]))


def _sum_by_key(pieces: list[pa.Table]) -> pa.Table:
    counts = pa.concat_tables(pieces)
    keys = counts["key"].to_numpy()
    order = np.argsort(keys)
    first = np.flatnonzero(np.diff(keys[order], prepend=-1))
    totals = np.add.reduceat(counts["count"].to_numpy()[order], first)
    return counts.take(np.minimum.reduceat(order, first)).set_column(1, "count", pa.array(totals))


def _count_part(piece: Piece, columns: list[CountedColumn]) -> pa.Table:
    """A key may have several rows."""
    rows = piece.read_coded([c.name for c in columns], [c.name for c in columns if not c.as_list])
    tables = counted_tables(columns)
    return pa.concat_tables(_count(rows[c.name], tables.index(c.table), c) for c in columns)


def _count(values: pa.ChunkedArray, index: int, column: CountedColumn) -> pa.Table:
    chunks = values.chunks
    if column.as_list:
        chunks = [shortened(values.combine_chunks(), column.as_list).flatten().dictionary_encode()]
    if not (chunks := [chunk for chunk in chunks if len(chunk.dictionary)]):
        return SCHEMA.empty_table()
    counts = np.concatenate([np.bincount(places_of(c), minlength=len(c.dictionary) + 1)[:-1] for c in chunks])
    tokens = pa.concat_arrays([chunk.dictionary for chunk in chunks])
    keys = vocabulary_keys(string_tensor(tokens), np.int64(salt(column.table)), column.modulo).numpy()
    place = np.full(len(keys), index, np.int32)
    found = pa.table([keys, counts, place, tokens.cast(pa.large_string())], SCHEMA)
    return found if counts.all() else found.filter(counts > 0)
