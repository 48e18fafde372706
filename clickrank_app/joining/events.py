"""Finds the keys and the time in a log of click events, and reads it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from clickrank.config.data import DataConfig
from clickrank.errors import DataError, InputError
from clickrank.logs import reader
from clickrank.logs.request_log import INDEX, REQUEST_ID
from clickrank.schema.columns import Column
from clickrank_app.joining.matching import CLICKS, joined_key

_OWN_KEYS = {"requestid": REQUEST_ID, "index": INDEX}
_TIME_NAMES = ("clicktime", "clickedat", "clicktimestamp", "clickts", "eventtime", "time", "timestamp", "ts")
_KEY_KINDS = ("key", "group", "categorical", "slice")
_CHUNK_BYTES = 32 << 20


@dataclass(frozen=True)
class ClickLog:
    chunks: list[reader.Chunk]
    keys: dict[str, str]
    """For each key of the events: the request log's column."""
    time: str | None
    labels: list[str | None]
    """For each of the config's labels: its column among the events, if they have one."""


def loose(name: str) -> str:
    """`Request Id`, `requestId` and `_request_id` are the same name."""
    return re.sub(r"[\s_-]+", "", name.casefold())


def plan_clicks(
    path: str, data: DataConfig, logged: Sequence[Column], keys: Sequence[str], time: str | None
) -> ClickLog:
    """Decides how the events are read.

    Args:
        path: A file, a glob or a folder.
        data: Of the training log, whose labels the events may hold too.
        logged: The columns that the request log holds.
        keys: `NAME`, or `EVENTS_NAME=LOGGED_NAME`. By default, every id that both logs hold.
        time: The events' column of times. By default, one with a usual name.
    """
    files, reading = reader.find_files(path), DataConfig(header=True, encoding=data.encoding)
    layout = reader.sniff_log(files, reading)
    header = layout.names
    names = {loose(name): name for name in header}

    def named(name: str, option: str) -> str:
        if loose(name) not in names:
            raise InputError(
                f"{option} {name}: {layout.uri} has no such column. It has: {', '.join(header[:60])}."
            )
        return names[loose(name)]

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
        pairs[named(ours, "--key")] = usable[loose(theirs or ours)]
    pairs = pairs or _shared_keys(names, usable)
    if not pairs:
        raise InputError(
            f"{layout.uri} shares no key with the request log. It has: {', '.join(header[:60])}.\n"
            "Give each click its request_id and its item, or pass --key THEIR_NAME=LOGGED_NAME."
        )

    usual = [*_TIME_NAMES[:4], *([loose(data.time.name)] if data.time else []), *_TIME_NAMES[4:]]
    time = named(time, "--time") if time else next((names[name] for name in usual if name in names), None)
    labels = data.labels
    if lacking := [label.name for label in labels[1:] if loose(label.name) not in names]:
        raise DataError(
            f"{layout.uri} has no column {lacking[0]!r}. An event says which further labels it sets."
        )
    found = [names.get(loose(label.name)) for label in labels]
    columns = [column.model_copy(update={"name": name}) for name, column in pairs.items()]
    columns += [label.model_copy(update={"name": n}) for label, n in zip(labels, found, strict=True) if n]
    if time:
        columns.append((data.time or Column(name=time, kind="time")).model_copy(update={"name": time}))
    reading = reading.model_copy(update={"columns": tuple(columns)})
    chunks = reader.plan_log(files, reading, need_label=False, chunk_bytes=_CHUNK_BYTES)
    return ClickLog(chunks, {name: column.name for name, column in pairs.items()}, time, found)


def _shared_keys(names: dict[str, str], usable: dict[str, Column]) -> dict[str, Column]:
    # pandas calls a table's row numbers `index`, so it is a key only where nothing else tells rows apart.
    shared = {
        names[name]: column for name, column in usable.items() if name in names and column.name != INDEX
    }
    if "index" in names and len(shared) == 1 and "requestid" in names:
        shared[names["index"]] = usable["index"]
    return shared


def read_clicks(chunk: reader.Chunk, log: ClickLog) -> Iterator[tuple[pa.Table, reader.Parsed]]:
    """Stretches of a chunk's events in the schema `CLICKS`, each with the reader's account of it."""
    for parsed in reader.read_chunk(chunk):
        rows = parsed.rows
        labels = np.zeros(len(rows), np.int64)
        for bit, name in enumerate(log.labels):
            labels |= (
                rows[name].to_numpy().astype(np.int64) if name in rows.schema.names else bit == 0
            ) << bit
        times = rows[log.time].cast(pa.int64()) if log.time else pa.nulls(len(rows), pa.int64())
        events = pa.table([joined_key([rows[name] for name in log.keys]), times, labels], schema=CLICKS)
        yield events.filter(labels > 0), parsed
