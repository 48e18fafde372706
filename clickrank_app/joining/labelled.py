"""Writes one period of logged rows with their labels, as a Parquet file that `run` reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import BaseModel

from clickrank import storage
from clickrank.config.data import DataConfig
from clickrank.errors import InputError
from clickrank.judging.skew.counts import is_among
from clickrank.logs import request_log
from clickrank.logs.reader.parsed import arrow_type
from clickrank.logs.request_log import OWN_COLUMNS, RANK, REQUEST_ID, RETURNED, TIME
from clickrank.schema.columns import WEIGHING_KINDS, Column
from clickrank.schema.task import Task
from clickrank.storage import store
from clickrank_app.joining.events import click_value, is_request_id
from clickrank_app.joining.matching import IDENTITY, KEY, LABELS, SHOWN_BIT, SLOT, joined_key

_SOURCES_KEY = b"clickrank.joined_files"
_ONLY_SHOWN = " shown"
_SHOWN = pa.schema({KEY: pa.string(), SLOT: pa.string()})


@dataclass(frozen=True)
class LoggedPeriod:
    name: str
    files: list[str]
    """Of the request log."""
    target: str
    last_hour: int
    """When the last hour that has requests began, in milliseconds since 1970."""
    complete_at: int
    """When its last click is due."""


@dataclass(frozen=True)
class Labelling:
    data: DataConfig
    only_shown: bool
    first_slot: int
    known: int
    """The bits of the labels that the events speak of. Any other label is written as missing."""


class PeriodResult(BaseModel):
    name: str
    status: Literal["written", "unchanged", "waiting"]
    rows: int | None = None
    clicks: int | None = None
    reason: str | None = None
    """Why it waits, if not for its clicks."""


def own_file(uri: str) -> pq.FileMetaData | None:
    """The footer of a period that `join` wrote, or None if there is no file. Any other file is an error."""
    if not storage.is_file(uri):
        return None
    try:
        with storage.open_read(uri) as stream:
            if _SOURCES_KEY in ((footer := pq.read_metadata(stream)).metadata or {}):
                return footer
    except pa.ArrowInvalid:
        pass
    raise InputError(f"{uri} was not written by `clickrank join`. Move it, or choose another --out.")


def filled(rows: pa.Table, column: Column) -> pa.ChunkedArray:
    """A column of logged rows. The server's own id and time stand in where a request gave none."""
    kind = _stored_type(column)
    given = rows[column.name].cast(kind) if column.name in rows.column_names else pa.nulls(len(rows), kind)
    if column.weight_separator and column.weights_name in rows.column_names:
        lists, weights = given.combine_chunks(), pc.list_flatten(rows[column.weights_name]).combine_chunks()
        items = pc.binary_join_element_wise(
            lists.flatten(), weights.cast(pa.string()), column.weight_separator
        )
        return pa.ListArray.from_arrays(pc.subtract(lists.offsets, lists.offsets[0]), items).cast(kind)
    if column.kind == "time":
        return pc.coalesce(given, rows[TIME])
    return pc.coalesce(given, rows[REQUEST_ID]) if is_request_id(column) else given


def write_period(period: LoggedPeriod, matched: pa.Table, how: Labelling) -> PeriodResult:
    """Writes the period unless its file already says the same. `matched` is what `matching.match` gave.

    A click or an impression that the file already has is kept, so pruning old events loses nothing.
    """
    ids, bits, labels = _identities(matched), matched[LABELS].to_numpy().copy(), how.data.labels
    for _ in labels:  # A purchase proves its click.
        for bit, parent in enumerate(Task.of(labels).parents):
            bits |= 0 if parent is None else (bits >> bit & 1) << parent
    clicks = [ids.filter(bits >> bit & 1 == 1).unique() for bit in range(len(labels))]
    shown = pa.table([ids, matched[SLOT]], schema=_SHOWN).filter(bits & SHOWN_BIT > 0)
    names = [uri.rpartition("/")[2] for uri in period.files]
    sources = f"{len(names)} {store.digest(names)}{_ONLY_SHOWN * how.only_shown}"
    stored, before = "0", []
    if footer := own_file(period.target):
        stored = footer.metadata[_SOURCES_KEY].decode()
        before = [_clicks_in(period.target, label) for label in labels]
        clicks = [pa.concat_arrays(pair).unique() for pair in zip(before, clicks, strict=True)]
        if how.only_shown and stored.endswith(_ONLY_SHOWN):
            shown = pa.concat_tables([shown, *_rows_in(period.target, how.data)])
    if how.only_shown:
        if not len(shown):
            return PeriodResult(name=period.name, status="waiting", reason="none of its rows was shown")
        clicks = [own.filter(pc.is_in(own, shown[KEY])) for own in clicks]
    if footer:
        same = stored == sources and list(map(len, before)) == list(map(len, clicks))
        same = same and (not how.only_shown or footer.num_rows == len(shown[KEY].unique()))
        if same or int(stored.split()[0]) > len(names):
            return PeriodResult(
                name=period.name, status="unchanged", rows=footer.num_rows, clicks=len(before[0])
            )

    columns = [column for column in how.data.columns if column.kind != "ignore"]
    metadata = {request_log.FORMAT_KEY: str(request_log.FORMAT), _SOURCES_KEY: sources}
    schema = pa.schema([*((column.name, _stored_type(column)) for column in columns), *OWN_COLUMNS], metadata)
    known = {label: clicks[at] for at, label in enumerate(labels) if how.known >> at & 1 or len(clicks[at])}
    total = 0
    with storage.open_write(period.target) as stream, pq.ParquetWriter(stream, schema) as writer:
        for group in _row_groups(period.files):
            tables = [_label(_with_slots(rows, shown, how), columns, known, schema) for rows in group]
            writer.write_table(pa.concat_tables(tables))
            total += sum(map(len, tables))
    return PeriodResult(name=period.name, status="written", rows=total, clicks=len(clicks[0]))


