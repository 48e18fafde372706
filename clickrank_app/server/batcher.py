"""Scores concurrent requests together. They gather while the model is busy, so none waits on a timer."""

import asyncio
import logging
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from clickrank.config.serving import ServingConfig
from clickrank_app.server.metrics import Metrics
from clickrank_app.server.refusals import Refusal, Unavailable
from clickrank_app.server.request import Request

_log = logging.getLogger(__name__)

_Waiting = tuple[Request, asyncio.Future[np.ndarray]]


class Batcher:
    """Belongs to one event loop. The model runs in a thread beside it."""

    def __init__(self, limits: ServingConfig, metrics: Metrics) -> None:
        self._limits = limits
        self._metrics = metrics
        self._queue: deque[_Waiting] = deque()
        self._queued_rows = 0
        self._working: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1, "model")
        metrics.queued_rows.set_function(lambda: self._queued_rows)

    def require_room(self) -> None:
        if self._queued_rows >= self._limits.max_queued_rows:
            raise Unavailable(f"The server is busy: {self._queued_rows} rows wait (serving.max_queued_rows).")

    async def score(self, request: Request) -> np.ndarray:
        self.require_room()
        answer: asyncio.Future[np.ndarray] = asyncio.get_running_loop().create_future()
        self._queue.append((request, answer))
        self._queued_rows += len(request.batch)
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._work())
        return await answer

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    async def _work(self) -> None:
        loop = asyncio.get_running_loop()
        while taken := self._take():
            results = await loop.run_in_executor(self._thread, self._run, [request for request, _ in taken])
            for (_, answer), result in zip(taken, results, strict=True):
                if answer.cancelled():
                    continue
                if isinstance(result, Refusal):
                    answer.set_exception(result)
                else:
                    answer.set_result(result)

    def _take(self) -> list[_Waiting]:
        """The oldest request that a client still waits for, and those that can share its call."""
        taken: list[_Waiting] = []
        others: list[_Waiting] = []
        rows = 0
        while self._queue:
            request, answer = self._queue[0]
            if taken and rows + len(request.batch) > self._limits.batch_rows:
                break
            if taken and request.score is not taken[0][0].score:
                others.append(self._queue.popleft())
                continue
            self._queue.popleft()
            self._queued_rows -= len(request.batch)
            if not answer.cancelled():
                taken.append((request, answer))
                rows += len(request.batch)
        self._queue.extendleft(reversed(others))
        return taken

    def _run(self, requests: Sequence[Request]) -> list[np.ndarray | Refusal]:
        try:
            return list(self._score_together(requests))
        except Exception as error:
            if len(requests) > 1:  # Halving finds the request that is at fault, and spares the rest.
                half = len(requests) // 2
                return self._run(requests[:half]) + self._run(requests[half:])
            if isinstance(error, Refusal):
                return [error]
            _log.exception("The model failed on a request.")
            return [
                Refusal(f"The model failed on this request ({type(error).__name__}). See the server's log.")
            ]

    def _score_together(self, requests: Sequence[Request]) -> list[np.ndarray]:
        batches = [request.batch for request in requests]
        batch = (
            batches[0]
            if len(batches) == 1
            else pa.Table.from_batches(batches).combine_chunks().to_batches()[0]
        )
        self._metrics.batch_rows.observe(len(batch))
        scores = requests[0].score(batch)
        if not np.isfinite(scores).all():
            raise Refusal("The model gave no probability for a row of this request.")
        return np.split(scores, np.cumsum([len(part) for part in batches[:-1]], dtype=int))
