"""Reads Parquet and ORC files, in chunks of row groups (which ORC calls stripes)."""

import contextlib
import uuid
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from clickrank.errors import DataError
from clickrank.logs.reader.chunk import Chunk
from clickrank.logs.reader.convert import convert, with_partitions
from clickrank.logs.reader.faults import Faults, decode
from clickrank.logs.reader.layout import Layout, NoRowsError
from clickrank.logs.reader.lists import is_list
from clickrank.logs.reader.parsed import BAD_SCHEMA, Parsed
from clickrank.logs.reader.records import matches
from clickrank.logs.reader.stream import opened
from clickrank.schema.columns import MAX_COLUMNS, NUMBER_KINDS, Column

_BATCH_ROWS = 16_384
_BATCH_BYTES = 16 << 20

_Batches = Iterator[tuple[pa.RecordBatch, float]]
"""Each with its share of the rows that are being read."""


class _ParquetFile:
    def __init__(self, stream: BinaryIO) -> None:
        self._file = pq.ParquetFile(stream, buffer_size=1 << 20, page_checksum_verification=True)
        self.schema, self.rows = self._file.schema_arrow, self._file.metadata.num_rows
        self._groups = [self._file.metadata.row_group(at) for at in range(self._file.num_row_groups)]
        self.sizes = [group.total_byte_size for group in self._groups]

    def batches(self, groups: range, names: list[str] | None, rows: int) -> _Batches:
        total = max(1, sum(self._groups[group].num_rows for group in groups))
        size = max(1, sum(self.sizes[group] for group in groups))
        rows = max(1, min(rows, total * _BATCH_BYTES // size))
        for batch in self._file.iter_batches(rows, list(groups), names, use_threads=False):
            yield batch, batch.num_rows / total


class _OrcFile:
    def __init__(self, stream: BinaryIO) -> None:
        from pyarrow import orc

        self._file = orc.ORCFile(stream)
        self.schema, self.rows, stripes = self._file.schema, self._file.nrows, self._file.nstripes
        self.sizes = [self._file.content_length // max(1, stripes)] * stripes

    def batches(self, groups: range, names: list[str] | None, rows: int) -> _Batches:
        for group in groups:
            stripe = self._file.read_stripe(group, names)
            for start in range(0, len(stripe), rows):
                batch = stripe.slice(start, rows)
                yield batch, len(batch) / len(stripe) / len(groups)


@contextlib.contextmanager
def _open(layout: Layout) -> Iterator[_ParquetFile | _OrcFile]:
    with opened(layout.uri) as stream:
        try:
            yield _OrcFile(stream) if layout.format == "orc" else _ParquetFile(stream)
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            if getattr(error, "errno", None):
                raise
            name, detail = "ORC" if layout.format == "orc" else "Parquet", ascii(str(error).strip()[:200])
            raise DataError(
                f"{layout.uri}: the {name} file is truncated or damaged ({detail}). Copy it again."
            ) from error


def columnar_layout(layout: Layout) -> Layout:
    with _open(layout) as file:
        names, rows = file.schema.names, file.rows
    if len(names) > MAX_COLUMNS:
        raise DataError(f"{layout.uri}: {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.")
    if not rows or not names:
        raise NoRowsError(f"{layout.uri}: the file has no rows. Export it again, or remove it.")
    return replace(layout, header=tuple(name.strip() for name in names), fields=len(names))


def _check_type(uri: str, column: Column, kind: pa.DataType) -> None:
    items = [kind.value_type if is_list(kind) else kind]
    if pa.types.is_map(kind) and column.weight_separator:
        items = [kind.key_type, kind.item_type]
    numeric = column.kind in NUMBER_KINDS
    for item in items:
        unfit = pa.types.is_nested(item) or (isinstance(item, pa.BaseExtensionType) and item != pa.uuid())
        if unfit or (numeric and pa.types.is_temporal(item) and not pa.types.is_duration(item)):
            raise DataError(
                f"{uri}: column {column.name!r} is stored as {kind}, which cannot be read as {column.kind}. "
                "Give it another kind in data.columns, or store it as numbers or text."
            )


def split_columnar(whole: Chunk, chunk_bytes: int) -> list[Chunk]:
    with _open(whole.layout) as file:
        schema, sizes = file.schema, file.sizes
    lists = whole.layout.requests.lists if whole.layout.requests else ()
    for column, place in whole.columns:
        if place < whole.layout.fields and whole.layout.names[place] not in lists:
            _check_type(whole.uri, column, schema.field(place).type)
    chunks, start, size, total = [], 0, 0, max(1, sum(sizes))
    for end, group_size in enumerate(sizes, 1):
        size += group_size
        if size >= chunk_bytes or end == len(sizes):
            chunks.append(replace(whole, start=start, end=end, size=whole.size * size // total))
            start, size = end, 0
    return chunks


def _plain(values: pa.Array) -> pa.Array:
    """Durations as seconds, and ids stored as raw bytes as text: a UUID if they have 16, or else hex."""
    kind = values.type
    if pa.types.is_list(kind) and (items := _plain(values.values)).type != kind.value_type:
        return pa.ListArray.from_arrays(values.offsets, items).take(
            pa.array(np.arange(len(values)), mask=values.is_null().to_numpy(zero_copy_only=False))
        )
    if pa.types.is_duration(kind):
        return pa.array(values.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"), from_pandas=True)
    if getattr(kind, "extension_name", "") == "arrow.uuid":
        return _plain(values.storage)
    if not (kind in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(kind)):
        return values
    stored = values.cast(pa.binary())
    text, invalid = decode(stored)
    raw = invalid | matches(text, r"(?s).*[\x00-\x08\x0e-\x1f].*")
    spelt = [str(uuid.UUID(bytes=it)) if len(it) == 16 else it.hex() for it in stored.filter(raw).to_pylist()]
    return pc.replace_with_mask(text, raw, pa.array(spelt, pa.string()))


def _arrays(
    layout: Layout, groups: range | None, places: list[int], rows: int
) -> Iterator[tuple[list[pa.Array], int, float]]:
    """The columns at these places, batch by batch, with each batch's length and its share of the rows."""
    with _open(layout) as file:
        names = file.schema.names
        # Arrow takes a dot in a name for a path, and cannot tell equal names apart.
        plain = len(set(names)) == len(names) and not any("." in name for name in names)
        wanted = [names[place] for place in places] if plain else None
        for batch, share in file.batches(groups or range(len(file.sizes)), wanted or None, rows):
            yield [_plain(batch.column(key)) for key in wanted or places], len(batch), share


def _deleted_from(chunk: Chunk) -> np.ndarray:
    """From the chunk's first row on: 1 for each row that a Delta table has deleted. It may end early."""
    if not chunk.layout.deleted:
        return np.zeros(0, np.uint8)
    with opened(chunk.uri) as stream:
        metadata = pq.read_metadata(stream)
    first = sum(metadata.row_group(group).num_rows for group in range(chunk.start))
    return np.unpackbits(np.frombuffer(chunk.layout.deleted, np.uint8))[first:]


def read_columnar(chunk: Chunk) -> Iterator[Parsed]:
    groups = None if chunk.end is None else range(chunk.start, chunk.end)
    places, done = [place for _, place in chunk.stored], 0
    deleted = _deleted_from(chunk)
    for raw, rows, share in _arrays(chunk.layout, groups, places, min(_BATCH_ROWS, chunk.max_rows)):
        kept = np.delete(np.arange(rows), np.flatnonzero(deleted[done : done + rows]))
        raw = [values.take(kept) for values in raw] if len(kept) < rows else raw
        parsed = convert(chunk, raw, Faults(len(kept)), rows, kept)
        warnings = dict.fromkeys(() if chunk.start or done else chunk.layout.warnings, 1) | parsed.warnings
        yield replace(parsed.shifted(done), size=round(chunk.size * share), warnings=warnings)
        done += rows


def read_stored_columns(layout: Layout) -> Iterator[Parsed]:
    """Every column, in the type that it is stored as."""
    places = list(range(len(layout.names)))
    for raw, rows, share in _arrays(layout, None, places[: layout.fields], _BATCH_ROWS):
        batch = pa.RecordBatch.from_arrays(with_partitions(layout, places, raw, rows), layout.names)
        yield Parsed(layout.uri, batch, BAD_SCHEMA.empty_table(), rows, size=round(layout.size * share))
