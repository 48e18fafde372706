"""The live counts and histories that requests see at one moment."""

import dataclasses
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from clickrank.live.counts import Buckets, counts_at, live_block
from clickrank.live.history import Clicks, history_at, user_keys, with_history
from clickrank.live.keys import live_keys
from clickrank.schema.live import VALUES, HistoryLayout, LiveLayout
from clickrank_app.server.rows import Rows

_NO_KEY = np.iinfo(np.int64).max
_ANSWER_BYTES = 8 + 4 * VALUES


class _Answers(NamedTuple):
    """For every known key, sorted, and last for `_NO_KEY`, which stands for any other."""

    keys: np.ndarray
    values: np.ndarray | pa.Array

    def places(self, keys: np.ndarray) -> np.ndarray:
        places = self.keys.searchsorted(keys)
        return np.where(self.keys[places] == keys, places, len(self.keys) - 1)


class View(NamedTuple):
    """Never changes, so a request reads it without a lock."""

    cutoff: int
    buckets: list[Buckets]
    clicks: list[Clicks]
    counts: _Answers | None = None
    histories: tuple[HistoryLayout, _Answers] | None = None

    def precomputed(self, history: HistoryLayout | None, max_bytes: int) -> Self:
        """With the answers for all keys, if they fit. A request then takes a third of the time to fill."""
        keys, users = ([level.index.keys for level in levels] for levels in (self.buckets, self.clicks))
        if sum(map(len, keys)) * _ANSWER_BYTES + sum(level.nbytes for level in self.clicks) > max_bytes:
            return self
        known, people = (np.unique(np.concatenate([*own, [_NO_KEY]])) for own in (keys, users))
        counts = counts_at(self.buckets, known, np.full(len(known), self.cutoff))
        histories = (history, _Answers(people, self._histories(people, history))) if history else None
        return self._replace(counts=_Answers(known, counts), histories=histories)

    def fill(self, rows: Rows, layout: LiveLayout) -> Rows:
        """One request's rows with their live block, and with the user's history where they have none."""
        ids = {name: rows.ids(name) for name in layout.columns}
        keys, others = live_keys(ids, layout.counters, len(rows)), list(rows.others)
        if self.counts:
            block = self.counts.values.take(self.counts.places(keys.T).T, 0).reshape(len(rows), -1)
        else:
            block = live_block(self.buckets, keys, self.cutoff)
        if history := layout.history:
            users, name = user_keys(ids[history.user]), history.column.name
            if self.histories and self.histories[0] == history:
                lists, places = self.histories[1].values, self.histories[1].places(users)
            else:
                lists, places = self._histories(users, history), np.arange(len(users))
            lists, at = lists.take(places.repeat(len(rows) // len(users))), rows.layout.others.index(name)
            if len(others[at].values):
                lists = with_history(pa.record_batch({name: others[at]}), history, lists)[0]
            others[at] = lists
        return dataclasses.replace(rows, others=others, live=block)

    def _histories(self, users: np.ndarray, layout: HistoryLayout) -> pa.Array:
        return history_at(self.clicks, users, np.full(len(users), self.cutoff), layout)
