"""Writes batches as one TSV, CSV or Parquet file."""

import contextlib
import csv
import gzip
import io
from collections.abc import Iterable
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
import zstandard

from clickrank.schema.columns import CRITEO_COLUMNS
from clickrank_app.profile.document import Profile

FORMATS = ("tsv", "tsv.gz", "tsv.zst", "csv", "csv.gz", "csv.zst", "parquet")
DEFAULT_SEPARATOR = ","


def format_of(uri: str) -> str:
    """The format that a file's name asks for. Plain TSV is the default."""
    name, compression = uri.lower(), ""
    for suffix, short in ((".gz", ".gz"), (".gzip", ".gz"), (".zst", ".zst"), (".zstd", ".zst")):
        if name.endswith(suffix):
            name, compression = name.removesuffix(suffix), short
    if name.endswith((".parquet", ".pq")):
        return "parquet" + compression
    return ("csv" if name.endswith(".csv") else "tsv") + compression


def write_rows(
    stream: BinaryIO, file_format: str, profile: Profile, batches: Iterable[pa.RecordBatch]
) -> None:
    if file_format == "parquet":
        _write_parquet(stream, batches)
        return
    with _compressed(stream, file_format) as target:
        _write_text(target, "," if file_format.startswith("csv") else "\t", profile, batches)


def _compressed(stream: BinaryIO, file_format: str) -> contextlib.AbstractContextManager[Any]:
    if file_format.endswith(".gz"):
        # With no name and no time in its header, the same rows give the same bytes.
        return gzip.GzipFile(filename="", mode="wb", compresslevel=1, fileobj=stream, mtime=0)
    if file_format.endswith(".zst"):
        return zstandard.ZstdCompressor(write_checksum=True).stream_writer(stream, closefd=False)
    return contextlib.nullcontext(stream)


def _write_parquet(stream: BinaryIO, batches: Iterable[pa.RecordBatch]) -> None:
    with contextlib.ExitStack() as stack:
        writer = None
        for batch in batches:
            writer = writer or stack.enter_context(pyarrow.parquet.ParquetWriter(stream, batch.schema))
            writer.write_batch(batch)


def _write_text(
    stream: BinaryIO, delimiter: str, profile: Profile, batches: Iterable[pa.RecordBatch]
) -> None:
    names = list(profile.columns)
    if delimiter != "\t" or names != [column.name for column in CRITEO_COLUMNS]:
        header = io.StringIO()
        csv.writer(header, delimiter=delimiter).writerow(names)
        stream.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
    for batch in batches:
        fields, quoting = [], "none"
        for values, column in zip(batch.columns, profile.columns.values(), strict=True):
            if pa.types.is_list(values.type):
                separator = column.separator or DEFAULT_SEPARATOR
                values = pc.binary_join(values.cast(pa.list_(pa.string())), separator)
                if set(separator) & {delimiter, '"', "\r", "\n"}:
                    quoting = "needed"
            fields.append(values)
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=quoting)
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(pa.record_batch(fields, names), text, options)
        stream.write(text.getvalue())
