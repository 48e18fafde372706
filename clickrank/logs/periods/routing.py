"""Deals parsed rows out to other entries of the store: by their period, or into a holdout and the rest."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank import storage
from clickrank.logs.periods.parsed_log import Manifest, ParsedLog
from clickrank.logs.periods.sketch import mix, row_hashes
from clickrank.schema.task import Task
from clickrank.storage.parquet import read_table

Router = Callable[[pa.Table, int], np.ndarray]
"""Gives each row of a part a whole number, given the part's first row number in its log."""
_SCRATCH = "routed"


@dataclass(frozen=True)
class Route:
    """One part of a log, and where its rows go. It is a Beam element, and holds no rows."""

    uri: str
    first_row: int
    router: Router
    targets: Mapping[int, ParsedLog]
    order_by: str | None = None

    def follow(self, number: int) -> None:
        """`number` sets the part's place in each target."""
        rows = read_table(self.uri)
        ways = self.router(rows, self.first_row)
        for way in set(np.unique(ways).tolist()) & set(self.targets):
            chosen, target = rows.filter(ways == way), self.targets[way]
            chosen = chosen.sort_by([(self.order_by, "ascending")]) if self.order_by else chosen
            part = target.write_part(f"part-{number:06d}.parquet", chosen)
            Manifest(parts=[part]).save(storage.join(target.folder, _SCRATCH, f"{number:06d}.json"))


def routes(log: ParsedLog, router: Router, targets: Mapping[int, ParsedLog]) -> list[Route]:
    firsts = np.cumsum([0, *(part.rows for part in log.manifest.parts)]).tolist()
    return [Route(uri, first, router, targets) for uri, first in zip(log.files, firsts, strict=False)]


def gather(target: ParsedLog) -> None:
    """Seals a target once all routes to it have been followed."""
    scratch = storage.join(target.folder, _SCRATCH)
    names = [name for name in storage.children(scratch) if name.endswith(".json")]  # No lost worker's draft.
    parts = [Manifest.load(storage.join(scratch, name)).parts[0] for name in names]
    storage.remove(scratch)
    target.finish(Manifest(parts=parts))


@dataclass(frozen=True)
class Holdout:
    """A `Router`: 1 for the rows that are held out. It reads no label, and keeps a group's rows together."""

    task: Task
    kind: Literal["share", "time", "place"]
    bound: float
    """The share; or the millisecond, or the row number, at which the tail begins."""
    salt: str = ""

    @classmethod
    def share(cls, task: Task, fraction: float, salt: str) -> "Holdout":
        return cls(task, "share", fraction, salt)

    @classmethod
    def tail(cls, task: Task, fraction: float, log: ParsedLog) -> "Holdout":
        """The latest rows, or the last. A log whose groups are scattered has no tail, and gives a share."""
        if task.time:
            times = milliseconds(log.sample[task.time.name])
            if (bound := np.quantile(times, 1 - fraction, method="higher")) > times.min():
                return cls(task, "time", float(bound))
        first = int(log.rows * (1 - fraction) + 1e-6)
        if not task.group:
            return cls(task, "place", first)
        ends = np.cumsum([part.rows for part in log.manifest.parts])
        at = min(int(np.searchsorted(ends, first, "right")), len(ends) - 1)
        groups = group_hashes(read_table(log.files[at], [task.group.name]), task, 0)
        starts = np.flatnonzero(np.diff(groups, prepend=~groups[:1]))
        if len(starts) > len(np.unique(groups)):
            return cls.share(task, fraction, "")
        starts += ends[at] - len(groups)
        before = int(np.searchsorted(starts, first, "right")) - 1
        return cls(task, "place", float(starts[before] or starts[min(1, len(starts) - 1)]))

    def __call__(self, rows: pa.Table, first_row: int) -> np.ndarray:
        if self.kind == "place":
            return (first_row + np.arange(len(rows)) >= self.bound).astype(int)
        groups = group_hashes(rows, self.task, first_row)
        if self.kind == "share":
            salt = np.uint64(int.from_bytes(hashlib.sha256(self.salt.encode()).digest()[:8]))
            return (mix(groups ^ salt) / 2.0**64 < self.bound).astype(int)
        return (request_times(rows, self.task) >= self.bound).astype(int)


def milliseconds(times: pa.ChunkedArray | pa.Array) -> np.ndarray:
    return times.cast(pa.int64()).to_numpy(zero_copy_only=False)


def request_times(rows: pa.Table, task: Task) -> np.ndarray:
    """Each row's millisecond since 1970, or that of the first row of its group."""
    assert task.time
    times = milliseconds(rows[task.time.name])
    if not task.group:
        return times
    _, place = np.unique(group_hashes(rows, task, 0), return_inverse=True)
    firsts = np.full(len(rows), times.max())
    np.minimum.at(firsts, place, times)
    return firsts[place]


def group_hashes(rows: pa.Table, task: Task, first_row: int) -> np.ndarray:
    """A hash of each row's group. A row without one is a group of its own."""
    alone = mix((first_row + np.arange(len(rows))).astype(np.uint64))
    if not task.group:
        return alone
    named = pc.is_valid(rows[task.group.name]).to_numpy()
    return np.where(named, row_hashes(rows.select([task.group.name])), alone)
