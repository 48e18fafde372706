"""Chooses the snapshot of each side table that a period, or the export, is joined with."""

from pydantic import BaseModel

from clickrank.config import Config
from clickrank.logs.periods.fingerprint import LogFile, identify
from clickrank.logs.periods.side_tables import find_snapshots, reading
from clickrank.runs import keys
from clickrank.storage import store
from clickrank.storage.workdir import Workdir


class Snapshot(BaseModel, frozen=True):
    table: str
    files: list[LogFile]
    key: str
    """Of its parsed rows in the store."""


class Snapshots:
    """What the side tables' folders hold now."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._found = {name: find_snapshots(table.path) for name, table in config.data.side_tables.items()}
        self._known: dict[tuple[str, int], Snapshot] = {}

    def as_of(self, hour: float) -> list[Snapshot]:
        """For each table: the newest that holds at this hour, or else its oldest."""
        return [
            self._snapshot(name, max((start for start in found if start <= hour), default=min(found)))
            for name, found in self._found.items()
        ]

    def begin_after(self, hour: int) -> list[str]:
        """The tables that have no snapshot as old as this hour."""
        return [name for name, found in self._found.items() if min(found) > hour]

    def _snapshot(self, name: str, start: int) -> Snapshot:
        if (name, start) not in self._known:
            data = reading(self._config.data, name)
            files = list(identify(self._found[name][start], data, Workdir(self._config.workdir)).values())
            key = store.digest(keys.parsed_key(files, data), keys.code("pieces"))
            self._known[name, start] = Snapshot(table=name, files=files, key=key)
        return self._known[name, start]
