"""Finds the keys, the time and the labels in a log of clicks or of impressions, and reads it."""

import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from clickrank.config.data import DataConfig
from clickrank.errors import InputError
from clickrank.logs import reader
from clickrank.logs.request_log import INDEX, REQUEST_ID
from clickrank.schema.columns import Column
from clickrank_app.joining.matching import EVENTS, SHOWN_BIT, joined_key

_OWN_KEYS = {"requestid": REQUEST_ID, "index": INDEX}
_CLICK_TIMES = ("clicktime", "clickedat", "clicktimestamp", "clickts")
_SHOWN_TIMES = ("shownat", "showntime", "impressiontime")
_OTHER_TIMES = ("eventtime", "time", "timestamp", "ts")
_SLOT_NAMES = ("slot", "position", "rank")
_KEY_KINDS = ("key", "group", "categorical", "slice")
_CHUNK_BYTES = 32 << 20


@dataclass(frozen=True)
class EventLog:
    """Files of events that all have the same columns."""

    chunks: list[reader.Chunk]
    keys: dict[str, Column]
    """For each key of the events: the request log's column. In the order of those columns' names."""
    time: str | None
    slot: str | None
    implied: int
    """The bits that every event sets, whatever its columns say."""
    labels: dict[int, Column]
    """By bit: the label columns that the events may have."""

    @property
    def is_shown(self) -> bool:
        return self.implied == SHOWN_BIT

    @property
    def logged_keys(self) -> tuple[Column, ...]:
        return tuple(self.keys.values())


class Events(NamedTuple):
    table: pa.Table
    """In the schema `EVENTS`."""
    parsed: reader.Parsed
    known: int
    """The bits of the labels for which any row has a value."""


def loose(name: str) -> str:
    """`Request Id`, `requestId` and `_request_id` are the same name."""
    return re.sub(r"[\s_-]+", "", name.casefold())


def is_request_id(column: Column) -> bool:
    return column.kind == "group" or (column.kind == "key" and loose(column.name) == loose(REQUEST_ID))


def row_keys(keys: Sequence[Column], values: Sequence[pa.Array | pa.ChunkedArray]) -> pa.Array:
    """One text for each row or event. Within a request, an id that both sides lack is no mismatch."""
    if any(map(is_request_id, keys)):
        values = [part.cast(pa.string()).fill_null("") for part in values]
    # Events that name their rows by different columns must not meet.
    names = zlib.crc32(repr([key.name for key in keys]).encode())
    return joined_key([pa.repeat(f"{names:x}", len(values[0])), *values])


def plan_events(
    files: list[str],
    data: DataConfig,
    logged: Sequence[Column],
    keys: Sequence[str] = (),
    time: str | None = None,
    implied: int = 0,
) -> EventLog:
    """Decides how the events are read.

    Args:
        data: Of the training log, whose labels the events may hold too.
        logged: The columns that the request log holds.
        keys: `NAME`, or `EVENTS_NAME=LOGGED_NAME`. By default, every id that both logs hold.
        time: The events' column of times. By default, one with a usual name.
        implied: The bit of what all these events are. By default their label columns say, or they are clicks.
    """
    reading = DataConfig(header=True, encoding=data.encoding)
    layout = reader.sniff_log(files, reading)
    names = {loose(name): name for name in layout.names}
    has = f"It has: {', '.join(layout.names[:60])}."

    def first_of(*usual: str) -> str | None:
        return next((names[name] for name in map(loose, usual) if name in names), None)

    usable = {key: Column(name=name, kind="key") for key, name in _OWN_KEYS.items()}
    usable |= {loose(column.name): column for column in logged if column.kind in _KEY_KINDS}
    pairs = {}
    for key in keys:
        ours, _, theirs = key.partition("=")
        if loose(theirs or ours) not in usable:
            known = ", ".join(column.name.lstrip("_") for column in usable.values())
            raise InputError(
                f"--key {key}: the request log has no such column of ids. It has: {known[:1000]}."
            )
        if not (name := first_of(ours, theirs or ours)):
            raise InputError(f"{layout.uri} lacks the key {ours}. {has} Choose the keys with --key.")
        pairs[name] = usable[loose(theirs or ours)]
    if not (pairs := pairs or _shared_keys(names, usable)):
        raise InputError(
            f"{layout.uri} shares no key with the request log. {has}\n"
            "Give each click its request_id and its item, or pass --key THEIR_NAME=LOGGED_NAME."
        )
    pairs = dict(sorted(pairs.items(), key=lambda pair: pair[1].name))
    columns = [column.model_copy(update={"name": name}) for name, column in pairs.items()]

    shown = implied == SHOWN_BIT
    usual = *(_SHOWN_TIMES if shown else _CLICK_TIMES), *(c.name for c in data.of_kind("time")), *_OTHER_TIMES
    if time and not first_of(time):
        raise InputError(f"--time {time}: {layout.uri} has no such column. {has}")
    if time := first_of(time) if time else first_of(*usual):
        columns.append((data.time or Column(name=time, kind="time")).model_copy(update={"name": time}))
    slot = first_of(*(column.name for column in data.of_kind("position")), *_SLOT_NAMES) if shown else None
    if slot and slot not in pairs:
        columns.append(Column(name=slot, kind="position"))

    # Labels are read as plain numbers: the rules between a row's labels do not hold for a single event.
    labels = {} if implied else dict(enumerate(data.labels))
    if labels and not first_of(data.label.name):
        implied = 1
        del labels[0]
    labels = {b: c.model_copy(update={"name": first_of(c.name) or c.name}) for b, c in labels.items()}
    columns += [Column(name=label.name, kind="dense") for label in labels.values()]
    chunks = reader.plan_log(
        files,
        reading.model_copy(update={"columns": tuple(columns)}),
        need_label=False,
        chunk_bytes=_CHUNK_BYTES,
        may_lack=[label.name for bit, label in labels.items() if bit],
    )
    return EventLog(chunks, pairs, time, slot, implied, labels)


def _shared_keys(names: dict[str, str], usable: dict[str, Column]) -> dict[str, Column]:
    # pandas calls a table's row numbers `index`, so it is a key only where nothing else tells rows apart.
    shared = {
        names[name]: column for name, column in usable.items() if name in names and column.name != INDEX
    }
    if "index" in names and len(shared) == 1 and "requestid" in names:
        shared[names["index"]] = usable["index"]
    return shared


def click_value(label: Column) -> np.float32:
    """The smallest value of a label that is a click."""
    return np.float32(1 if label.threshold is None else label.threshold)


def read_events(chunk: reader.Chunk, log: EventLog) -> Iterator[Events]:
    """The events of a chunk, a stretch at a time. A blank label is not set, and says nothing of others."""
    for parsed in reader.read_chunk(chunk):
        rows = parsed.rows
        bits, known = np.full(len(rows), log.implied, np.int64), log.implied
        for bit, label in log.labels.items():
            values = rows[label.name].to_numpy(zero_copy_only=False)
            bits |= (values >= click_value(label)).astype(np.int64) << bit
            known |= int(not np.isnan(values).all()) << bit
        columns = [
            row_keys(log.logged_keys, [rows[name] for name in log.keys]),
            rows[log.time].cast(pa.int64()) if log.time else pa.nulls(len(rows), pa.int64()),
            bits,
            rows[log.slot] if log.slot else pa.nulls(len(rows), pa.string()),
        ]
        yield Events(pa.table(columns, schema=EVENTS).filter(bits > 0), parsed, known)
