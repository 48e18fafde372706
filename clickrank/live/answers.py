"""What differs between live counts and histories, when the rows of a log are given theirs."""

import abc
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from clickrank.live.counts import counts_at, tally
from clickrank.live.history import history_at, list_clicks, user_keys
from clickrank.live.keys import live_keys
from clickrank.live.shipped import buckets_in, buckets_table, clicks_in, clicks_table
from clickrank.schema.live import DAY, VALUES, HistoryLayout, LiveLayout
from clickrank.schema.task import Task
from clickrank.storage.parquet import read_table

LookUp = Callable[[np.ndarray, np.ndarray], pa.Array]
"""From keys and cutoffs to an answer for each."""


@dataclass(frozen=True)
class Answers(abc.ABC):
    layout: LiveLayout
    task: Task
    minutes: int
    """How far back an answer reaches."""
    width: int
    """Keys for each row."""

    @property
    def settings(self) -> list[object]:
        """All that shapes the events and the answers."""
        return [self.minutes, type(self).__name__, self.layout, self.task.label, self.task.outcome_columns]

    def read(self, part_uri: str) -> pa.RecordBatch:
        assert self.task.time
        names = {*self.layout.columns, *self.task.outcome_columns, self.task.time.name}
        return read_table(part_uri, sorted(names)).combine_chunks().to_batches()[0]

    def queries(self, rows: pa.RecordBatch) -> tuple[np.ndarray, np.ndarray]:
        """The keys of each row in turn, and their cutoffs."""
        return self._keys(rows).ravel(), np.repeat(
            self.layout.cutoff(milliseconds(rows, self.task)), self.width
        )

    @abc.abstractmethod
    def events(self, rows: pa.RecordBatch) -> pa.Table:
        """Sorted by `key`, and with a `minute`."""

    @abc.abstractmethod
    def look_up(self, events: pa.Table) -> LookUp: ...

    @abc.abstractmethod
    def trimmed(self, events: pa.Table, most: int) -> pa.Table: ...

    @abc.abstractmethod
    def _keys(self, rows: pa.RecordBatch) -> np.ndarray: ...


class CountAnswers(Answers):
    """A row has an answer for each counter, which together are its row of the live block."""

    def events(self, rows: pa.RecordBatch) -> pa.Table:
        values, _, known = self.task.outcome(rows, self.task.label)
        shown = np.rint(known * self.task.traffic(rows))  # A server sees the rows that a sampled log lacks.
        columns = self._keys(rows), milliseconds(rows, self.task) // 60_000, shown, np.rint(values * shown)
        return buckets_table(tally(*(column[shown > 0] for column in columns)))

    def look_up(self, events: pa.Table) -> LookUp:
        buckets = [buckets_in(events)]
        return lambda keys, cutoffs: pa.FixedSizeListArray.from_arrays(
            counts_at(buckets, keys, cutoffs).ravel(), VALUES
        )

    def trimmed(self, events: pa.Table, most: int) -> pa.Table:
        return buckets_table(buckets_in(events).trimmed(most))

    def _keys(self, rows: pa.RecordBatch) -> np.ndarray:
        return live_keys({name: rows[name] for name in self.layout.columns}, self.layout.counters, len(rows))


@dataclass(frozen=True)
class HistoryAnswers(Answers):
    """A row has one answer: a list of items."""

    history: HistoryLayout

    def events(self, rows: pa.RecordBatch) -> pa.Table:
        rows = rows.filter(self.task.outcome(rows, self.task.label).values > 0)
        minutes = milliseconds(rows, self.task) // 60_000
        return clicks_table(list_clicks(self._keys(rows), minutes, rows[self.history.item]))

    def look_up(self, events: pa.Table) -> LookUp:
        clicks = [clicks_in(events)]
        return lambda keys, cutoffs: history_at(clicks, keys, cutoffs, self.history)

    def trimmed(self, events: pa.Table, most: int) -> pa.Table:
        return clicks_table(clicks_in(events).trimmed(most))

    def _keys(self, rows: pa.RecordBatch) -> np.ndarray:
        return user_keys(rows[self.history.user])


def answers_for(layout: LiveLayout, task: Task) -> list[Answers]:
    """Those of the counts, then those of the history if there is one."""
    counts, history = CountAnswers(layout, task, DAY, len(layout.counters)), layout.history
    return [counts, HistoryAnswers(layout, task, history.minutes, 1, history)] if history else [counts]


def milliseconds(rows: pa.RecordBatch, task: Task) -> np.ndarray:
    assert task.time
    return rows[task.time.name].cast(pa.int64()).to_numpy()
