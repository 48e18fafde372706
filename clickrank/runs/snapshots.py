"""Chooses the snapshot of each side table that a period, or the export, is joined with.

A table without dates is overwritten in place, so joining it anew would give old rows today's values.
The store therefore keeps each version that was read, and a period keeps the one that it was first read with.
"""

import contextlib
import math

from pydantic import BaseModel

from clickrank import storage
from clickrank.config import Config
from clickrank.logs.periods import side_tables
from clickrank.logs.periods.fingerprint import identify
from clickrank.runs import keys
from clickrank.storage import store
from clickrank.storage.documents import DamagedError, Document
from clickrank.storage.parquet import write_table
from clickrank.storage.workdir import Workdir

_UNDATED = -1


class Snapshot(BaseModel, frozen=True):
    table: str
    key: str
    """Of its parsed rows in the store."""

    def uri(self, workdir: Workdir) -> str:
        return storage.join(workdir.store, "days", self.key, "table.parquet")


class _Versions(Document):
    keys: dict[int, str] = {}
    """By the start of the last period that was first read with each."""


class Snapshots:
    """What the side tables' folders hold now. A snapshot is parsed and stored when it is first asked for."""

    def __init__(self, config: Config) -> None:
        self._data, self._workdir = config.data, Workdir(config.workdir)
        self._found = {
            name: side_tables.find_snapshots(t.path) for name, t in config.data.side_tables.items()
        }
        self._versions = {name: self._load(name) for name, found in self._found.items() if _UNDATED in found}
        self._stored: dict[tuple[str, int], Snapshot] = {}

    def as_of(self, hour: float = math.inf) -> list[Snapshot]:
        """For each table: the newest snapshot that holds at this hour, or else its oldest."""
        chosen = []
        for name, found in self._found.items():
            kept = self._versions.get(name, {})
            if later := [last for last in kept if last >= hour]:
                chosen.append(Snapshot(table=name, key=kept[min(later)]))
            else:
                chosen.append(self._store(name, max((at for at in found if at <= hour), default=min(found))))
        return chosen

    def notes(self, first: int, last: int, first_name: str) -> list[str]:
        """Says where the periods from hour `first` to `last` get values that may be newer than their rows."""
        notes = []
        for name, found in self._found.items():
            if min(found) > first:
                notes.append(
                    f"The side table {name} has no snapshot as old as {first_name}. Its oldest is used."
                )
            elif self._versions.get(name) == {} and first < last:
                notes.append(
                    f"The side table {name} has no dates and no known history, so the periods "
                    f"from {first_name} on get today's. If its values change, keep a dated file for each day."
                )
        return notes

    def keep(self, first: int, last: int) -> None:
        """Records that the periods from hour `first` to `last` have been read."""
        for name, kept in self._versions.items():
            if last > max(kept, default=-math.inf):
                key = self._store(name, _UNDATED).key
                earlier = {at: known for at, known in kept.items() if at >= first}
                if earlier and earlier[max(earlier)] == key:
                    del earlier[max(earlier)]
                _Versions(keys=earlier | {last: key}).save(self._versions_uri(name))

    def _store(self, name: str, start: int) -> Snapshot:
        if (name, start) not in self._stored:
            uris, data = self._found[name][start], side_tables.reading(self._data, name)
            files = list(identify(uris, data, self._workdir).values())
            snapshot = self._stored[name, start] = Snapshot(table=name, key=keys.parsed_key(files, data))
            if not store.can_reuse(folder := snapshot.uri(self._workdir).rpartition("/")[0]):
                write_table(side_tables.read_snapshot(uris, self._data, name), snapshot.uri(self._workdir))
                store.seal(folder)
        return self._stored[name, start]

    def _load(self, name: str) -> dict[int, str]:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, DamagedError):
            kept = _Versions.load(self._versions_uri(name)).keys
            return {
                at: key
                for at, key in kept.items()
                if store.is_whole(storage.join(self._workdir.store, "days", key))
            }
        return {}

    def _versions_uri(self, name: str) -> str:
        columns = [
            c.model_dump(mode="json", exclude_defaults=True)
            for c in side_tables.reading(self._data, name).columns
        ]
        return storage.join(self._workdir.store, "side_tables", f"{store.digest(name, columns)}.json")
