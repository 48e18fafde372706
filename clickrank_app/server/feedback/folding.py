"""Folds the journal's records into counts, and says what became of each event."""

import time
from collections import Counter

from clickrank_app.server.feedback import records
from clickrank_app.server.feedback.recent import RecentRequests
from clickrank_app.server.feedback.records import Events, Impressions

_PATIENCE_SECONDS, _MOST_WAITING = 5, 50_000

_Event = tuple[Events, int, bool]
"""Its record, its place there, and whether this worker received it."""


class Folding:
    """Every worker reads every record, but counts the outcomes only of the events that it received."""

    def __init__(self, recent: RecentRequests, worker: str, *, patient: bool) -> None:
        """With `patient`, an event waits a few seconds for a request that another worker has yet to write."""
        self._recent, self._worker, self._patient = recent, worker, patient
        self._waiting: list[dict[str | None, list[_Event]]] = [{}, {}]
        """By the request's name: the newer events, and the older."""
        self._waiting_count, self._turned = 0, time.monotonic()
        self.outcomes: Counter[str] = Counter()
        self.latest = 0
        """The latest time of any record."""

    def fold(self, line: bytes) -> None:
        record, writer = records.decode(line)
        if isinstance(record, Impressions):
            self.latest = max(self.latest, record.time)
            self._recent.add(record, line)
            for event in [e for waiting in self._waiting for n in record.names for e in waiting.pop(n, ())]:
                self._apply(*event)
            return
        self.latest, is_ours = max(self.latest, record.milliseconds), writer == self._worker
        for at, name in enumerate(record.ids[record.request_key]):
            if self._patient and name not in self._recent and self._waiting_count < _MOST_WAITING:
                self._waiting[0].setdefault(name, []).append((record, at, is_ours))
                self._waiting_count += 1
            else:
                self._apply(record, at, is_ours)

    def give_up(self) -> None:
        """Ends the wait of the events whose requests have not come."""
        if time.monotonic() - self._turned > _PATIENCE_SECONDS:
            for event in (event for events in self._waiting.pop().values() for event in events):
                self._apply(*event)
            self._waiting.insert(0, {})
            self._waiting_count, self._turned = 0, time.monotonic()

    def _apply(self, events: Events, at: int, is_ours: bool) -> None:
        self.outcomes[self._recent.apply(events, at)] += is_ours
