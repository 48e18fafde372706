"""What the reader hands out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from clickrank.config.data import DataConfig
from clickrank.logs.reader.faults import Faults, printable
from clickrank.schema.columns import NUMBER_KINDS, Column

_BAD_TEXT_LENGTH = 1000
BAD_SCHEMA = pa.schema(
    [("line", pa.int64()), ("position", pa.int64()), ("reason", pa.string()), ("text", pa.string())]
)


def arrow_type(column: Column) -> pa.DataType:
    if column.is_binary:
        return pa.int8()
    if column.kind == "time":
        return pa.timestamp("ms")
    if column.kind in NUMBER_KINDS:
        return pa.float32() if column.width == 1 else pa.list_(pa.float32(), column.width)
    return pa.list_(pa.string()) if column.is_list else pa.string()


def arrow_fields(columns: Iterable[Column]) -> Iterator[pa.Field]:
    """One for each column, and after a list with weights one more for those."""
    for column in columns:
        yield pa.field(column.name, arrow_type(column))
        if column.weight_separator:
            yield pa.field(column.weights_name, pa.list_(pa.float32()))


def arrow_schema(data: DataConfig) -> pa.Schema:
    """A missing value is null, except in a vector (NaN) and a multi-hot list (empty)."""
    return pa.schema(arrow_fields(column for column in data.columns if column.kind != "ignore"))


def missing_values(column: Column, rows: int) -> dict[str, pa.Array]:
    """The column's fields for rows that lack it."""
    if column.width > 1:
        numbers = np.full(rows * column.width, np.nan, np.float32)
        return {column.name: pa.FixedSizeListArray.from_arrays(numbers, column.width)}
    return {
        field.name: pa.repeat(pa.scalar([] if column.is_list else None, field.type), rows)
        for field in arrow_fields([column])
    }


def shortened(lists: pa.Array, column: Column) -> pa.Array:
    """Each list with only the `max_length` items that the model sees."""
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    if lengths.max(initial=0) <= column.max_length:
        return lists
    kept = np.minimum(lengths, column.max_length)
    offsets = np.append(0, np.cumsum(kept)).astype(np.int32)
    firsts = np.cumsum(lengths) - (kept if column.keeps_its_end else lengths)
    places = np.repeat(firsts - offsets[:-1], kept) + np.arange(offsets[-1])
    return pa.ListArray.from_arrays(offsets, lists.flatten().take(places))


def bad_rows(faults: Faults, starts: np.ndarray | None, texts: pa.Array | None) -> pa.Table:
    """In `BAD_SCHEMA`. `starts` gives each row's line from 0, and `texts` each row as it was written."""
    positions = np.flatnonzero(faults.bad)
    if not len(positions):
        return BAD_SCHEMA.empty_table()
    text = printable(texts.take(positions), _BAD_TEXT_LENGTH) if texts else pa.repeat("", len(positions))
    line = (positions if starts is None else starts[positions]) + 1
    return pa.table([line, positions, faults.reasons(), text], schema=BAD_SCHEMA)


@dataclass(frozen=True)
class Parsed:
    """A stretch of one file."""

    uri: str
    rows: pa.RecordBatch
    bad: pa.Table
    """`line` counts from 1 at the chunk's start; `position` from 0, among these good and bad rows."""
    lines: int
    """Lines consumed, header and blank ones too. In a binary format, a line is a row."""
    warnings: dict[str, int] = field(default_factory=dict)
    bad_tokens: dict[str, pa.Array] = field(default_factory=dict)
    """By column of single tokens: the values of the bad rows, null where they cannot be told."""
    size: int = 0
    """About how many of the file's stored bytes were consumed."""
    sizes: np.ndarray | None = None
    """If the file has a row for each request: how many of `rows` each good one gave."""

    @property
    def records(self) -> int:
        """The good rows as the file has them, which is what the limit on bad rows counts."""
        return len(self.rows if self.sizes is None else self.sizes)

    def shifted(self, lines: int) -> "Parsed":
        """The same rows, with `lines` more lines before them."""
        if not self.bad.num_rows:
            return self
        return replace(self, bad=self.bad.set_column(0, "line", pc.add(self.bad["line"], lines)))


class BadRow(BaseModel):
    file: str
    line: int
    reason: str
