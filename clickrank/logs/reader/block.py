"""Parses a block of whole records: in one call if it is regular, and else with its bad rows found first."""

import codecs
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.logs.reader.chunk import Chunk
from clickrank.logs.reader.convert import convert
from clickrank.logs.reader.faults import Faults
from clickrank.logs.reader.fields import read_csv, split_fields
from clickrank.logs.reader.numbers import is_plain
from clickrank.logs.reader.parsed import Parsed
from clickrank.logs.reader.records import matches


def _has_lone_return(block: bytes) -> bool:
    codes = np.frombuffer(block, np.uint8)
    return bool((codes[np.flatnonzero(codes == ord("\r")) + 1] != ord("\n")).any())


def _is_regular(block: bytes, chunk: Chunk) -> bool:
    """Rules out what Arrow would read in its own way without a word."""
    layout = chunk.layout
    return not (
        b"\0" in block
        or block.startswith(codecs.BOM_UTF8)
        or (b"\r" in block and _has_lone_return(block))
        or (layout.header_text and layout.header_text in block)
        or (layout.dialect.has_quotes(block) and not layout.dialect.is_regular(block))
        or layout.dialect.width == 1
    )


def _read_csv(block: bytes, chunk: Chunk, typed: bool) -> pa.Table:
    types = {
        place: pa.float32() if typed and column.kind == "dense" and column.width == 1 else pa.binary()
        for column, place in chunk.stored
    }
    if chunk.layout.spare_field:
        types[chunk.layout.fields] = pa.null()
    return read_csv(block, chunk.layout.dialect, chunk.layout.dialect.width, types)


def _regular_columns(block: bytes, chunk: Chunk, lines: int) -> list[pa.Array] | None:
    if lines > chunk.max_rows or not _is_regular(block, chunk):
        return None
    for typed in (True, False) if is_plain(chunk.data) else (False,):
        try:
            table = _read_csv(block, chunk, typed)
        except pa.ArrowInvalid as error:
            if "conversion error" in str(error):
                continue
            return None
        if table.num_rows != lines:
            return None
        arrays = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
        return arrays[: len(chunk.stored)]
    return None


def _is_blank(text: pa.Array, chunk: Chunk) -> np.ndarray:
    """Bare delimiters are a spreadsheet's empty row, unless they can be a row with every value missing."""
    dialect = chunk.layout.dialect
    blank = matches(text, rf'(?:[ \t\r\x1a{dialect.escaped}]|"")*')
    if any(column.kind == "label" for column, _ in chunk.stored) or chunk.layout.requests:
        return blank
    if dialect.width == 1:
        return matches(text, r"[ \t\r\x1a]*")
    return blank & (pc.count_substring(text, dialect.delimiter).to_numpy() + 1 != dialect.width)


def _irregular(text: pa.Array, starts: np.ndarray, lines: int, chunk: Chunk) -> Parsed:
    layout, dialect = chunk.layout, chunk.layout.dialect
    # Joining files leaves their marks and headers in the middle.
    if pc.starts_with(text, codecs.BOM_UTF8).true_count:
        text = pc.replace_substring_regex(text, r"^\xef\xbb\xbf", "")
    blank = _is_blank(text, chunk)
    repeated = ~blank & pc.equal(text, layout.header_text).to_numpy(zero_copy_only=False)
    kept = ~blank & ~repeated
    text, starts = text.filter(kept), starts[kept]
    faults = Faults(len(text))
    faults.warn(repeated, "repeated header lines were skipped")
    faults.add(pc.match_substring(text, "\0").to_numpy(zero_copy_only=False), "the row holds a NUL byte")
    if dialect.quotes and dialect.delimiter != "\t" and pc.match_substring(text, '"').true_count:
        stray = "a quote is not closed at the end of its field (if quotes are text, set data.quotes: false)"
        faults.add(dialect.is_misquoted(text), stray)
    records, counts = dialect.unambiguous(text)
    expected = f" fields, expected {dialect.width}"
    faults.add(counts > dialect.width, pa.array(counts), expected)
    if chunk.data.short_rows == "bad":
        hint = " (cut off? If only trailing empty fields were stripped, set data.short_rows: pad)"
        faults.add(counts < dialect.width, pa.array(counts), expected + hint)
    if faults.bad.any():
        # Only the first field of a misshapen row is sure to be in its place.
        firsts = pc.replace_substring_regex(text.filter(faults.bad), rf'(?s)"|[\n{dialect.escaped}].*', "")
        records = pc.replace_with_mask(records, faults.bad, dialect.unambiguous(firsts)[0])
        counts[faults.bad] = 1
    places = [place for _, place in chunk.stored]
    raw = split_fields(records, counts, dialect, places + [layout.fields] * layout.spare_field)
    if layout.spare_field:
        faults.add(matches(raw.pop(), r"(?s).*\S.*"), f"{dialect.width} fields, expected {layout.fields}")
    return convert(chunk, raw, faults, lines, starts, text)


def parse_block(block: bytes, chunk: Chunk) -> Iterator[Parsed]:
    """Each result counts lines from its own start."""
    lines = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
    if raw := _regular_columns(block, chunk, lines):
        parsed = convert(chunk, raw, Faults(lines), lines)
        labels = [parsed.rows[column.name] for column, _ in chunk.stored if column.kind == "label"]
        # A row with no label may be an empty row, and a bad one is told in the words that it was written in.
        if not parsed.bad.num_rows and not (labels and all(label.null_count for label in labels)):
            yield parsed
            return
    records = chunk.layout.dialect.records(block)
    bounds = np.append(records.lines, lines)
    for start in range(0, len(records.text), chunk.max_rows):
        end = min(start + chunk.max_rows, len(records.text))
        starts = records.lines[start:end] - bounds[start]
        yield _irregular(records.text[start:end], starts, int(bounds[end] - bounds[start]), chunk)
