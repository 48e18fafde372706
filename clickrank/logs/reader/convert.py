"""Raw columns of any format into the reader's schema, with the bad rows set aside."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.config.data import DataConfig
from clickrank.logs.reader.chunk import Chunk
from clickrank.logs.reader.faults import Faults, printable
from clickrank.logs.reader.numbers import as_numbers
from clickrank.logs.reader.parsed import BAD_SCHEMA, Parsed, arrow_type
from clickrank.logs.reader.times import as_times
from clickrank.logs.reader.tokens import as_text, as_tokens
from clickrank.schema.columns import MAX_LIST_LENGTH, Column

_BAD_TEXT_LENGTH = 1000


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def _decoded(values: pa.Array) -> pa.Array:
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def _label(values: pa.Array, column: Column, chunk: Chunk, faults: Faults) -> pa.Array:
    numbers = as_numbers(values, column.name, chunk.data, faults).to_numpy(zero_copy_only=False)
    absent = np.isnan(numbers)
    if not chunk.scoring:
        faults.add(absent, f"{column.name} is missing, and a label is 0 or 1")
    if column.threshold is None:
        other = ~absent & (numbers != 0) & (numbers != 1)
        faults.add(other, f"{column.name} is '", values, "', not 0 or 1 (give the label column a threshold)")
    with np.errstate(over="ignore"):
        threshold = np.float32(1 if column.threshold is None else column.threshold)
    return pa.array((numbers >= threshold).astype(np.int8), mask=absent if absent.any() else None)


def _weight(values: pa.Array, column: Column, chunk: Chunk, faults: Faults) -> pa.Array:
    weights = as_numbers(values, column.name, chunk.data, faults)
    numbers = weights.to_numpy(zero_copy_only=False)
    wrong = numbers < 0 if chunk.scoring else ~(numbers >= 0)
    faults.add(wrong, f"{column.name} is '", values, "', and a weight is a number from 0 up")
    return weights


def _items(values: pa.Array, column: Column, faults: Faults) -> tuple[pa.Array, np.ndarray]:
    """All the items of a column of lists, and how many each row has."""
    if not is_list(values.type):
        values = pc.split_pattern(as_text(values, column.name, faults), column.separator)
    lengths = pc.list_value_length(values).fill_null(0).to_numpy().astype(np.int64)
    over = f" items, and the limit is {MAX_LIST_LENGTH:,}"
    faults.add(lengths > MAX_LIST_LENGTH, f"{column.name} has ", pa.array(lengths), over)
    return _decoded(values.flatten()), lengths


def _charge_rows(of_items: Faults, lengths: np.ndarray, faults: Faults) -> None:
    """A bad item makes its row bad."""
    faults.warnings.update(of_items.warnings)
    if of_items.bad.any():
        owners = np.searchsorted(np.cumsum(lengths), np.flatnonzero(of_items.bad), side="right")
        rows, firsts = np.unique(owners, return_index=True)
        faults.add_rows(rows, of_items.reasons().take(firsts))


def _multi_hot(values: pa.Array, column: Column, faults: Faults) -> pa.Array:
    items, lengths = _items(values, column, faults)
    of_items = Faults(len(items))
    tokens = as_tokens(items, column, of_items)
    _charge_rows(of_items, lengths, faults)
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    if tokens.null_count:
        offsets = np.concatenate([[0], np.cumsum(tokens.is_valid().to_numpy(zero_copy_only=False))])[offsets]
        tokens = tokens.drop_null()
    return pa.ListArray.from_arrays(offsets.astype(np.int32), tokens)


def _vector(values: pa.Array, column: Column, data: DataConfig, faults: Faults) -> pa.Array:
    items, lengths = _items(values, column, faults)
    of_items = Faults(len(items))
    numbers = as_numbers(items, column.name, data, of_items).to_numpy(zero_copy_only=False)
    _charge_rows(of_items, lengths, faults)
    full = lengths == column.width
    # A lone NULL stands for the whole vector.
    lone_null = (lengths == 1) & np.isnan(np.append(numbers, 0)[np.cumsum(lengths) - 1])
    wrong = ~full & (lengths > 0) & ~lone_null
    faults.add(wrong, f"{column.name} has ", pa.array(lengths), f" numbers, expected {column.width}")
    matrix = np.full((len(lengths), column.width), np.nan, np.float32)
    matrix[full] = numbers[np.repeat(full, lengths)].reshape(-1, column.width)
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), column.width)


def _convert(values: pa.Array, column: Column, chunk: Chunk, faults: Faults) -> pa.Array:
    if column.kind == "multi_hot":
        return _multi_hot(values, column, faults)
    if column.width > 1:
        return _vector(values, column, chunk.data, faults)
    if is_list(values.type):
        items, lengths = _items(values, column, faults)
        many = " values, expected one (make the column multi_hot, or give it a width)"
        faults.add(lengths > 1, f"{column.name} has ", pa.array(lengths), many)
        values = items.take(pa.array(np.cumsum(lengths) - 1, mask=lengths != 1))
    if column.kind == "label":
        return _label(values, column, chunk, faults)
    if column.kind == "weight":
        return _weight(values, column, chunk, faults)
    if column.kind == "dense":
        return as_numbers(values, column.name, chunk.data, faults)
    if column.kind == "time":
        return as_times(values, column, faults, required=not chunk.scoring)
    return as_tokens(values, column, faults)


def convert(
    chunk: Chunk,
    raw: list[pa.Array],
    faults: Faults,
    lines: int,
    starts: np.ndarray | None = None,
    texts: Callable[[], pa.Array] | None = None,
) -> Parsed:
    """`raw` holds an array for each of the chunk's columns.

    `starts` gives each row's line, from 0, where a row is not simply a line. `texts` gives the rows as
    they were written, and is called only if one is bad.
    """
    columns = [column for column, _ in chunk.columns]
    if chunk.scoring and (time := chunk.data.time) and time not in columns:
        columns, raw = [*columns, time], [*raw, pa.nulls(len(faults.bad))]
    arrays = [_convert(_decoded(values), c, chunk, faults) for values, c in zip(raw, columns, strict=True)]
    schema = pa.schema([(column.name, arrow_type(column)) for column in columns])
    rows = pa.RecordBatch.from_arrays(arrays, schema=schema)
    positions = np.flatnonzero(faults.bad)
    if not len(positions):
        return Parsed(chunk.uri, rows, BAD_SCHEMA.empty_table(), lines, dict(faults.warnings))
    text = printable(texts().take(positions), _BAD_TEXT_LENGTH) if texts else pa.repeat("", len(positions))
    line = (positions if starts is None else starts[positions]) + 1
    bad = pa.table([line, positions, faults.reasons(), text], schema=BAD_SCHEMA)
    tokens = {c.name: rows.column(c.name).take(positions) for c in columns if arrow_type(c) == pa.string()}
    return Parsed(chunk.uri, rows.filter(~faults.bad), bad, lines, dict(faults.warnings), tokens)
