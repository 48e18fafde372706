"""Writes the request log from a thread of its own, so that no request waits for it or fails with it."""

import itertools
import logging
import threading
import time
import uuid

import pyarrow as pa

from clickrank import storage
from clickrank.config.duration import seconds_in
from clickrank.config.serving import RequestLogConfig
from clickrank.logs import request_log
from clickrank.storage.store import digest
from clickrank_app.server.feedback.records import Events, as_table
from clickrank_app.server.lineup import hashed_fraction
from clickrank_app.server.metrics import Metrics
from clickrank_app.server.served import Answered, as_tables

_HOUR_MILLISECONDS = 3_600_000
_MOST_FILE_BYTES = 256 << 20

_log = logging.getLogger(__name__)


class LogWriter:
    def __init__(self, folder: str, config: RequestLogConfig, metrics: Metrics) -> None:
        self._folder, self._config, self._metrics = folder, config, metrics
        self._lock = threading.Lock()
        self._waiting: list[Answered | Events] = []
        self._waiting_bytes = self._held_bytes = 0
        """Held bytes are those that wait, and those that are being written."""
        self._wake = threading.Event()
        self._closing = self._failing = False
        self._tidied_hour = 0
        writer = uuid.uuid4().hex[:12]
        self._names = (f"{writer}-{number:06d}" for number in itertools.count())
        self._thread = threading.Thread(target=self._keep_writing, name="request log", daemon=True)
        self._thread.start()

    def samples(self, served: Answered) -> bool:
        """By the request's id, so that every worker and every replica agrees."""
        return self._config.sample == 1 or hashed_fraction(served.id or "", b"log") < self._config.sample

    def add(self, served: Answered | Events) -> None:
        """Returns at once. A request for which there is no room is dropped and counted."""
        if isinstance(served, Answered) and not self.samples(served):
            return
        size = served.size
        with self._lock:
            if fits := self._held_bytes + size <= self._config.max_bytes:
                self._waiting.append(served)
                self._waiting_bytes += size
                self._held_bytes += size
        if not fits:
            self._metrics.dropped_rows.labels("full").inc(_rows_in(served))
        if self._waiting_bytes >= min(self._config.max_bytes / 2, _MOST_FILE_BYTES):
            self._wake.set()

    def close(self, seconds: float) -> None:
        """Writes what waits, unless the storage takes longer than this."""
        self._closing = True
        self._wake.set()
        self._thread.join(seconds)
        if self._thread.is_alive():
            _log.error("The last rows of the request log were not written within %g s.", seconds)

    def _keep_writing(self) -> None:
        last = False
        while not last:
            self._wake.wait(self._config.flush_seconds)
            self._wake.clear()
            last = self._closing
            with self._lock:
                taken, size = self._waiting, self._waiting_bytes
                self._waiting, self._waiting_bytes = [], 0
            hours: dict[int, list[Answered | Events]] = {}
            for served in taken:
                hours.setdefault(served.milliseconds // _HOUR_MILLISECONDS, []).append(served)
            del taken
            newest = min(max(hours, default=0), int(time.time()) // 3600)
            while hours:
                self._write(hours.pop(min(hours)))
            with self._lock:
                self._held_bytes -= size
            if newest > self._tidied_hour:
                self._tidy(newest)

    def _tidy(self, hour: int) -> None:
        """Ages count from the newest hour written, so a replay of an old log keeps its own rows."""
        self._tidied_hour, keep = hour, self._config.keep
        try:
            for folder in (self._folder, storage.join(self._folder, request_log.FEEDBACK)):
                request_log.tidy(folder, hour * 3600 - seconds_in(keep) if keep else 0)
        except Exception as error:
            _log.error("Old hours of the request log cannot be removed: %s", error)

    def _write(self, taken: list[Answered | Events]) -> None:
        unwritten, alike = sum(map(_rows_in, taken)), dict[str, list[Events]]()
        for events in (item for item in taken if isinstance(item, Events)):
            alike.setdefault(digest(events.label, list(events.ids))[:8], []).append(events)
        try:
            # `join` reads the files whose names end alike as one log.
            for ending, group in alike.items():
                rows, folder = as_table(group), storage.join(self._folder, request_log.FEEDBACK)
                request_log.write_part(folder, self._allowed(rows), f"{next(self._names)}-{ending}")
                unwritten -= len(rows)
            for rows in as_tables([item for item in taken if isinstance(item, Answered)]):
                request_log.write_part(self._folder, self._allowed(rows), next(self._names))
                self._metrics.logged_rows.inc(len(rows))
                unwritten -= len(rows)
        except Exception as error:
            self._metrics.dropped_rows.labels("write_failed").inc(unwritten)
            if not self._failing:
                _log.error("The request log cannot be written, so its rows are dropped: %s", error)
        else:
            if self._failing:
                _log.info("The request log is being written again.")
        self._failing = bool(unwritten)

    def _allowed(self, rows: pa.Table) -> pa.Table:
        return rows.select(
            [at for at, name in enumerate(rows.column_names) if name not in self._config.exclude]
        )


def _rows_in(item: Answered | Events) -> int:
    return len(item.scores if isinstance(item, Answered) else item.times)
