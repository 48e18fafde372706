"""What the reader hands out."""

from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from clickrank.config.data import DataConfig
from clickrank.schema.columns import Column

BAD_SCHEMA = pa.schema(
    [("line", pa.int64()), ("position", pa.int64()), ("reason", pa.string()), ("text", pa.string())]
)


def arrow_type(column: Column) -> pa.DataType:
    if column.kind == "label":
        return pa.int8()
    if column.kind == "time":
        return pa.timestamp("ms")
    if column.kind in ("dense", "weight"):
        return pa.float32() if column.width == 1 else pa.list_(pa.float32(), column.width)
    return pa.list_(pa.string()) if column.kind == "multi_hot" else pa.string()


def arrow_schema(data: DataConfig) -> pa.Schema:
    """A missing value is null, except in a vector (NaN) and a multi-hot list (empty)."""
    return pa.schema([(c.name, arrow_type(c)) for c in data.columns if c.kind != "ignore"])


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

    def shifted(self, lines: int) -> "Parsed":
        """The same rows, with `lines` more lines before them."""
        if not self.bad.num_rows:
            return self
        return replace(self, bad=self.bad.set_column(0, "line", pc.add(self.bad["line"], lines)))


class BadRow(BaseModel):
    file: str
    line: int
    reason: str
