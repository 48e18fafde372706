"""Keeps the skew metrics current, from a sample of the answered requests."""

import logging
import math
import threading
import time
from collections import deque
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from clickrank.judging.skew.counts import ColumnCounts, count_columns
from clickrank.judging.skew.distributions import SCORE_BOUNDS, score_counts
from clickrank.logs import request_log
from clickrank_app.server.lineup import Lineup
from clickrank_app.server.metrics import Metrics
from clickrank_app.server.model import Model
from clickrank_app.server.served import Answered, as_tables

_ROUND_SECONDS = 5
_ROUND_REQUESTS, _ROUND_BYTES = 500, 4 << 20
"""A round samples its first requests, up to either limit."""
_WINDOW_REQUESTS = 500
"""The shares cover the fewest whole rounds that hold this many."""
_REST_MULTIPLE = 50
"""A round takes longer with large vocabularies. The thread then rests this many times as long."""

_log = logging.getLogger(__name__)


class _Round(NamedTuple):
    requests: int
    columns: dict[str, ColumnCounts]
    scores: dict[int, np.ndarray]
    """By version: the counts of `score_counts`, and then the scores' sum."""


class SkewMonitor:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._lineup: Lineup | None = None
        self._sample: deque[Answered] = deque()
        self._sample_bytes = 0
        self._rounds: deque[_Round] = deque()
        self._names: set[str] = set()
        self._updating = threading.Lock()

    def follow(self, lineup: Lineup) -> None:
        """Starts afresh for other versions."""
        with self._updating:
            self._lineup = lineup
            self._rounds.clear()
            self._publish(lineup)

    def add(self, served: Answered) -> None:
        if len(self._sample) < _ROUND_REQUESTS and self._sample_bytes < _ROUND_BYTES:
            self._sample.append(served)
            self._sample_bytes += served.size

    def keep_updating(self, stop: threading.Event) -> None:
        took = 0.0
        while not stop.wait(max(_ROUND_SECONDS, _REST_MULTIPLE * took)):
            started = time.thread_time()
            self.update()
            took = time.thread_time() - started

    def update(self) -> None:
        """Ends a round, and sets the metrics."""
        with self._updating:
            sample = [self._sample.popleft() for _ in range(len(self._sample))]
            self._sample_bytes = 0
            if not (sample and self._lineup):
                return
            try:
                self._rounds.append(_count(sample, self._lineup.live))
            except Exception:
                _log.exception("The skew metrics could not be updated.")
            while sum(past.requests for past in list(self._rounds)[1:]) >= _WINDOW_REQUESTS:
                self._rounds.popleft()
            self._publish(self._lineup)

    def _publish(self, lineup: Lineup) -> None:
        metrics, figures = self._metrics, lineup.live.figures
        metrics.sampled_requests.set(sum(past.requests for past in self._rounds))
        current = {column.name for column in lineup.live.columns.values()}
        # Workers share their metrics through files, from which a series cannot be removed. It becomes NaN.
        self._names |= current
        for name in self._names:
            counts = sum((past.columns.get(name, ColumnCounts()) for past in self._rounds), ColumnCounts())
            profile = figures.column(name)
            for gauge, share in (
                (metrics.missing_share, counts.missing_share),
                (metrics.unknown_share, counts.unknown_share),
                (metrics.training_missing_share, profile.missing_share if profile else None),
                (metrics.training_unknown_share, figures.unknown_share(name)),
                (metrics.training_turns_over, profile.turns_over if profile else None),
            ):
                gauge.labels(name).set(math.nan if share is None else share)
        self._publish_scores("live", lineup.live)
        self._publish_scores("second", lineup.second)

    def _publish_scores(self, role: str, model: Model | None) -> None:
        unknown = np.full(len(SCORE_BOUNDS) + 1, math.nan)
        served = training = unknown
        if model and (
            seen := [past.scores[model.version] for past in self._rounds if model.version in past.scores]
        ):
            totals = np.sum(seen, axis=0)
            served = totals / totals[:-1].sum()
        if model and (profile := model.figures.profile):
            training = np.array([*profile.score_shares, profile.mean_score])
        for shares, mean, figures in (
            (self._metrics.score_share, self._metrics.mean_score, served),
            (self._metrics.training_score_share, self._metrics.training_mean_score, training),
        ):
            mean.labels(role).set(figures[-1])
            for bound, share in zip([*SCORE_BOUNDS[:-1], "+Inf"], np.cumsum(figures[:-1]), strict=True):
                shares.labels(role, bound).set(share)


def _count(sample: list[Answered], live: Model) -> _Round:
    """Only the returned rows count, since only they can become training rows."""
    columns: dict[str, ColumnCounts] = {}
    answered = [served for served in sample if served.version == live.version]
    names = [column.name for column in live.columns.values()]
    if tables := [table.filter(table[request_log.RETURNED]).select(names) for table in as_tables(answered)]:
        columns = count_columns(pa.concat_tables(tables), names, live.figures.known)
    by_version: dict[int, list[np.ndarray]] = {}
    for served in sample:
        for version, scores in (
            (served.version, served.scores),
            (served.second_version, served.shadow_scores),
        ):
            if version and scores is not None:
                by_version.setdefault(version, []).append(
                    scores if served.best is None else scores[served.best]
                )
    joined = {version: np.concatenate(parts) for version, parts in by_version.items()}
    return _Round(len(answered), columns, {v: np.append(score_counts(s), s.sum()) for v, s in joined.items()})
