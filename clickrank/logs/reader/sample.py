"""The first rows of a text file, from which its layout is told."""

import codecs
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs.reader.fields import split_fields
from clickrank.logs.reader.foreign import JSON_DOCUMENT
from clickrank.logs.reader.layout import EmptyFileError, Layout
from clickrank.logs.reader.names import count_known
from clickrank.logs.reader.records import MAX_LINE_BYTES, Dialect
from clickrank.logs.reader.stream import ByteStream, Damaged, opened
from clickrank.logs.reader.text import LONG_LINE, long_line
from clickrank.schema.columns import MAX_COLUMNS

_DELIMITERS = "\t\x01;,|"
_SAMPLE_LINES = 200
TITLE_ROWS = 50


class Row(NamedTuple):
    line: int
    """From 1."""
    offset: int
    text: bytes
    cells: list[str]


@dataclass(frozen=True)
class Sample:
    layout: Layout
    """With the delimiter and the line ends filled in."""
    rows: list[Row]
    """Without blank lines."""


def usual_width(rows: list[Row]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def read_head(layout: Layout, lines: int) -> tuple[bytes, bool]:
    """Whole lines with line feeds, and whether the file ends its lines with carriage returns."""
    head, more = b"", b""
    with opened(layout.uri) as file:
        source = ByteStream(file, layout.compression, layout.encoding)
        try:
            while max(head.count(b"\n"), head.count(b"\r")) < lines and len(head) <= 4 * MAX_LINE_BYTES:
                if not (more := source.read(max(1 << 16, len(head)))):
                    break
                head += more
        except Damaged as fault:
            line = head.count(b"\n") + fault.lines + 1
            raise DataError(f"{layout.uri}:{line}: {fault}.") from None
    returns = head.count(b"\r") - head.count(b"\r\n") > head.count(b"\n")
    if returns:
        head = head.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if (start := long_line(head)) is not None:
        line = head.count(b"\n", 0, start) + 1
        one_document = f"this is {JSON_DOCUMENT}" if layout.format == "jsonl" and line == 1 else None
        raise DataError(f"{layout.uri}:{line}: {one_document or LONG_LINE}.")
    head = head if more else head + b"\n"
    return head[: len(head) - len(head.split(b"\n", lines)[-1])], returns


def _rows(head: bytes, start: int, dialect: Dialect) -> list[Row]:
    above = head.count(b"\n", 0, start)
    records = dialect.records(head[start:])
    prepared, counts = dialect.unambiguous(records.text)
    # A row past the limit is refused for its length, so its cells do not matter.
    cells = [[""] * count for count in counts]
    for count in np.unique(counts[counts <= MAX_COLUMNS]):
        alike = np.flatnonzero(counts == count)
        fields = split_fields(prepared.take(alike), counts[alike], dialect, range(count))
        for at, *row in zip(alike, *(field.to_numpy(False) for field in fields), strict=True):
            cells[at] = [(cell or b"").decode(errors="replace").strip() for cell in row]
    found = zip(records.lines, records.offsets, records.text.to_pylist(), cells, strict=False)
    return [
        Row(above + int(line) + 1, start + int(offset), text, row)
        for line, offset, text, row in found
        if text.strip(b" \r\x1a")
    ]


def _merit(delimiter: str, rows: list[Row], data: DataConfig) -> tuple[float, ...]:
    """Lists and decimal commas put other marks in every row, so the most frequent one need not be it."""
    rows = [row for row in rows if not row.text.startswith(b"#")] or rows
    width = usual_width(rows)
    named = max((count_known(row.cells, data.columns) for row in rows[:TITLE_ROWS]), default=0)
    split = sum(len(row.cells) > 1 for row in rows) / max(1, len(rows))
    even = sum(len(row.cells) == width > 1 for row in rows) / max(1, len(rows))
    fits = width > 1 and len(data.logged_inputs) <= width <= len(data.columns) + 1
    return (
        named if named > 1 else 0,
        fits,
        # Ctrl-A also stands between the items of lists, and then a header has none.
        split > 0.8 if delimiter == "\t" else delimiter == "\x01" and split == 1 and even > 0.8,
        even,
        min(width, 3),
        split,
    )


def take_sample(layout: Layout, data: DataConfig) -> Sample:
    head, returns = read_head(layout, _SAMPLE_LINES + (data.skip_lines or 0))
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    if not head[start:].strip():
        raise EmptyFileError(layout.uri)
    if head.count(b"\0") > len(head) / 20:
        raise DataError(
            f"{layout.uri}:1: this is not a text file. Give TSV, CSV or Parquet, or set data.encoding."
        )
    delimiter = data.delimiter
    if told := re.match(rb'"?sep=([^\r\n"\0\x80-\xff])"?\r?\n', head[start:]):  # Excel's convention.
        delimiter, start = delimiter or told[1].decode(), start + told.end()
    if data.skip_lines:
        start = len(head) - len(head.split(b"\n", data.skip_lines)[-1])
    candidates = delimiter or [mark for mark in _DELIMITERS if mark.encode() in head] or "\t"
    options = {mark: _rows(head, start, Dialect(mark, data.quotes)) for mark in candidates}
    delimiter = max(options, key=lambda mark: _merit(mark, options[mark], data))
    rows = options[delimiter]
    if b'"' in head:
        rows = _rows(head, start, Dialect(delimiter, data.quotes, usual_width(rows)))
    if wide := next((row for row in rows if len(row.cells) > MAX_COLUMNS), None):
        raise DataError(
            f"{layout.uri}:{wide.line}: {len(wide.cells):,} fields, and the limit is {MAX_COLUMNS:,}. "
            "Check data.delimiter, or export fewer columns."
        )
    return Sample(replace(layout, delimiter=delimiter, quotes=data.quotes, carriage_returns=returns), rows)
