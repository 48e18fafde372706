"""Parses JSON Lines: an object to a line, whose absent keys are missing values.

Arrow's JSON reader gives up on a whole block for one damaged line, or for a key that is a number in one row
and text in the next, so each line is parsed by itself.
"""

import codecs
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic_core import from_json

from clickrank.errors import DataError
from clickrank.logs.reader.chunk import Chunk
from clickrank.logs.reader.convert import convert, with_partitions
from clickrank.logs.reader.faults import Faults
from clickrank.logs.reader.foreign import JSON_DOCUMENT
from clickrank.logs.reader.layout import Layout
from clickrank.logs.reader.parsed import Parsed, bad_rows
from clickrank.logs.reader.strings import json_array
from clickrank.schema.columns import MAX_COLUMNS

SAMPLE_LINES = 5000
_Record = dict[str, Any]


def _parse(line: bytes) -> _Record | str:
    """The line's object, or why it has none."""
    try:
        value = from_json(line, allow_inf_nan=True)
    except ValueError as error:
        reason = str(error).replace("line 1 column", "character")
        hint = " (if the file is not UTF-8, set data.encoding)" if "unicode" in reason else ""
        return f"the line is not JSON: {reason}{hint}"
    return value if isinstance(value, dict) else "the line is no JSON object"


def _lines(block: bytes) -> list[bytes]:
    return [line.removeprefix(codecs.BOM_UTF8).strip(b" \t\r\x1a") for line in block.split(b"\n")[:-1]]


def _names(records: Sequence[_Record]) -> Iterator[str]:
    """The keys, in the order of first sight. An object whose keys hardly vary gives a column for each."""
    objects: dict[str, list[_Record]] = {}
    for record in records:
        for key, value in record.items():
            inner = objects.setdefault(key, [])
            if value and isinstance(value, dict):
                inner.append(value)
    for key, inner in objects.items():
        keys = set(chain.from_iterable(inner))
        if inner and len(keys) <= 2 * max(map(len, inner)) and not all(map(str.isdigit, keys)):
            yield from (f"{key}.{name}" for name in _names(inner))
        else:
            yield key


def jsonl_layout(layout: Layout, head: bytes) -> Layout:
    """With the keys of the objects in `head`, the file's first lines, as its header."""
    parsed = [(number, _parse(line)) for number, line in enumerate(_lines(head), 1) if line]
    records = [record for _, record in parsed if isinstance(record, dict)]
    if not records:
        number, reason = parsed[0] if parsed else (1, "the file is empty")
        raise DataError(f"{layout.uri}:{number}: {reason}. JSON Lines have one whole object on each line.")
    if len(parsed) == 1 and all(isinstance(value, dict | list) for value in records[0].values()):
        raise DataError(f"{layout.uri}: this is {JSON_DOCUMENT}.")
    names = tuple(_names(records))
    if len(names) > MAX_COLUMNS:
        raise DataError(f"{layout.uri}: {len(names):,} keys, and the limit is {MAX_COLUMNS:,}.")
    return replace(layout, header=names, fields=len(names), quotes=False)


def _nested(record: _Record, name: str) -> Any:
    if name in record:
        return record[name]
    for key, value in record.items():
        if isinstance(value, dict) and name.startswith(f"{key}."):
            return _nested(value, name[len(key) + 1 :])
    return None


def parse_json_block(block: bytes, chunk: Chunk, as_stored: bool = False) -> Iterator[Parsed]:
    """Each result counts lines from its own start. With `as_stored`, the values keep JSON's types."""
    every, layout = _lines(block), chunk.layout
    for start in range(0, len(every), chunk.max_rows):
        lines = every[start : start + chunk.max_rows]
        starts = np.flatnonzero([bool(line) for line in lines])
        texts = list(filter(None, lines))
        parsed = list(map(_parse, texts))
        faults = Faults(len(parsed))
        if reasons := {at: it for at, it in enumerate(parsed) if isinstance(it, str)}:
            faults.add_rows(np.array(list(reasons)), pa.array(reasons.values()))
        records = [{} if isinstance(it, str) else it for it in parsed]
        raw = []
        for column, place in chunk.stored:
            key = (layout.header or ())[place]
            raw.append(json_array([_nested(it, key) if "." in key else it.get(key) for it in records]))
            if key in layout.unseen and raw[-1].null_count == len(records):
                faults.warn(
                    ~faults.bad,
                    f"{column.name}: the first rows of the file lack this key, so it may be misspelt",
                )
        if as_stored:
            raw = with_partitions(layout, [place for _, place in chunk.columns], raw, len(records))
            rows = pa.RecordBatch.from_arrays(raw, layout.names).filter(~faults.bad)
            yield Parsed(chunk.uri, rows, bad_rows(faults, starts, None), len(lines))
        else:
            yield convert(chunk, raw, faults, len(lines), starts, pa.array(texts, pa.binary()))
