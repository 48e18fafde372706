"""A time limit for every stage of a REST connection. aiohttp has none for headers or an unread answer."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import Any, cast

from clickrank.config.serving import ServingConfig
from clickrank_app.server.metrics import Metrics


class Connections:
    """The open connections. One sweep closes the overdue ones, which costs a request less than timers do."""

    def __init__(self, limits: ServingConfig, metrics: Metrics) -> None:
        self.limits = limits
        self.open: set[Connection] = set()
        self._metrics = metrics

    def protocols(self, inner: Callable[[], asyncio.Protocol]) -> Callable[[], "Connection"]:
        """A factory for the event loop, which puts the limits around those of aiohttp's factory."""
        return lambda: Connection(inner(), self)

    async def keep_sweeping(self) -> None:
        limits = self.limits
        while True:
            await asyncio.sleep(min(4, limits.read_seconds, limits.write_seconds, limits.idle_seconds) / 4)
            now = time.monotonic()
            for connection in list(self.open):
                if stage := connection.overdue(now):
                    self.close(connection, stage)

    def close(self, connection: "Connection", stage: str) -> None:
        self._metrics.closed_connections.labels(stage).inc()
        self.open.discard(connection)
        connection.transport.abort()


class Connection(asyncio.Protocol):
    """Passes everything on to aiohttp's protocol, and notes which stage the connection is in."""

    transport: asyncio.Transport

    def __init__(self, inner: asyncio.Protocol, connections: Connections) -> None:
        self._inner, self._connections, self._limits = inner, connections, connections.limits
        self._stage, self._deadline = "headers", math.inf
        self._write_deadline = math.inf

    def overdue(self, now: float) -> str | None:
        """The stage that has lasted too long, if one has."""
        if now > self._write_deadline:
            return "answer"
        return self._stage if now > self._deadline else None

    def request_began(self) -> None:
        """The handler has limits of its own, for the body and for the model."""
        self._enter("handler", math.inf)

    def request_ended(self) -> None:
        self._enter("idle", self._limits.idle_seconds)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.transport.set_write_buffer_limits(1, 0)  # Any byte that the client leaves unread pauses writing.
        self._enter("headers", self._limits.read_seconds)
        self._inner.connection_made(transport)
        self._connections.open.add(self)
        if len(self._connections.open) > self._limits.max_connections:
            self._connections.close(self, "too_many")

    def data_received(self, data: bytes) -> None:
        if self._stage == "idle":
            self._enter("headers", self._limits.read_seconds)
        self._inner.data_received(data)

    def eof_received(self) -> Any:
        return self._inner.eof_received()

    def pause_writing(self) -> None:
        self._write_deadline = time.monotonic() + self._limits.write_seconds
        self._inner.pause_writing()

    def resume_writing(self) -> None:
        self._write_deadline = math.inf
        self._inner.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self._connections.open.discard(self)
        self._inner.connection_lost(exc)

    def _enter(self, stage: str, seconds: float) -> None:
        self._stage, self._deadline = stage, time.monotonic() + seconds
