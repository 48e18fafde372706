"""Starts the server's parts in order, and stops them without dropping a request."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from aiohttp import web

from clickrank.errors import InputError
from clickrank_app.server.addresses import Addresses, host_and_port
from clickrank_app.server.follower import Follower
from clickrank_app.server.model import Model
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
    service: Service, addresses: Addresses, first_model: Callable[[], Model], follower: Follower | None
) -> AsyncIterator[Listening]:
    """Serves for as long as the block runs."""
    runner = web.AppRunner(
        rest_app(service, addresses),
        access_log=None,
        handler_cancellation=True,
        shutdown_timeout=_LAST_WRITE_SECONDS,
    )
    stop_following = threading.Event()
    grpc_server = None
    await runner.setup()
    try:
        # REST comes first: a taken port shows at once, and probes get an answer while the model loads.
        port = await _listen(runner, addresses)
        service.swap(await asyncio.to_thread(first_model))
        from clickrank_app.server.rpc import start_grpc  # Its messages import all of TensorFlow.

        grpc_server, grpc_port = await start_grpc(service, addresses)
        if follower:
            threading.Thread(target=follower.follow, args=[stop_following], name="ledger").start()
        yield Listening(
            f"http://{host_and_port(addresses.host, port)}", host_and_port(addresses.host, grpc_port)
        )
    finally:
        stop_following.set()
        stops = [grpc_server.stop(service.limits.stop_seconds)] if grpc_server else []
        await asyncio.gather(_stop_rest(runner, service), *stops)
        service.batcher.close()


async def _listen(runner: web.AppRunner, addresses: Addresses) -> int:
    try:
        await web.TCPSite(runner, addresses.host, addresses.port, backlog=1024).start()
    except (OSError, UnicodeError) as error:
        where = host_and_port(addresses.host, addresses.port)
        raise InputError(f"Cannot listen on {where}: {error}. Pass another --port or --host.") from None
    return runner.addresses[0][1]


async def _stop_rest(runner: web.AppRunner, service: Service) -> None:
    service.stopping = True
    for site in runner.sites:
        await site.stop()
    # aiohttp's own shutdown stops reading, which would strand a request whose body is still on its way.
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(service.limits.stop_seconds):
            while service.rest_requests:
                await asyncio.sleep(0.01)
    await runner.cleanup()
