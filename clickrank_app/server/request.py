"""A request once it is parsed, whichever protocol brought it."""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

from clickrank_app.server.model import Score
from clickrank_app.server.refusals import BadRequest, TooLarge


class Request(NamedTuple):
    score: Score
    """Of the version that it was parsed for, so that a swap cannot hand it to one with other columns."""
    batch: pa.RecordBatch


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
