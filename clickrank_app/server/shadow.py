"""Scores answered requests again with the shadow version, in a thread that no client waits for."""

import contextlib
import dataclasses
import logging
import queue
import threading
from collections.abc import Callable

import numpy as np

from clickrank_app.server.metrics import Metrics
from clickrank_app.server.model import Model, first_output
from clickrank_app.server.request import Request
from clickrank_app.server.rows import concatenate
from clickrank_app.server.served import Answered

_MOST_BYTES = 16 << 20
_BATCH_ROWS = 2048

_log = logging.getLogger(__name__)

_Task = tuple[Model, Request, Answered]


class Shadow:
    """Hands each request on to `record`, with the shadow's scores if it could keep up."""

    def __init__(self, record: Callable[[Answered], None], metrics: Metrics) -> None:
        self._record, self._metrics = record, metrics
        self._queue: queue.SimpleQueue[_Task | None] = queue.SimpleQueue()
        self._added_bytes = self._done_bytes = 0
        """Each has one writer, so they need no lock."""
        self._failed_version: int | None = None
        self._thread = threading.Thread(target=self._keep_scoring, name="shadow", daemon=True)
        self._thread.start()

    def add(self, model: Model, request: Request, served: Answered) -> None:
        if self._added_bytes - self._done_bytes > _MOST_BYTES:
            self._skip(served)
        else:
            self._added_bytes += served.size
            self._queue.put((model, request, served))

    def close(self, seconds: float) -> None:
        self._queue.put(None)
        self._thread.join(seconds)

    def _keep_scoring(self) -> None:
        while True:
            taken, rows = [self._queue.get()], 0
            with contextlib.suppress(queue.Empty):
                while taken[-1] and (rows := rows + taken[-1][1].rows) < _BATCH_ROWS:
                    taken.append(self._queue.get_nowait())
            self._score([task for task in taken if task])
            if taken[-1] is None:
                return
            del taken  # It would keep a replaced model in memory until the next request.

    def _score(self, tasks: list[_Task]) -> None:
        if not tasks:
            return
        model, first, _ = tasks[0]
        signature = model.signatures[first.signature]
        if others := [task for task in tasks if task[0] is not model]:
            self._score([task for task in tasks if task[0] is model])
            self._score(others)
            return
        try:
            scores = signature.score(concatenate([model.pack(r) for _, r, _ in tasks]))
            if not np.isfinite(scores).all():
                raise ValueError("it gave no probability for a row")
        except Exception as error:
            if len(tasks) > 1:  # Halving finds the request that is at fault, and spares the rest.
                self._score(tasks[: len(tasks) // 2])
                self._score(tasks[len(tasks) // 2 :])
                return
            if self._failed_version != model.version:
                _log.warning("Version %d failed on a request in shadow: %s", model.version, error)
            self._failed_version = model.version
            self._skip(tasks[0][2])
        else:
            parts = np.split(
                first_output(scores), np.cumsum([request.rows for _, request, _ in tasks[:-1]], dtype=int)
            )
            for (_, _, served), part in zip(tasks, parts, strict=True):
                self._record(dataclasses.replace(served, shadow_scores=part))
        self._done_bytes += sum(served.size for _, _, served in tasks)

    def _skip(self, served: Answered) -> None:
        self._metrics.shadow_skipped_rows.inc(len(served.rows))
        self._record(served)
