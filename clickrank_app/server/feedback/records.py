"""What the journal holds: the rows that a request returned, and the events that name them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pydantic_core

from clickrank.logs import request_log

FORMAT = 1
Ids = dict[str, list[str | None]]
"""By column: an id for each row or event."""


class Impressions(NamedTuple):
    """The rows that one request returned. A column with one id holds for them all."""

    time: int
    """In milliseconds since 1970."""
    names: list[str]
    """By which events may name the request: its id, and its value in the log's group column."""
    ids: Ids
    scores: list[float]

    def column(self, name: str, rows: Sequence[int]) -> list[str | None]:
        values = self.ids.get(name, [None])
        return values * len(rows) if len(values) == 1 else [values[row] for row in rows]


class Events(NamedTuple):
    """Events of one label that name their rows by the same columns."""

    times: list[int]
    label: str
    """`CLICK`, `SHOWN`, or a further label's name."""
    is_click: bool
    """Whether it proves a click, as the first label does, and any label that is `given` it."""
    request_key: str
    """The column of `ids` that names the request."""
    ids: Ids
    slots: list[str | None]

    @property
    def milliseconds(self) -> int:
        return max(self.times)

    @property
    def size(self) -> int:
        """About how many bytes it takes."""
        return 500 + sum(64 + len(value or "") for values in self.ids.values() for value in values)


Record = Impressions | Events


def encode(record: Record, writer: str) -> bytes:
    """One line of JSON."""
    return pydantic_core.to_json([FORMAT, writer, isinstance(record, Events), *record])


def decode(line: bytes) -> tuple[Record, str]:
    """The record and its writer. Raises `ValueError` for a line that is cut short, or in another format."""
    match pydantic_core.from_json(line, cache_strings=False):
        case [version, writer, is_events, *fields] if version == FORMAT:
            return (Events if is_events else Impressions)(*fields), writer
    raise ValueError("The journal holds a record of another release.")


def by_group(record: Impressions, group: str | None) -> Iterator[Impressions]:
    """One call may score several of the log's requests. Each becomes a record that its own id names."""
    rows_of: dict[str | None, list[int]] = {}
    for row, name in enumerate(record.column(group or "", range(len(record.scores)))):
        rows_of.setdefault(name, []).append(row)
    for name, rows in rows_of.items():
        names = list(dict.fromkeys(filter(None, [*record.names, name])))
        if len(rows_of) == 1:
            yield record._replace(names=names)
        else:
            ids = {column: record.column(column, rows) for column in record.ids}
            yield Impressions(record.time, names, ids, [record.scores[row] for row in rows])


def as_table(alike: Sequence[Events]) -> pa.Table:
    """Events with the same label and keys, as the request log stores them."""
    first, times = alike[0], [time for events in alike for time in events.times]
    texts = {name: [value for events in alike for value in events.ids[name]] for name in first.ids}
    if first.label == request_log.SHOWN:
        texts.setdefault("slot", [slot for events in alike for slot in events.slots])
    texts[request_log.LABEL] = [first.label] * len(times)
    columns = {name: pa.array(values, pa.string()) for name, values in texts.items()}
    return pa.table({request_log.TIME: pa.array(times, pa.timestamp("ms", "UTC"))} | columns)
