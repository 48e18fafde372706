"""The live counts and histories that requests see at one moment."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from clickrank.live.counts import Buckets, live_block
from clickrank.live.history import Clicks, history_at, user_keys, with_history
from clickrank.live.keys import live_keys
from clickrank.schema.live import LiveLayout
from clickrank_app.server.rows import Rows


class View(NamedTuple):
    """Never changes, so a request reads it without a lock."""

    cutoff: int
    buckets: list[Buckets]
    clicks: list[Clicks]

    def fill(self, rows: Rows, layout: LiveLayout) -> Rows:
        """One request's rows with their live block, and with the user's history where they have none."""
        ids = {name: rows.ids(name) for name in layout.columns}
        block = live_block(self.buckets, live_keys(ids, layout.counters, len(rows)), self.cutoff)
        others = list(rows.others)
        if history := layout.history:
            users, at = user_keys(ids[history.user]), rows.layout.others.index(name := history.column.name)
            lists = history_at(self.clicks, users, np.full(len(users), self.cutoff), history)
            lists = lists if len(users) == len(rows) else lists.take(np.zeros(len(rows), int))
            is_sent = len(others[at].values) > 0
            others[at] = (
                with_history(pa.record_batch({name: others[at]}), history, lists)[0] if is_sent else lists
            )
        return dataclasses.replace(rows, others=others, live=block)
