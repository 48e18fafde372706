"""Periods that a time column cuts out of larger files."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from clickrank.logs.periods.holdout import request_times
from clickrank.logs.periods.names import EPOCH_HOUR
from clickrank.logs.periods.sketch import row_hashes
from clickrank.schema.task import Task
from clickrank.storage.documents import Document
from clickrank.storage.parquet import read_table

INDEX_FILE = "periods.json"
_HOUR = 3_600_000


class Share(BaseModel):
    """What one part holds of one period."""

    start: int
    part: int
    rows: int
    content: int
    """The sum of the rows' hashes."""
    events: int
    """The same for their times and labels alone, so it does not change with the config's columns."""
    last_hour: float


class PeriodIndex(Document):
    shares: list[Share]


@dataclass(frozen=True)
class ByPeriod:
    """Gives each row the start of the period in which its label becomes complete, by the column's zone."""

    task: Task
    hours: int
    delay_seconds: int

    def __call__(self, rows: pa.Table) -> np.ndarray:
        local = self._local(rows) + 1000 * self.delay_seconds
        return (local // _HOUR + EPOCH_HOUR) // self.hours * self.hours

    def shares(self, uri: str, part: int) -> list[Share]:
        assert self.task.time
        rows = read_table(uri)
        starts, place, counts = np.unique(self(rows), return_inverse=True, return_counts=True)
        order, firsts = np.argsort(place, kind="stable"), np.cumsum(counts) - counts
        events = rows.select([self.task.time.name, self.task.label.name])
        content, outcomes = (np.add.reduceat(row_hashes(table)[order], firsts) for table in (rows, events))
        lasts = np.maximum.reduceat(self._local(rows)[order], firsts) / _HOUR + EPOCH_HOUR
        return [
            Share(start=start, part=part, rows=count, content=whole, events=own, last_hour=last)
            for start, count, whole, own, last in zip(
                *(x.tolist() for x in (starts, counts, content, outcomes, lasts)), strict=True
            )
        ]

    def _local(self, rows: pa.Table) -> np.ndarray:
        assert self.task.time
        times = request_times(rows, self.task.time.name, self.task.group.name if self.task.group else None)
        return (
            pc.local_timestamp(pa.array(times, pa.timestamp("ms", self.task.time.zone)))
            .cast(pa.int64())
            .to_numpy()
        )
