"""Turns a request's values into a batch that means what the same values would mean in a log."""

import base64
from collections.abc import Mapping, Sequence
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.logs.reader.faults import Faults
from clickrank.logs.reader.tokens import as_tokens
from clickrank.schema.columns import Column
from clickrank_app.server.refusals import BadRequest, shown

Values = Sequence[Any]

_NUMBER_TYPES = {int, float, NoneType}
_TOKEN_TYPES = {str, bytes, NoneType}
_LARGEST = float(np.finfo(np.float32).max)


def to_batch(columns: Sequence[Column], given: Mapping[str, Values], rows: int) -> pa.RecordBatch:
    """A batch in the reader's schema. `given` holds `rows` values for each column that the request names.

    A float NaN is a missing number, as in the export. An infinite one is refused.
    """
    absent = [None] * rows
    arrays: dict[str, pa.Array] = {}
    # A call to Arrow costs more than a hundred values do, so columns that are read alike go as one.
    alike: dict[tuple[str, bool], list[Column]] = {}
    for column in columns:
        if column.kind == "multi_hot":
            arrays[column.name] = _token_lists(column, given.get(column.name, absent))
        elif column.width > 1:
            arrays[column.name] = _vectors(column, given.get(column.name, absent))
        else:
            alike.setdefault((column.kind, column.whole_numbers), []).append(column)
    for (kind, _), group in alike.items():
        values = {column.name: given.get(column.name, absent) for column in group}
        joined = (
            pa.array(_numbers(values), from_pandas=True) if kind == "dense" else _tokens(values, group[0])
        )
        arrays |= {name: joined.slice(at * rows, rows) for at, name in enumerate(values)}
    order = [column.name for column in columns]
    return pa.RecordBatch.from_arrays([arrays[name] for name in order], names=order)


def from_b64(name: str, value: Any) -> Any:
    """The bytes of a `{"b64": ...}` object. Any other value is returned as it is."""
    if not (isinstance(value, dict) and value.keys() == {"b64"}):
        return value
    try:
        text = value["b64"]
        return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
    except (TypeError, ValueError):
        raise _wrong(name, "valid base64 under b64", value["b64"]) from None


def _numbers(columns: Mapping[str, Values]) -> np.ndarray:
    """The columns end to end, as float32."""
    flat = list(chain.from_iterable(columns.values()))
    if _NUMBER_TYPES.issuperset(map(type, flat)):
        numbers = np.array(flat, np.float64)
        if not (np.abs(numbers) > _LARGEST).any():
            return numbers.astype(np.float32)
    return np.array([_number(name, value) for name in columns for value in columns[name]], np.float32)


def _number(name: str, value: Any) -> float | None:
    if _is_blank(value):
        return None
    if type(value) not in _NUMBER_TYPES:
        raise _wrong(name, "a number or null", value)
    if abs(value) > _LARGEST:
        raise BadRequest(
            f"Column {name!r} takes a finite number that fits float32. Use null for a missing one."
        )
    return value


def _tokens(columns: Mapping[str, Values], like: Column) -> pa.Array:
    """The columns end to end, as the reader would read them under the settings of `like`."""
    flat = list(chain.from_iterable(columns.values()))
    try:
        # Of the values that JSON has, Arrow takes only a string or null for a string.
        text = pa.array(flat, pa.string())
    except (TypeError, ValueError):
        text = pa.array([_token(name, value) for name in columns for value in columns[name]], pa.string())
    faults = Faults(len(text))
    tokens = as_tokens(text, like, faults)
    if faults.bad.any():
        at = int(faults.bad.argmax())
        raise _wrong(list(columns)[at * len(columns) // len(flat)], "text that a log could hold", flat[at])
    return tokens


def _token(name: str, value: Any) -> str | None:
    value = from_b64(name, value)
    if type(value) not in _TOKEN_TYPES:
        raise _wrong(name, "a string or null", value)
    try:
        return (value.encode() if isinstance(value, str) else value or b"").decode()
    except UnicodeError:
        raise _wrong(name, "UTF-8 text", value) from None


def _vectors(column: Column, values: Values) -> pa.Array:
    rule = f"a list of {column.width} numbers"
    vectors = _lists(column.name, rule, values, [None] * column.width)
    if set(map(len, vectors)) != {column.width}:
        raise _wrong(column.name, rule, next(vector for vector in vectors if len(vector) != column.width))
    numbers = _numbers({column.name: list(chain.from_iterable(vectors))})
    return pa.FixedSizeListArray.from_arrays(pa.array(numbers), column.width)


def _token_lists(column: Column, values: Values) -> pa.Array:
    lists = _lists(column.name, "a list of strings", values, [])
    tokens = _tokens({column.name: list(chain.from_iterable(lists))}, column)
    present = tokens.is_valid().to_numpy(zero_copy_only=False)
    ends = np.cumsum([0, *map(len, lists)])
    offsets = np.concatenate([[0], np.cumsum(present)])[ends]
    whole = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), tokens.drop_null())
    # The model would drop the rest anyway. Cut here, one long list cannot pad out a whole batch.
    return pc.list_slice(whole, 0, column.max_length, return_fixed_size_list=False)


def _lists(name: str, rule: str, values: Values, missing: list[Any]) -> Sequence[list[Any]]:
    if set(map(type, values)) == {list}:
        return values
    for value in values:
        if not (isinstance(value, list) or _is_blank(value)):
            raise _wrong(name, rule, value)
    return [value if isinstance(value, list) else missing for value in values]


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _wrong(name: str, rule: str, value: Any) -> BadRequest:
    return BadRequest(f"Column {name!r} takes {rule}; received {shown(value)}.")
