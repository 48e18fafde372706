"""A request once it is parsed, whichever protocol brought it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from clickrank_app.server.refusals import BadRequest, TooLarge, shown
from clickrank_app.server.values import Values
from clickrank_app.server.view import View

_LONGEST_ID = 200


class Request(NamedTuple):
    signature: str
    values: Mapping[str, Values]
    """By column: a value for each row or, from the context, one value for them all."""
    rows: int
    top_k: int | None = None
    id: str | None = None
    counts: View | None = None


def with_context(values: dict[str, Values], context: dict[str, Values]) -> dict[str, Values]:
    """The rows' columns and the context's together. No column may have values in both."""
    for name in context.keys() & values.keys():
        if any(value is not None for value in values[name]):
            raise BadRequest(f"Column {name!r} is in the context and in a row. Send it in one of them.")
    return values | context


def checked_top_k(value: Any) -> int | None:
    # Vertex AI hands a whole number on as a float.
    if value is not None and not (type(value) in (int, float) and value >= 1 and value % 1 == 0):
        raise BadRequest(f"top_k takes a whole number from 1 up; received {shown(value)}.")
    return value and int(value)


def usable_id(value: Any) -> str | None:
    """A client's request id as the reader would read it back from a click log. None if it cannot be one."""
    if type(value) is float and value.is_integer() and abs(value) < 2**53:  # As Vertex AI hands it on.
        value = int(value)
    text = str(value).strip() if type(value) in (str, int) else ""
    return text if 0 < len(text) <= _LONGEST_ID and text.isprintable() else None


def count_rows(lengths: Mapping[str, int], max_rows: int) -> int:
    """The number of rows, on which all of a request's inputs must agree."""
    first, rows = next(iter(lengths.items()), ("", 0))
    for name, length in lengths.items():
        if length != rows:
            raise BadRequest(f"Column {name!r} has {length} rows, but {first!r} has {rows}.")
    if rows < 1:
        raise BadRequest("The request has no rows.")
    if rows > max_rows:
        raise TooLarge(f"The request has {rows} rows; serving.max_rows is {max_rows}. Split it.")
    return rows
