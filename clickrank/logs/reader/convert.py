"""Raw columns of any format into the reader's schema, with the bad rows set aside."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from clickrank.logs.reader.chunk import Chunk
from clickrank.logs.reader.faults import Faults
from clickrank.logs.reader.labels import as_label, check_outcomes
from clickrank.logs.reader.layout import Layout
from clickrank.logs.reader.lists import as_token_lists, as_vectors, decoded, is_list, split_items
from clickrank.logs.reader.numbers import as_numbers
from clickrank.logs.reader.parsed import Parsed, arrow_fields, arrow_type, bad_rows
from clickrank.logs.reader.times import as_times
from clickrank.logs.reader.tokens import as_tokens
from clickrank.schema.columns import Column


def _weight(values: pa.Array, column: Column, chunk: Chunk, faults: Faults) -> pa.Array:
    weights = as_numbers(values, column.name, chunk.data, faults)
    numbers = weights.to_numpy(zero_copy_only=False)
    wrong = numbers < 0 if chunk.scoring else ~(numbers >= 0)
    faults.add(wrong, f"{column.name} is '", values, "', and a weight is a number from 0 up")
    return weights


def _chance(values: pa.Array, column: Column, chunk: Chunk, faults: Faults) -> pa.Array:
    """A propensity may be missing, or rounded to 0. A row without its sampling rate cannot be weighted."""
    chances = as_numbers(values, column.name, chunk.data, faults)
    numbers = chances.to_numpy(zero_copy_only=False)
    wrong = (numbers < 0) | (numbers > 1)
    if column.kind == "sampling_rate":
        wrong |= (numbers == 0) | (np.isnan(numbers) & (not chunk.scoring))
    faults.add(wrong, f"{column.name} is '", values, f"', and a {column.kind} is above 0 and at most 1")
    return chances


def _single(values: pa.Array, column: Column, chunk: Chunk, faults: Faults) -> pa.Array:
    if is_list(values.type):
        items, lengths = split_items(values, column, faults)
        many = " values, expected one (make the column multi_hot, or give it a width)"
        faults.add(lengths > 1, f"{column.name} has ", pa.array(lengths), many)
        values = items.take(pa.array(np.cumsum(lengths) - 1, mask=lengths != 1))
    if column.kind == "label":
        return as_label(values, column, chunk, faults)
    if column.kind == "weight":
        return _weight(values, column, chunk, faults)
    if column.kind in ("propensity", "sampling_rate"):
        return _chance(values, column, chunk, faults)
    if column.kind in ("dense", "baseline"):
        return as_numbers(values, column.name, chunk.data, faults)
    if column.kind == "time":
        return as_times(values, column, faults, required=not chunk.scoring)
    return as_tokens(values, column, faults)


def _convert(values: pa.Array, column: Column, chunk: Chunk, faults: Faults) -> list[pa.Array]:
    if column.is_list:
        return list(as_token_lists(values, column, faults).values())
    if column.width > 1:
        return [as_vectors(values, column, chunk.data, faults)]
    return [_single(values, column, chunk, faults)]


def with_partitions(layout: Layout, places: Sequence[int], raw: list[pa.Array], rows: int) -> list[pa.Array]:
    """An array for each place: the next of `raw` for a field of the file, a constant for a partition."""
    stored, values = iter(raw), [pa.scalar(value, pa.string()) for _, value in layout.partitions]
    return [
        next(stored) if at < layout.fields else pa.repeat(values[at - layout.fields], rows) for at in places
    ]


def convert(
    chunk: Chunk,
    raw: list[pa.Array],
    faults: Faults,
    lines: int,
    starts: np.ndarray | None = None,
    texts: pa.Array | None = None,
) -> Parsed:
    """`raw` holds an array for each of `chunk.stored`.

    `starts` gives each row's line, from 0, where a row is not simply a line. `texts` gives the rows as
    they were written.
    """
    columns = [column for column, _ in chunk.columns]
    raw = with_partitions(chunk.layout, [place for _, place in chunk.columns], raw, len(faults.bad))
    if chunk.scoring and (time := chunk.data.time) and time not in columns:
        columns, raw = [*columns, time], [*raw, pa.nulls(len(faults.bad))]
    arrays = [
        array
        for values, column in zip(raw, columns, strict=True)
        for array in _convert(decoded(values), column, chunk, faults)
    ]
    rows = pa.RecordBatch.from_arrays(arrays, schema=pa.schema(arrow_fields(columns)))
    check_outcomes(rows, chunk, faults)
    bad = bad_rows(faults, starts, texts)
    if not len(bad):
        return Parsed(chunk.uri, rows, bad, lines, dict(faults.warnings))
    tokens = {c.name: rows[c.name].filter(faults.bad) for c in columns if arrow_type(c) == pa.string()}
    return Parsed(chunk.uri, rows.filter(~faults.bad), bad, lines, dict(faults.warnings), tokens)