def _row_groups(files: Sequence[str]) -> Iterator[list[pa.Table]]:
    """The returned rows. Small files are gathered, and those with the same columns are joined."""
    group: list[pa.Table] = []
    for rows in (rows for uri in files for rows in request_log.read_part(uri)):
        rows = rows.filter(rows[RETURNED])
        if group and group[-1].schema == rows.schema:
            rows = pa.concat_tables([group.pop(), rows])
        group.append(rows)
        if sum(map(len, group)) >= request_log.GROUP_ROWS:
            yield group
            group = []
    if group:
        yield group


def _with_slots(rows: pa.Table, shown: pa.Table, how: Labelling) -> pa.Table:
    """The rows that were shown. A position is the reported slot, the request's own, or the `top_k` rank."""
    slots = pa.nulls(len(rows), pa.string())
    if how.only_shown:
        ids = _identities(rows)
        shown = shown.filter(pc.is_in(shown[KEY], ids))
        places = pc.index_in(ids, shown[KEY])
        rows, slots = rows.filter(places.is_valid()), shown[SLOT].take(places.drop_null())
    for column in how.data.of_kind("position"):
        ranks = pc.add(rows[RANK], how.first_slot).cast(pa.string())
        position = pc.coalesce(slots, filled(rows, column), ranks)
        rows = rows.select([at for at, name in enumerate(rows.column_names) if name != column.name])
        rows = rows.append_column(column.name, position)
    return rows


def _label(
    rows: pa.Table, columns: list[Column], clicks: dict[Column, pa.Array], schema: pa.Schema
) -> pa.Table:
    ids, arrays = _identities(rows), []
    for column in columns:
        if column in clicks:
            click, flags = click_value(column), is_among(ids, clicks[column])
            arrays.append(np.where(flags, click, 0 if click > 0 else 2 * click - 1).astype(np.float32))
        else:
            arrays.append(
                np.ones(len(rows), np.float32) if column.kind in WEIGHING_KINDS else filled(rows, column)
            )
    return pa.table([*arrays, *(rows[name] for name in OWN_COLUMNS.names)], schema=schema)


def _clicks_in(uri: str, label: Column) -> pa.Array:
    found = [pa.array([], pa.string())]
    for rows in request_log.read_part(uri, [*IDENTITY, label.name]):
        if label.name in rows.column_names:
            found += _identities(rows.filter(rows[label.name].to_numpy() >= click_value(label))).chunks
    return pa.concat_arrays(found).unique()


def _rows_in(uri: str, data: DataConfig) -> Iterator[pa.Table]:
    """The rows of a written period, in the schema `_SHOWN`."""
    positions = data.of_kind("position")
    for rows in request_log.read_part(uri, [*IDENTITY, *(column.name for column in positions)]):
        slots = filled(rows, positions[0]) if positions else pa.nulls(len(rows), pa.string())
        yield pa.table([_identities(rows), slots], schema=_SHOWN)


def _identities(rows: pa.Table) -> pa.ChunkedArray:
    return joined_key([rows[name].cast(pa.int64()) if name == TIME else rows[name] for name in IDENTITY])


def _stored_type(column: Column) -> pa.DataType:
    if column.kind == "label":
        return pa.float32()
    if column.kind == "time":
        return OWN_COLUMNS.field(
            TIME
        ).type  # With its zone, so that the column's own `zone` does not move it.
    return pa.list_(pa.float32()) if column.width > 1 else arrow_type(column)
