"""Turns a request's values into what the same values would mean in a log."""

import base64
import contextlib
import functools
import logging
import operator
import string
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from clickrank.logs.reader.faults import Faults
from clickrank.logs.reader.lists import as_token_lists
from clickrank.logs.reader.parsed import shortened
from clickrank.logs.reader.times import as_times
from clickrank.logs.reader.tokens import as_tokens
from clickrank.schema.columns import TOKEN_INPUTS, Column
from clickrank_app.server.refusals import BadRequest, shown

Values = Sequence[Any]
PaddedTokens = Mapping[str, str | None]
"""By column: a token such as 007, or None if it has none. A column whose tokens are not known is absent."""

_NUMBER_TYPES = {int, float, bool, NoneType}
_TEXT_TYPES = {str, NoneType}
_PLAIN_BYTES = f"{string.ascii_letters}{string.digits}_".encode()
_RESPELT = (b"rue", b"RUE", b"alse", b"ALSE", b"NaN", b"nan", b"00000")
"""Parts of truth values, of missing ones, and of dates in milliseconds."""
_LARGEST = float(np.finfo(np.float32).max)
_LARGEST_EXACT = 2.0**53

_log = logging.getLogger(__name__)
_warned: set[str] = set()


def holds_one_value(column: Column) -> bool:
    """Whether a row has one token or one number there, and no list, vector or time."""
    return not column.is_list and column.kind != "time" and column.width == 1


def from_b64(name: str, value: Any) -> Any:
    """The bytes of a `{"b64": ...}` object. Any other value is returned as it is."""
    if not (isinstance(value, dict) and value.keys() == {"b64"}):
        return value
    try:
        text = value["b64"]
        return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
    except (TypeError, ValueError):
        raise _wrong(name, "valid base64 under b64", value["b64"]) from None


def numbers(columns: Mapping[str, Values]) -> np.ndarray:
    """The columns end to end, as float32. NaN is a missing number, as in the export; infinity is refused."""
    with contextlib.suppress(TypeError, ValueError):  # The slow way names the column.
        # Of the values that JSON has, Arrow takes only a number, a truth value or null for a number.
        wide = pa.array(_joined(columns.values()), pa.float64()).to_numpy(zero_copy_only=False)
        if not (np.abs(wide) > _LARGEST).any():
            return wide.astype(np.float32)
    return np.array([_number(name, value) for name in columns for value in columns[name]], np.float32)


def tokens(columns: Mapping[str, Values], like: Column, padded: PaddedTokens) -> pa.Array:
    """The columns end to end, as the reader would read them under the settings of `like`."""
    try:
        # Of the values that JSON has, Arrow takes only a string or null for a string.
        text = pa.array(_joined(columns.values()), pa.string())
    except (TypeError, ValueError):
        spelt = (_spell(name, values, like, padded) for name, values in columns.items())
        text = pa.array(_joined(spelt), pa.string())
    if _is_plain(text):
        return text
    faults = Faults(len(text))
    read = as_tokens(text, like, faults)
    if faults.bad.any():
        name, value = [(name, value) for name in columns for value in columns[name]][faults.bad.argmax()]
        raise _wrong(name, "text that a log could hold", value)
    if not _warned.issuperset(faults.warnings):
        _warn_once(columns, text, like)
        _warned.update(faults.warnings)
    return read.take(np.arange(len(read))) if read.null_count else read  # Which leaves no bytes under a null.


def whole_column(column: Column, values: Values, padded: PaddedTokens) -> list[pa.Array]:
    """A column of lists, vectors or times in the reader's schema, and then its weights if it has any."""
    if not column.is_list:
        return [_times(column, values) if column.kind == "time" else _vectors(column, values)]
    lists = _lists(column.name, "a list of tokens", values, [])
    arrays = (
        _weighted_lists(column, lists, padded)
        if column.weight_separator
        else [_token_lists(column, lists, padded)]
    )
    if max(map(len, lists)) <= column.max_length:
        return arrays
    # The model would drop the rest anyway. Cut here, one long list cannot pad out a whole batch.
    return [shortened(array, column) for array in arrays]


def milliseconds(column: Column, values: Values) -> list[int]:
    """Since 1970, for the values of a time column that are not missing."""
    return _times(column, values).cast(pa.int64()).drop_null().to_pylist()


def _joined(parts: Iterable[Values]) -> list[Any]:
    return functools.reduce(operator.iadd, parts, [])


def _is_plain(text: pa.Array) -> bool:
    """Whether the reader would surely leave these tokens alone. Asking it takes a fifth of a request."""
    _, offset_buffer, buffer = text.buffers()
    offsets, content = np.frombuffer(offset_buffer, np.int32, len(text) + 1), buffer.to_pybytes()
    if content.translate(None, _PLAIN_BYTES) or any(map(content.__contains__, _RESPELT)):
        return False
    return np.count_nonzero(offsets[1:] == offsets[:-1]) == text.null_count


def _warn_once(columns: Mapping[str, Values], text: pa.Array, like: Column) -> None:
    """Logs the reader's warnings, under the names of the columns that cause them."""
    for (name, values), end in zip(columns.items(), accumulate(map(len, columns.values())), strict=True):
        faults = Faults(len(values))
        as_tokens(text[end - len(values) : end], like.model_copy(update={"name": name}), faults)
        for warning in faults.warnings:
            _log.warning("In a request: %s.", warning)


