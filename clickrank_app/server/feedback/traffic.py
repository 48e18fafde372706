"""One worker's live counts: it writes its traffic to the journal, and reads everyone's in the background."""

import contextlib
import logging
import math
import threading
import time
import uuid
from collections import deque
from datetime import UTC, datetime
from typing import get_args

from clickrank.config import Config
from clickrank.live.state import CountSkew, Fallback, LiveState, hourly_counts
from clickrank.schema.live import LiveLayout
from clickrank_app.server.feedback import records
from clickrank_app.server.feedback.folding import Folding
from clickrank_app.server.feedback.journal import open_journal
from clickrank_app.server.feedback.minutes import Minutes
from clickrank_app.server.feedback.recent import RecentRequests
from clickrank_app.server.feedback.records import Events, Impressions
from clickrank_app.server.lineup import Lineup
from clickrank_app.server.metrics import Metrics
from clickrank_app.server.served import Answered
from clickrank_app.server.view import View

_ROUND_SECONDS = 0.25
_STALE_SECONDS = _NOTE_SECONDS = 60
_REST_MULTIPLE = 20
"""Late clicks make a new view only this many times its cost after the last one."""
_APPEND_BYTES = 1 << 20

_log = logging.getLogger(__name__)


class LiveTraffic:
    """By the wall clock, a request only takes the last view. In a replay, it first reads the journal."""

    def __init__(self, whole: Config, metrics: Metrics, workdir: str | None) -> None:
        """`status` reads a note in `workdir`."""
        config, delay = whole.serving.feedback, (whole.window.label_delay_seconds or 3600) * 1000
        self.replaying = config.clock == "requests"
        self._journal, self._metrics, self._workdir = open_journal(config, whole.name), metrics, workdir
        self._worker, self._eighth = uuid.uuid4().hex[:12], config.max_bytes // 8
        """Of the memory: for records that are not written yet, and again for a view's precomputed answers."""
        self._minutes = Minutes(config.max_bytes // 2, trust_shipped=self.replaying)
        self._recent = RecentRequests(self._minutes, delay, config.max_bytes // 4)
        self._folding = Folding(
            self._recent, self._worker, patient=bool(config.journal) and not self.replaying
        )
        self._lock = threading.Lock()
        self._unsent: deque[Answered | Events] = deque()
        self._added_bytes = self._sent_bytes = 0
        """Each has one writer, so they need no lock."""
        self._layout: LiveLayout | None = None
        self._view: View | None = None
        self._cutoff = self._carried = self._shipped_end = self._live_since = 0
        self._read_at = self._next_view_at = self._noted_at = -math.inf
        self._failing = False
        self._noted: object = None

    def follow(self, lineup: Lineup) -> None:
        """Counts what these models read. Without such a model, nothing is counted."""
        models = [model for model in lineup.models if model.live]
        shipped = models[0].load_shipped() if models else None
        with self._lock:
            self._group, self._layout = lineup.group, models[0].live if models else None
            if shipped:
                self._minutes.follow([model.live for model in models if model.live], shipped)
                self._trained, self._shipped_end = hourly_counts(shipped), shipped.end

    @property
    def is_counting(self) -> bool:
        return self._layout is not None

    def now(self) -> int:
        """In milliseconds since 1970. Before a replay has carried a time, it stands where training ended."""
        replayed = max(self._carried, self._folding.latest) or self._shipped_end * 60_000
        return (self.replaying and replayed) or time.time_ns() // 1_000_000

    def arrive(self, carried: int | None) -> int:
        """A request's time. In a replay it moves the clock on, and all that came before it is counted."""
        if self.replaying:
            self._carried = max(self._carried, carried or 0)
            self.sync()
        return carried or self.now()

    def view(self) -> View | None:
        """None while the export's own counts are in force."""
        return self._view if time.monotonic() - self._read_at < _STALE_SECONDS else None

    def add(self, item: Answered | Events) -> None:
        """Returns at once, unless this is a replay. What finds no room is dropped and counted."""
        if self._added_bytes - self._sent_bytes > self._eighth:
            self._metrics.journal_dropped.inc()
        else:
            self._added_bytes += item.size
            self._unsent.append(item)
        if self.replaying:
            self.sync()

    def keep_syncing(self, stop: threading.Event) -> None:
        while not stop.wait(_ROUND_SECONDS):
            self.sync()
            self.report()

    def sync(self) -> None:
        """Writes what waits, reads what is new, and brings the view up to date. It never raises."""
        with self._lock:
            if not self._layout:
                return
            try:
                while lines := self._exchange():
                    for line in lines:
                        with contextlib.suppress(ValueError):
                            self._folding.fold(line)
                self._folding.give_up()
                self._refresh(self._layout)
            except Exception as error:
                self._metrics.journal_failures.inc()
                if not self._failing:
                    _log.error("The journal fails, so live counts will give way to the export's: %r", error)
                self._failing = True
            else:
                if self._failing:
                    _log.info("The journal works again.")
                self._failing, self._read_at = False, time.monotonic()

    def report(self) -> None:
        """Brings the metrics up to date, and the note for `status`."""
        with self._lock:
            view, reason, skew = self.view(), None, None
            if not view:
                reason = "clicks_stopped" if self._minutes.has_clicks else "no_feedback"
                reason, self._live_since = "journal_unreadable" if self._failing else reason, self._cutoff
            elif view.cutoff - max(self._live_since, self._minutes.first) > 60:
                skew = CountSkew.of(view.buckets, view.cutoff, self._trained)
            while self._folding.outcomes:
                outcome, count = self._folding.outcomes.popitem()
                self._metrics.feedback_events.labels(outcome).inc(count)
            self._metrics.live_bytes.set(self._minutes.nbytes + self._recent.nbytes)
        self._metrics.live_counts.set(self.is_counting and view is not None)
        self._metrics.live_skew.set(bool(skew and skew.finding))
        for name in get_args(Fallback):
            self._metrics.live_fallback.labels(name).set(self.is_counting and name == reason)
        state = LiveState(
            updated=datetime.now(UTC), mode="live" if view else "export", reason=reason, skew=skew
        )
        is_new = (reason, len(state.alerts)) != self._noted
        if self.is_counting and (is_new or time.monotonic() - self._noted_at > _NOTE_SECONDS):
            self._noted, self._noted_at = (reason, len(state.alerts)), time.monotonic()
            if is_new:
                _log.info("%s", " ".join(state.alerts) or state.sentence)
            if self._workdir:
                with contextlib.suppress(OSError):  # A server may have the work folder read-only.
                    state.write(self._workdir)

    def _exchange(self) -> list[bytes]:
        """Writes first. What could not be written stays, and is harmless if it then arrives twice."""
        while self._unsent:
            items, size = list[Answered | Events](), 0
            while len(items) < len(self._unsent) and size < _APPEND_BYTES:
                items.append(self._unsent[len(items)])
                size += items[-1].size
            self._journal.append(
                [records.encode(r, self._worker) for item in items for r in self._records(item)]
            )
            for _ in items:
                self._unsent.popleft()
            self._sent_bytes += size
        return self._journal.read()

    def _records(self, item: Answered | Events) -> list[records.Record]:
        if isinstance(item, Events):
            return [item]
        ids, returned = {}, slice(None) if item.best is None else item.best
        for rows in filter(None, (item.rows, item.unread)):
            for name in rows.layout.tokens:
                if (own := rows.ids(name)).null_count < len(own):
                    values = own.to_numpy(zero_copy_only=False)
                    ids[name] = (values[returned] if len(own) > 1 else values).tolist()
        record = Impressions(item.milliseconds, [item.id or ""], ids, item.scores[returned].round(4).tolist())
        return list(records.by_group(record, self._group))

    def _refresh(self, layout: LiveLayout) -> None:
        started, cutoff = time.monotonic(), layout.cutoff(self.now())
        late_clicks = self._minutes.changed < cutoff and (self.replaying or started >= self._next_view_at)
        if cutoff != self._cutoff or late_clicks:
            view = self._minutes.view(cutoff)
            if view and not self.replaying:  # A replay's minute has too few requests to repay it.
                view = view.precomputed(layout.history, self._eighth)
            self._view, self._cutoff = view, cutoff
            self._next_view_at = started + _REST_MULTIPLE * (time.monotonic() - started)
