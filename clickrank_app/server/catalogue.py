"""The newest snapshot of each side table, which fills the columns that a request leaves out."""

import logging
import threading
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from clickrank import storage
from clickrank.config.data import DataConfig
from clickrank.live.keys import fingerprints
from clickrank.logs.periods.side_tables import find_snapshots, read_snapshot
from clickrank.schema.columns import Column
from clickrank_app.server import values as convert
from clickrank_app.server.request import Request

_POLL_SECONDS = 5

_log = logging.getLogger(__name__)


class _Snapshot(NamedTuple):
    keys: np.ndarray
    """The sorted fingerprints of the table's keys."""
    columns: dict[Column, pa.Array]
    """In that order, as a request would hold them."""


class Catalogue:
    """A value in the request wins over this one, which wins over the table inside the export."""

    def __init__(self, data: DataConfig) -> None:
        self._data = data
        self._snapshots: dict[str, _Snapshot] = {}
        self._seen: dict[str, object] = {}
        self._tried: dict[str, object] = {}

    def keep_polling(self, stop: threading.Event) -> None:
        while not stop.wait(_POLL_SECONDS):
            self.poll()

    def poll(self) -> None:
        """Loads new files once they have stopped changing. After a fault, the last good ones stay."""
        now = datetime.now(ZoneInfo(self._data.time.zone if self._data.time else "UTC"))
        for name, table in self._data.side_tables.items():
            state: object = None
            try:
                snapshots = find_snapshots(table.path)
                files = snapshots[max(s for s in snapshots if s <= now.toordinal() * 24 + now.hour)]
                state = [(uri, storage.stat(uri).stamp) for uri in files]
                is_settled, self._seen[name] = self._seen.get(name, state) == state, state
                if is_settled and self._tried.get(name) != state:
                    self._snapshots = self._snapshots | {name: self._load(files, name)}
                    self._tried[name] = state
                    _log.info("The side table %s now comes from %s.", name, files[0])
            except Exception as error:
                if self._tried.get(name, ...) != state:
                    _log.warning("The side table %s cannot be read, so its last values stay: %s", name, error)
                self._tried[name] = state

    def fill(self, request: Request, known: Mapping[str, Column]) -> Request:
        """The request with the tables' values where its own are missing. `known` has the models' columns."""
        for name, snapshot in self._snapshots.items():
            key = self._data.side_tables[name].key
            if key not in request.values or key not in known or not len(snapshot.keys):
                continue
            keys = fingerprints(convert.tokens({key: request.values[key]}, known[key], {key: None}))
            places = np.minimum(snapshot.keys.searchsorted(keys), len(snapshot.keys) - 1)
            found = pa.array(places, mask=snapshot.keys[places] != keys)
            values = dict(request.values)
            for column, stored in snapshot.columns.items():
                if column.name in known and known[column.name].kind == column.kind:
                    values[column.name] = _filled(values.get(column.name), stored.take(found).to_pylist())
            request = request._replace(values=values)
        return request

    def _load(self, files: list[str], name: str) -> _Snapshot:
        from transforms.tensors import as_requested  # It imports TensorFlow, which waits for the port.

        rows = read_snapshot(files, self._data, name).to_batches()[0][:-1]
        keys = fingerprints(rows.column(0))
        order, columns = np.argsort(keys), self._data.side_tables[name].columns
        return _Snapshot(keys[order], {column: as_requested(rows, column).take(order) for column in columns})


def _filled(given: convert.Values | None, stored: list[Any]) -> convert.Values:
    """Either may hold one value for all rows."""
    if given is None:
        return stored
    count = max(len(given), len(stored))
    pairs = zip(list(given) * (count // len(given)), stored * (count // len(stored)), strict=True)
    return [other if _is_missing(own) else own for own, other in pairs]


def _is_missing(value: Any) -> bool:
    """gRPC has no null, so NaN, empty bytes and lists of them are missing too."""
    if isinstance(value, list):
        return all(map(_is_missing, value))
    return convert.is_blank(value) or value in (b"",) or value != value
