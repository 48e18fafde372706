"""An answered request, as the request log, the shadow version and the skew metrics get it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from clickrank.logs import request_log
from clickrank_app.server.rows import Rows, concatenate

_OVERHEAD_BYTES = 2000


@dataclass(frozen=True, slots=True)
class Answered:
    id: str | None
    milliseconds: int
    """Since 1970."""
    version: int
    """The one that answered."""
    live_version: int
    second_version: int | None
    rows: Rows
    unread: Rows | None
    """The columns that this version does not read."""
    scores: np.ndarray
    best: np.ndarray | None
    """The places of the rows that `top_k` returned, best first."""
    cluster: int | None = None
    """In an A/B test: shared by all requests with one value of its key."""
    shadow_scores: np.ndarray | None = None

    @property
    def size(self) -> int:
        """About how many bytes it takes, here and once it is a table."""
        own = len(self.rows) * (50 + len(self.id or "")) + _OVERHEAD_BYTES
        return own + self.rows.size + (self.unread.size if self.unread else 0)

    @property
    def returned(self) -> np.ndarray:
        """[rows] flags."""
        flags = np.full(len(self.rows), self.best is None)
        if self.best is not None:
            flags[self.best] = True
        return flags

    @property
    def ranks(self) -> np.ndarray:
        """[rows] each row's place in a `top_k` answer, from 0. NaN for any other row."""
        ranks = np.full(len(self.rows), np.nan)
        if self.best is not None:
            ranks[self.best] = np.arange(len(self.best))
        return ranks


def as_tables(requests: Sequence[Answered]) -> list[pa.Table]:
    """The requests' rows in the request log's schema: a table for each set of columns."""
    alike: dict[object, list[Answered]] = {}
    for layouts, run in itertools.groupby(requests, lambda s: (s.rows.layout, s.unread and s.unread.layout)):
        alike.setdefault(layouts, []).extend(run)
    return [_as_table(group) for group in alike.values()]


def _as_table(requests: Sequence[Answered]) -> pa.Table:
    counts = np.array([len(served.rows) for served in requests])
    owners = np.repeat(np.arange(len(requests)), counts)
    by_request = {
        request_log.REQUEST_ID: [served.id for served in requests],
        request_log.TIME: [served.milliseconds for served in requests],
        request_log.VERSION: [served.version for served in requests],
        request_log.LIVE_VERSION: [served.live_version for served in requests],
        request_log.SECOND_VERSION: [served.second_version for served in requests],
        request_log.CLUSTER: [served.cluster for served in requests],
    }
    shadow_scores = np.full(len(owners), np.nan, np.float32)
    starts = np.cumsum(counts) - counts
    for served, start in zip(requests, starts.tolist(), strict=True):
        if served.shadow_scores is not None:
            shadow_scores[start : start + len(served.rows)] = served.shadow_scores
    by_row = {
        request_log.INDEX: np.arange(len(owners)) - starts[owners],
        request_log.RETURNED: np.concatenate([served.returned for served in requests]),
        request_log.RANK: np.concatenate([served.ranks for served in requests]),
        request_log.SCORE: np.concatenate([served.scores for served in requests]),
        request_log.SHADOW_SCORE: shadow_scores,
    }
    columns = {
        field.name: pa.array(by_request[field.name], field.type).take(owners)
        if field.name in by_request
        else pa.array(by_row[field.name], field.type, from_pandas=True)
        for field in request_log.OWN_COLUMNS
    }
    columns |= concatenate([served.rows for served in requests]).columns()
    if unread := [served.unread for served in requests if served.unread]:
        columns |= concatenate(unread).columns()
    return pa.table(columns)
