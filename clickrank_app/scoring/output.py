"""Writes the scores as CSV or Parquet, whole or not at all."""

import contextlib
import csv
import gzip
import io
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from clickrank import storage
from clickrank.errors import InputError
from clickrank.logs.reader.numbers import NUMBER
from clickrank.logs.reader.records import matches
from clickrank.schema.signature import OUTPUT
from clickrank_app.terminal.outputs import check_out, starts_like

Write = Callable[[pa.RecordBatch], None]

_PARQUET = (".parquet", ".pq")
_OTHER_FORMATS = (".tsv", ".json", ".jsonl", ".xlsx", ".zst", ".zip", ".tsv.gz", ".parquet.gz")


def check_target(out: str, inputs: Sequence[str], force: bool = False) -> None:
    if out.lower().endswith(_OTHER_FORMATS):
        raise InputError(f"--out {out}: scores are written as .csv, .csv.gz or .parquet.")
    check_out(out, "scores.csv", _holds_scores, force, inputs)


def _holds_scores(uri: str) -> bool:
    with storage.open_read(uri) as stream, contextlib.suppress(pa.ArrowInvalid):
        names = pq.read_schema(stream).names
        return OUTPUT in names and names[-1] == "error"
    return starts_like(rb'([^\n]*,)?probability,("?probability_[^\n]*,)?(ranking_score,)?error\n')(uri)


def output_schema(
    keys: Sequence[str], outputs: Sequence[str] = (OUTPUT,), listed: Collection[str] | None = None
) -> pa.Schema:
    """With `listed`, a row is a request: its scores, and the keys named there, are lists."""
    score = pa.float32() if listed is None else pa.list_(pa.float32())
    own = [*((name, score) for name in outputs), ("error", pa.string())]
    types = [pa.list_(pa.string()) if name in (listed or ()) else pa.string() for name in keys]
    names: list[str] = []
    for name in keys:
        while name.casefold() in map(str.casefold, (*outputs, "error", *names)):
            name = f"key_{name}"
        names.append(name)
    return pa.schema([*zip(names, types, strict=True), *own])


def _inert(text: pa.Array) -> pa.Array:
    """An apostrophe stops a spreadsheet from running a value as a formula. A signed number is none."""
    risky = matches(text, r"(?s)[=+@\t\r-].*")
    if not risky.any():
        return text
    return pc.if_else(risky & ~matches(text, NUMBER), pc.binary_join_element_wise("'", text, ""), text)


def _joined(lists: pa.ListArray, separator: str) -> pa.Array:
    items = lists.values.cast(pa.string()).fill_null("")
    return pc.binary_join(pa.ListArray.from_arrays(lists.offsets, items, mask=lists.is_null()), separator)


def _csv(stream: BinaryIO | gzip.GzipFile, schema: pa.Schema, separator: str) -> Write:
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(_inert(pa.array(schema.names)).to_pylist())
    stream.write(header.getvalue().encode())

    def write(rows: pa.RecordBatch) -> None:
        columns = [_joined(it, separator) if pa.types.is_list(it.type) else it for it in rows.columns]
        columns = [_inert(column) if column.type == pa.string() else column for column in columns]
        text = pa.BufferOutputStream()
        options = pyarrow.csv.WriteOptions(include_header=False)
        pyarrow.csv.write_csv(pa.record_batch(columns, schema.names), text, options)
        stream.write(text.getvalue().to_pybytes())

    return write


@contextlib.contextmanager
def writing(out: str, schema: pa.Schema, separator: str = ",") -> Iterator[Write]:
    with storage.open_write(out) as stream:
        if out.lower().endswith(_PARQUET):
            with pq.ParquetWriter(stream, schema) as writer:
                yield writer.write_batch
        elif out.lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", 1, stream, mtime=0) as packed:
                yield _csv(packed, schema, separator)
        else:
            yield _csv(stream, schema, separator)