def _number(name: str, value: Any) -> float | None:
    if is_blank(value):
        return None
    if type(value) not in _NUMBER_TYPES:
        raise _wrong(name, "a number or null", value)
    if abs(value) > _LARGEST:
        raise BadRequest(
            f"Column {name!r} takes a finite number that fits float32. Use null for a missing one."
        )
    return value


def _spell(name: str, values: Values, like: Column, padded: PaddedTokens) -> Values:
    """A column's values as text. A number or a truth value is spelt as the reader spells a typed column."""
    types = set(map(type, values))
    if types <= _TEXT_TYPES:
        return values
    if types & {int, float, bool}:
        _refuse_ambiguous(name, values, like, padded)
    spelt = [str(value) if type(value) is int else value for value in values]
    for kind in types & {bool, float}:
        typed = as_tokens(pa.array([v for v in values if type(v) is kind]), like, Faults(len(values)))
        read = iter(typed.to_pylist())
        spelt = [next(read) if type(value) is kind else value for value in spelt]
    return spelt if types <= _TEXT_TYPES | _NUMBER_TYPES else [_text(name, value) for value in spelt]


def _refuse_ambiguous(name: str, values: Values, like: Column, padded: PaddedTokens) -> None:
    for value in values:
        if type(value) is float and abs(value) > _LARGEST_EXACT:
            raise _wrong(
                name, "an id as a string or as a whole number, since a float this large is rounded", value
            )
        as_written = like.canonical is False and like.kind in TOKEN_INPUTS
        if as_written and (type(value) is bool or (type(value) is float and value % 1 > 0)):
            raise _wrong(
                name, "a string, spelt as in its log, since this model keeps True and true apart", value
            )
    if padded.get(name, "") is None or (name not in padded and like.whole_numbers):
        return
    for value in values:
        if type(value) is int or (type(value) is float and value.is_integer()):
            known = f"it has tokens such as {shown(padded[name])}" if name in padded else ""
            raise BadRequest(
                f"Column {name!r} takes a string; received {shown(value)}. A number is ambiguous, since "
                f"{known or 'this export does not say whether its tokens have leading zeros'}."
            )


def _text(name: str, value: Any) -> str | None:
    value = from_b64(name, value)
    if type(value) in _TEXT_TYPES:
        return value
    if not isinstance(value, bytes):
        raise _wrong(name, "a string, a number, a truth value or null", value)
    try:
        return value.decode()
    except UnicodeError:
        raise _wrong(name, "UTF-8 text", value) from None


def _times(column: Column, values: Values) -> pa.Array:
    if len(values) == 1 and type(values[0]) is str and len(values[0]) < 100:
        return _one_time(column, values[0])
    return _read_times(column, values)


@functools.lru_cache(maxsize=16)
def _one_time(column: Column, text: str) -> pa.Array:
    """The server's own minute comes again and again."""
    return _read_times(column, [text])


def _read_times(column: Column, values: Values) -> pa.Array:
    spelt = [
        repr(value) if type(value) in (int, float, bool) else _text(column.name, value) for value in values
    ]
    faults = Faults(len(spelt))
    times = as_times(pa.array(spelt, pa.string()), column, faults, required=False)
    if faults.bad.any():
        rule = f"a time as {column.format or 'ISO text'}, or as epoch seconds or milliseconds"
        raise _wrong(column.name, rule, values[int(faults.bad.argmax())])
    return times


def _vectors(column: Column, values: Values) -> pa.Array:
    rule = f"a list of {column.width} numbers"
    vectors = _lists(column.name, rule, values, [None] * column.width)
    if set(map(len, vectors)) != {column.width}:
        raise _wrong(column.name, rule, next(vector for vector in vectors if len(vector) != column.width))
    flat = numbers({column.name: _joined(vectors)})
    return pa.FixedSizeListArray.from_arrays(pa.array(flat), column.width)


def _weighted_lists(column: Column, lists: Sequence[list[Any]], padded: PaddedTokens) -> list[pa.Array]:
    items = pa.array(_spell(column.name, _joined(lists), column, padded), pa.string())
    faults, offsets = Faults(len(lists)), np.cumsum([0, *map(len, lists)], dtype=np.int32)
    arrays = as_token_lists(pa.ListArray.from_arrays(offsets, items), column, faults)
    if faults.bad.any():
        rule = f"a list of items such as 3{column.weight_separator}0.7"
        raise _wrong(column.name, rule, lists[int(faults.bad.argmax())])
    return list(arrays.values())


def _token_lists(column: Column, lists: Sequence[list[Any]], padded: PaddedTokens) -> pa.Array:
    items = tokens({column.name: _joined(lists)}, column, padded)
    offsets = np.cumsum([0, *map(len, lists)], dtype=np.int32)
    if items.null_count:
        present = items.is_valid().to_numpy(zero_copy_only=False)
        offsets, items = np.append(0, np.cumsum(present))[offsets].astype(np.int32), items.drop_null()
    return pa.ListArray.from_arrays(offsets, items)


def _lists(name: str, rule: str, values: Values, missing: list[Any]) -> Sequence[list[Any]]:
    if set(map(type, values)) == {list}:
        return values
    for value in values:
        if not (isinstance(value, list) or is_blank(value)):
            raise _wrong(name, rule, value)
    return [value if isinstance(value, list) else missing for value in values]


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _wrong(name: str, rule: str, value: Any) -> BadRequest:
    return BadRequest(f"Column {name!r} takes {rule}; received {shown(value)}.")
