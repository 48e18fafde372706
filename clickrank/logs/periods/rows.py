"""Some rows of a parsed period. A holdout is a filter on the period, and no copy of it is stored."""

import functools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from clickrank.logs.periods.holdout import Holdout, group_numbers, milliseconds
from clickrank.logs.periods.parsed_log import ParsedLog
from clickrank.logs.periods.pieces import Piece, RowFilter, draw_sample
from clickrank.logs.periods.sketch import Sketch
from clickrank.logs.periods.statistics import ColumnStatistics, add_up, describe
from clickrank.mapping import Map
from clickrank.schema.columns import Column
from clickrank.schema.task import Task
from clickrank.storage.store import digest


class Rows(BaseModel, frozen=True):
    """It has the figures that a `ParsedLog` has, for the rows that pass the filter."""

    log: ParsedLog
    filter: RowFilter | None = None
    sizes: list[int] = []
    """With a filter: how many rows of each part pass it."""
    labels: dict[str, ColumnStatistics] = {}
    """With a filter: the statistics of the label and weight columns."""

    @property
    def key(self) -> str:
        return f"{self.log.key}-{digest(self.filter)[:12]}" if self.filter else self.log.key

    @property
    def rows(self) -> int:
        return sum(self.sizes) if self.filter else self.log.rows

    @property
    def pieces(self) -> list[Piece]:
        """One for each part that has some of these rows."""
        if not self.filter:
            return self.log.pieces
        return [
            piece if size == piece.part_rows else piece._replace(filter=self.filter)
            for piece, size in zip(self.log.pieces, self.sizes, strict=True)
            if size
        ]

    @functools.cached_property
    def sample(self) -> pa.Table:
        return _sample_of(tuple(self.pieces), self.log.content()) if self.filter else self.log.sample

    @functools.cached_property
    def sketch(self) -> Sketch:
        if not self.filter:
            return self.log.sketch
        with ThreadPoolExecutor(4) as pool:
            return Sketch.joined(pool.map(self.log.sketch_of, self.pieces))

    @functools.cached_property
    def statistics(self) -> dict[str, ColumnStatistics]:
        """Only the parts that the filter cuts through are read."""
        if not self.filter:
            return self.log.statistics
        stored = {
            p.uri: part.statistics for p, part in zip(self.log.pieces, self.log.manifest.parts, strict=True)
        }
        with ThreadPoolExecutor(4) as pool:
            return add_up(
                list(pool.map(lambda p: _described(p.read()) if p.filter else stored[p.uri], self.pieces))
            )

    def clicks(self, label: str) -> int:
        return round(self.labels[label].total) if self.filter else self.log.clicks(label)

    def impressions(self, label: Column) -> int:
        if not self.filter:
            return self.log.impressions(label)
        return round(self.labels[label.out_of].total) if label.out_of else self.labels[label.name].present


def select(wanted: Sequence[tuple[ParsedLog, RowFilter | None]], task: Task, map: Map) -> list[Rows]:
    """Each log with its filter, and with the rows that pass it counted."""
    pieces = [
        (piece._replace(filter=keep), {name: part.statistics[name] for name in task.outcome_columns})
        for log, keep in wanted
        if keep
        for piece, part in zip(log.pieces, log.manifest.parts, strict=True)
    ]
    counted, found = iter(map(_count, pieces)), []
    for log, keep in wanted:
        parts = [next(counted) for _ in log.pieces if keep]
        labels = add_up([statistics for _, statistics in parts]) if parts else {}
        found.append(Rows(log=log, filter=keep, sizes=[size for size, _ in parts], labels=labels))
    return found


def tail(task: Task, fraction: float, log: ParsedLog) -> Holdout:
    """Holds out the latest rows, or the last. A log whose requests are scattered has no tail, so a share."""
    if task.time:
        times = milliseconds(log.sample[task.time.name])
        if (bound := np.quantile(times, 1 - fraction, method="higher")) > times.min():
            return Holdout.after(task, float(bound))
    first = int(log.rows * (1 - fraction) + 1e-6)
    if not task.group:
        return Holdout(kind="place", bound=first)
    piece = [piece for piece in log.pieces if piece.first_row <= first][-1]
    groups = group_numbers(piece.read([task.group.name]), task.group.name)
    starts = piece.first_row + np.flatnonzero(np.diff(groups, prepend=-1))
    if len(starts) > len(np.unique(groups)):
        return Holdout.share(task, fraction, "")
    before = int(np.searchsorted(starts, first, "right")) - 1
    return Holdout(kind="place", bound=float(starts[before] or starts[min(1, len(starts) - 1)]))


@functools.lru_cache(maxsize=4)
def _sample_of(pieces: tuple[Piece, ...], _content: str) -> pa.Table:
    """Each step loads its own `Rows`, and most ask for the same samples."""
    return draw_sample(pieces)


def _count(item: tuple[Piece, dict[str, ColumnStatistics]]) -> tuple[int, dict[str, ColumnStatistics]]:
    """The item has the whole part's statistics, so only a part that the filter cuts through is read."""
    (piece, whole), rows = item, int(item[0].mask().sum())
    if rows in (0, piece.part_rows):
        return rows, whole if rows else dict.fromkeys(whole, ColumnStatistics())
    return rows, _described(piece.read(list(whole)))


def _described(rows: pa.Table) -> dict[str, ColumnStatistics]:
    return {name: describe(rows[name]) for name in rows.column_names}
