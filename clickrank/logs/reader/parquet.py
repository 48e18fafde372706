"""Reads Parquet files, in chunks of row groups."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from clickrank.errors import DataError
from clickrank.logs.reader.chunk import Chunk
from clickrank.logs.reader.convert import convert, is_list
from clickrank.logs.reader.faults import Faults
from clickrank.logs.reader.layout import Layout
from clickrank.logs.reader.parsed import BAD_SCHEMA, Parsed
from clickrank.logs.reader.stream import opened
from clickrank.schema.columns import MAX_COLUMNS, Column

_BATCH_ROWS = 16_384
_BATCH_BYTES = 16 << 20


@contextlib.contextmanager
def _parquet(uri: str) -> Iterator[pq.ParquetFile]:
    with opened(uri) as stream:
        try:
            yield pq.ParquetFile(stream, buffer_size=1 << 20, page_checksum_verification=True)
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            if getattr(error, "errno", None):
                raise
            detail = ascii(str(error).strip()[:200])
            raise DataError(
                f"{uri}: the Parquet file is truncated or damaged ({detail}). Copy it again."
            ) from error


def parquet_layout(layout: Layout) -> Layout:
    with _parquet(layout.uri) as file:
        names, rows = file.schema_arrow.names, file.metadata.num_rows
    if len(names) > MAX_COLUMNS:
        raise DataError(f"{layout.uri}: {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.")
    if not rows or not names:
        raise DataError(f"{layout.uri}: the file has no rows. Export it again, or remove it.")
    return replace(layout, header=tuple(name.strip() for name in names), fields=len(names))


def _check_type(uri: str, column: Column, kind: pa.DataType) -> None:
    item = kind.value_type if is_list(kind) else kind
    numeric = column.kind in ("label", "dense", "weight")
    unfit = pa.types.is_nested(item) or isinstance(item, pa.BaseExtensionType)
    if unfit or (numeric and pa.types.is_temporal(item)):
        raise DataError(
            f"{uri}: column {column.name!r} is stored as {kind}, which cannot be read as {column.kind}. "
            "Give it another kind in data.columns, or store it as numbers or text."
        )


def split_parquet(whole: Chunk, chunk_bytes: int) -> list[Chunk]:
    with _parquet(whole.uri) as file:
        schema = file.schema_arrow
        sizes = [file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups)]
    for column, place in whole.columns:
        _check_type(whole.uri, column, schema.field(place).type)
    chunks, start, size, total = [], 0, 0, max(1, sum(sizes))
    for end, group_size in enumerate(sizes, 1):
        size += group_size
        if size >= chunk_bytes or end == len(sizes):
            chunks.append(replace(whole, start=start, end=end, size=whole.size * size // total))
            start, size = end, 0
    return chunks


def _batches(
    uri: str, groups: range | None, places: list[int], rows: int
) -> Iterator[tuple[list[pa.Array], float]]:
    """The columns at these places, and the batch's share of the rows."""
    with _parquet(uri) as file:
        names = file.schema_arrow.names
        groups = range(file.num_row_groups) if groups is None else groups
        described = [file.metadata.row_group(group) for group in groups]
        total = max(1, sum(group.num_rows for group in described))
        size = max(1, sum(group.total_byte_size for group in described))
        rows = max(1, min(rows, total * _BATCH_BYTES // size))
        # Arrow takes a dot in a name for a path, and cannot tell equal names apart.
        plain = len(set(names)) == len(names) and not any("." in name for name in names)
        wanted = [names[place] for place in places] if plain else None
        for batch in file.iter_batches(rows, list(groups), wanted, use_threads=False):
            yield [batch.column(key) for key in wanted or places], batch.num_rows / total


def read_parquet(chunk: Chunk) -> Iterator[Parsed]:
    groups = None if chunk.end is None else range(chunk.start, chunk.end)
    places, done = [place for _, place in chunk.columns], 0
    for raw, share in _batches(chunk.uri, groups, places, min(_BATCH_ROWS, chunk.max_rows)):
        rows = len(raw[0])
        parsed = convert(chunk, raw, Faults(rows), rows)
        yield replace(parsed.shifted(done), size=round(chunk.size * share))
        done += rows


def read_parquet_columns(layout: Layout) -> Iterator[Parsed]:
    for raw, share in _batches(layout.uri, None, list(range(layout.fields)), _BATCH_ROWS):
        rows = pa.RecordBatch.from_arrays(raw, layout.names)
        yield Parsed(layout.uri, rows, BAD_SCHEMA.empty_table(), len(rows), size=round(layout.size * share))
