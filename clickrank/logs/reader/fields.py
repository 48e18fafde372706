"""Records into fields, by Arrow's CSV parser."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from clickrank.logs.reader.records import Dialect

# Arrow ends a row at a carriage return, so one inside a row travels as a character that no text may hold.
_RETURN = "\ufdd0".encode()


def read_csv(block: bytes, dialect: Dialect, width: int, types: Mapping[int, pa.DataType]) -> pa.Table:
    """The fields at the places in `types`, of rows that all have `width` fields. Empty ones are null."""
    named = {str(place): kind for place, kind in types.items()}
    return csv.read_csv(
        pa.BufferReader(block),
        csv.ReadOptions(column_names=[*map(str, range(width))], use_threads=False, block_size=len(block) + 1),
        csv.ParseOptions(delimiter=dialect.delimiter, quote_char='"' if dialect.has_quotes(block) else False),
        csv.ConvertOptions(
            column_types=named, include_columns=list(named), null_values=[""], strings_can_be_null=True
        ),
    )


def split_fields(
    records: pa.Array, counts: np.ndarray, dialect: Dialect, places: Sequence[int]
) -> list[pa.Array]:
    """The fields at `places` as bytes; null where a record is too short.

    `records` and `counts` come from `Dialect.unambiguous`.
    """
    if not len(records) or not places:
        return [pa.array([], pa.binary()) for _ in places]
    width = max(int(counts.max()), max(places) + 1)
    padding = pc.binary_repeat(dialect.delimiter.encode(), pa.array(width - counts))
    # A line end comes first too, or Arrow would take the start of the first record for a byte-order mark.
    lines = pc.binary_join_element_wise(b"\n", records, padding, b"")
    block = lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()].to_pybytes() + b"\n"
    if returns := b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", _RETURN)
    table = read_csv(block.replace(b"\0", b"\xff"), dialect, width + 1, dict.fromkeys(places, pa.binary()))
    fields = [table[str(place)].combine_chunks() for place in places]
    return [pc.replace_substring(field, _RETURN, b"\r") for field in fields] if returns else fields
