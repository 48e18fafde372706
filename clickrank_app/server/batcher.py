"""Scores concurrent requests together. They gather while the model is busy, so none waits on a timer."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from clickrank.config.serving import ServingConfig
from clickrank_app.server.metrics import Metrics
from clickrank_app.server.model import Score
from clickrank_app.server.refusals import Refusal, TimedOut, Unavailable
from clickrank_app.server.rows import Rows, concatenate

_log = logging.getLogger(__name__)
_BATCH_BYTES = 64 << 20
_QUIET_CALLS, _QUICK_ROWS, _QUICK_SECONDS = 8, 1000, 0.02


class _Waiting(NamedTuple):
    score: Score
    rows: Rows
    answer: asyncio.Future[np.ndarray]


class Batcher:
    """Belongs to one event loop. The model runs in a thread beside it, so that parsing goes on meanwhile.

    While requests come one at a time and are quickly scored, there is nothing to parse meanwhile. The loop
    then calls the model itself, which saves a lone client two changes of thread.
    """

    def __init__(self, limits: ServingConfig, metrics: Metrics) -> None:
        self._limits = limits
        self._metrics = metrics
        self._queue: deque[_Waiting] = deque()
        self._queued_rows = self._quiet_calls = 0
        self._working: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1, "model")

    def require_room(self) -> None:
        if self._queued_rows >= self._limits.max_queued_rows:
            raise Unavailable(f"The server is busy: {self._queued_rows} rows wait (serving.max_queued_rows).")

    async def score(self, score: Score, rows: Rows) -> np.ndarray:
        """`score(rows)`, perhaps as part of a larger call."""
        self.require_room()
        answer: asyncio.Future[np.ndarray] = asyncio.get_running_loop().create_future()
        self._queue.append(_Waiting(score, rows, answer))
        self._count_queued(len(rows))
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._work())
        try:
            async with asyncio.timeout(seconds := self._limits.answer_seconds):
                return await answer
        except TimeoutError:
            raise TimedOut(f"The model did not answer in {seconds:g} s (serving.answer_seconds).") from None

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    def _count_queued(self, rows: int) -> None:
        self._queued_rows += rows
        self._metrics.queued_rows.set(self._queued_rows)

    async def _work(self) -> None:
        loop = asyncio.get_running_loop()
        while taken := self._take():
            parts = [waiting.rows for waiting in taken]
            started = time.perf_counter()
            if self._quiet_calls >= _QUIET_CALLS and len(parts) == 1 and len(parts[0]) <= _QUICK_ROWS:
                results = self._run(taken[0].score, parts)
            else:
                results = await loop.run_in_executor(self._thread, self._run, taken[0].score, parts)
            quiet = len(parts) == 1 and not self._queue and time.perf_counter() - started < _QUICK_SECONDS
            self._quiet_calls = self._quiet_calls + 1 if quiet else 0
            for waiting, result in zip(taken, results, strict=True):
                if waiting.answer.cancelled():
                    continue
                if isinstance(result, Refusal):
                    waiting.answer.set_exception(result)
                else:
                    waiting.answer.set_result(result)

    def _take(self) -> list[_Waiting]:
        """The oldest request that a client still waits for, and those that can share its call."""
        taken: list[_Waiting] = []
        others: list[_Waiting] = []
        rows = size = 0
        while self._queue:
            waiting = self._queue[0]
            if taken and (rows + len(waiting.rows) > self._limits.batch_rows or size > _BATCH_BYTES):
                break
            self._queue.popleft()
            if taken and waiting.score is not taken[0].score:
                others.append(waiting)
                continue
            self._count_queued(-len(waiting.rows))
            if not waiting.answer.cancelled():
                taken.append(waiting)
                rows, size = rows + len(waiting.rows), size + waiting.rows.size
        self._queue.extendleft(reversed(others))
        return taken

    def _run(self, score: Score, parts: Sequence[Rows]) -> list[np.ndarray | Refusal]:
        try:
            return list(self._score_together(score, parts))
        except Exception as error:
            if len(parts) > 1:  # Halving finds the request that is at fault, and spares the rest.
                half = len(parts) // 2
                return self._run(score, parts[:half]) + self._run(score, parts[half:])
            if isinstance(error, Refusal):
                return [error]
            _log.exception("The model failed on a request.")
            return [
                Refusal(f"The model failed on this request ({type(error).__name__}). See the server's log.")
            ]

    def _score_together(self, score: Score, parts: Sequence[Rows]) -> list[np.ndarray]:
        rows = concatenate(parts)
        self._metrics.batch_rows.observe(len(rows))
        scores = score(rows)
        if not np.isfinite(scores).all():
            raise Refusal("The model gave no probability for a row of this request.")
        return np.split(scores, np.cumsum(list(map(len, parts[:-1])))) if len(parts) > 1 else [scores]
