"""Remembers recent requests, so that an event finds its row, and counts once."""

from collections import deque
from dataclasses import dataclass, field

from clickrank.logs.request_log import SHOWN
from clickrank_app.server.feedback import records
from clickrank_app.server.feedback.minutes import Minutes
from clickrank_app.server.feedback.records import Events, Impressions
from clickrank_app.server.metrics import Outcome

_RETRY_MILLISECONDS = 600_000
_MOST_WITH_ONE_NAME = 32
_OVERHEAD_BYTES = 800
_CLICKED = ""
"""Marks the rows that count as clicked, whichever label proved it."""


@dataclass(slots=True)
class _Request:
    line: bytes
    """Its record, which takes several times less memory as text."""
    time: int
    names: list[str]
    digest: int
    marks: dict[str, int] = field(default_factory=dict)
    """By label: a bit for each row that has had such an event."""

    def mark(self, label: str, row: int) -> bool:
        """Sets a mark, and says whether it is new."""
        before = self.marks.get(label, 0)
        self.marks[label] = before | 1 << row
        return not before >> row & 1

    def has(self, label: str, row: int) -> bool:
        return bool(self.marks.get(label, 0) >> row & 1)


class RecentRequests:
    """Holds requests for twice the `delay` in which a click counts, or until they take `max_bytes`."""

    def __init__(self, minutes: Minutes, delay: int, max_bytes: int) -> None:
        self._minutes, self._delay, self._max_bytes = minutes, delay, max_bytes
        self._in_order: deque[_Request] = deque()
        self._by_name: dict[str, list[_Request]] = {}
        self._decoded: tuple[_Request, Impressions] | None = None
        self.nbytes = 0

    def __contains__(self, name: str | None) -> bool:
        return name in self._by_name

    def add(self, record: Impressions, line: bytes) -> None:
        """Counts a request's rows, unless it is a retry: the same id with the same rows."""
        digest = hash(tuple((name, *values) for name, values in sorted(record.ids.items())))
        for other in self._by_name.get(record.names[-1], ()):
            if other.digest == digest and abs(record.time - other.time) < _RETRY_MILLISECONDS:
                return
        self._in_order.append(request := _Request(line, record.time, record.names, digest))
        self.nbytes += len(line) + _OVERHEAD_BYTES
        for name in record.names:
            self._by_name[name] = [request, *self._by_name.get(name, ())][:_MOST_WITH_ONE_NAME]
        self._minutes.add(record, range(len(record.scores)), reported=False, shown=1, clicked=0)
        while self._in_order and (
            self.nbytes > self._max_bytes or self._in_order[0].time < record.time - 2 * self._delay
        ):
            self._forget(self._in_order.popleft())

    def apply(self, events: Events, at: int) -> Outcome:
        """Counts one of the events. It belongs to the newest request of its name that returned such a row."""
        for request in self._by_name.get(events.ids[events.request_key][at] or "", ()):
            record = self._record(request)
            rows = list(range(len(record.scores)))
            for name, values in events.ids.items():
                if name != events.request_key:
                    own, value = record.column(name, rows), values[at]
                    rows = [row for row, other in zip(rows, own, strict=True) if other == value]
            if not rows:
                continue
            if rows[1:] and any(len(set(record.column(name, rows))) > 1 for name in self._minutes.columns):
                return "ambiguous"
            if events.times[at] - request.time > self._delay:
                return "late"
            # An item may stand twice in a request, and then takes two events.
            row = next((row for row in rows if not request.has(events.label, row)), rows[0])
            return self._count(request, record, row, events)
        return "unknown"

    def _count(self, request: _Request, record: Impressions, row: int, events: Events) -> Outcome:
        if not request.mark(events.label, row):
            return "repeated"
        if events.label == SHOWN:
            self._minutes.add(record, [row], reported=True, shown=1, clicked=request.has(_CLICKED, row))
        elif events.is_click and request.mark(_CLICKED, row):
            self._minutes.add(record, [row], reported=False, shown=0, clicked=1)
            if request.has(SHOWN, row):
                self._minutes.add(record, [row], reported=True, shown=0, clicked=1)
        return "counted"

    def _record(self, request: _Request) -> Impressions:
        """A page's events tend to come together, so the last request stays decoded."""
        if not self._decoded or self._decoded[0] is not request:
            record, _ = records.decode(request.line)
            assert isinstance(record, Impressions)
            self._decoded = request, record
        return self._decoded[1]

    def _forget(self, request: _Request) -> None:
        self.nbytes -= len(request.line) + _OVERHEAD_BYTES
        for name in request.names:
            if others := [other for other in self._by_name.pop(name, ()) if other is not request]:
                self._by_name[name] = others
