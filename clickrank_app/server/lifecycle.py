"""Starts the server's parts in order, and stops them without dropping a request."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from aiohttp import web

from clickrank.errors import InputError
from clickrank_app.server.addresses import Addresses, host_and_port
from clickrank_app.server.connections import Connections
from clickrank_app.server.follower import Follower
from clickrank_app.server.rest import rest_app
from clickrank_app.server.service import Service

_LAST_WRITE_SECONDS = 1


@dataclass(frozen=True)
class Listening:
    rest: str
    """A URL without a path."""
    grpc: str


@contextlib.asynccontextmanager
async def running(
    service: Service, addresses: Addresses, load: Callable[[], None], follower: Follower | None
) -> AsyncIterator[Listening]:
    """Serves for as long as the block runs. `load` gives the service its first versions."""
    runner = web.AppRunner(
        rest_app(service, addresses),
        access_log=None,
        handler_cancellation=True,
        shutdown_timeout=_LAST_WRITE_SECONDS,
        keepalive_timeout=service.limits.idle_seconds + service.limits.read_seconds,
    )
    connections = Connections(service.limits, service.metrics)
    stop_threads = threading.Event()
    listener = grpc_server = None
    await runner.setup()
    sweeping = asyncio.create_task(connections.keep_sweeping())
    try:
        # A lone server listens first: a taken port shows at once, and probes get an answer while it loads.
        # A worker listens last, or it would take connections from those that are ready.
        if not addresses.shared:
            listener = await _listen(runner, connections, service, addresses)
        await asyncio.to_thread(load)
        from clickrank_app.server.rpc import start_grpc  # Its messages import all of TensorFlow.

        listener = listener or await _listen(runner, connections, service, addresses)
        grpc_server, grpc_port = await start_grpc(service, addresses)
        jobs = [service.monitor.keep_updating, service.traffic.keep_syncing, service.catalogue.keep_polling]
        for job in [*jobs, follower.follow] if follower else jobs:
            threading.Thread(target=job, args=[stop_threads]).start()
        rest = host_and_port(addresses.host, listener.sockets[0].getsockname()[1])
        scheme = "https" if service.access.tls else "http"
        yield Listening(f"{scheme}://{rest}", host_and_port(addresses.host, grpc_port))
    finally:
        stop_threads.set()
        stops = [grpc_server.stop(service.limits.stop_seconds)] if grpc_server else []
        await asyncio.gather(_stop_rest(listener, runner, service), *stops)
        sweeping.cancel()
        await asyncio.to_thread(service.close)


async def _listen(
    runner: web.AppRunner, connections: Connections, service: Service, addresses: Addresses
) -> asyncio.Server:
    assert runner.server
    tls = service.access.ssl_context()
    try:
        return await asyncio.get_running_loop().create_server(
            connections.protocols(runner.server),
            addresses.host,
            addresses.port,
            backlog=1024,
            reuse_port=addresses.shared,
            ssl=tls,
            ssl_handshake_timeout=service.limits.read_seconds if tls else None,
            ssl_shutdown_timeout=service.limits.write_seconds if tls else None,
        )
    except (OSError, UnicodeError) as error:
        where = host_and_port(addresses.host, addresses.port)
        raise InputError(f"Cannot listen on {where}: {error}. Pass another --port or --host.") from None


async def _stop_rest(listener: asyncio.Server | None, runner: web.AppRunner, service: Service) -> None:
    service.stopping = True
    if listener:
        listener.close()
    # aiohttp's own shutdown stops reading, which would strand a request whose body is still on its way.
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(service.limits.stop_seconds):
            while service.rest_requests:
                await asyncio.sleep(0.01)
    await runner.cleanup()
