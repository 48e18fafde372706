"""The server as a process: what it loads, what it logs, and the signals that end it."""

import asyncio
import functools
import logging
import signal
import sys
from collections.abc import Callable

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import InputError
from clickrank.releases.ledger import Ledger
from clickrank_app.server.addresses import Addresses
from clickrank_app.server.follower import Follower, Load
from clickrank_app.server.lifecycle import Listening, running
from clickrank_app.server.model import Model
from clickrank_app.server.service import Service
from clickrank_app.terminal.quiet import loading_frameworks

Announce = Callable[[Listening, int], None]
"""Is told where the server listens, and with which version, once it is ready."""

_log = logging.getLogger("clickrank_app.server")


def serve_ledger(config: Config, addresses: Addresses, announce: Announce) -> None:
    """Serves whichever release is live, until SIGTERM or Ctrl-C."""
    ledger = Ledger(config)
    live = ledger.require_live()
    service = Service(config.name, config.serving)
    first = functools.partial(_load, ledger.model_dir(live), live.version)
    asyncio.run(_serve(service, addresses, first, Follower(ledger, _load, service), announce))


def serve_export(
    config: Config, model_dir: str, version: int | None, addresses: Addresses, announce: Announce
) -> None:
    """Serves one export. Without `version`, a numbered folder gives its number, and any other gives 1."""
    model_dir = storage.absolute(model_dir)
    if not storage.is_file(storage.join(model_dir, "saved_model.pb")):
        raise InputError(
            f"{model_dir} holds no saved_model.pb. Name a model_dir of `clickrank releases --json`."
        )
    folder = model_dir.rpartition("/")[2]
    version = version or (int(folder) if folder.isdecimal() and len(folder) < 19 else 0) or 1
    first = functools.partial(_load, model_dir, version)
    asyncio.run(_serve(Service(config.name, config.serving), addresses, first, None, announce))


def _load(model_dir: str, version: int) -> Model:
    return _loader()(model_dir, version)


@functools.cache
def _loader() -> Load:
    """Imports TensorFlow, which waits until the port is ours."""
    with loading_frameworks():
        from clickrank_app.server.export import load_export
    return load_export


async def _serve(
    service: Service,
    addresses: Addresses,
    first_model: Callable[[], Model],
    follower: Follower | None,
    announce: Announce,
) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    _log.addHandler(handler)
    _log.setLevel(logging.INFO)
    _log.propagate = False
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    _log.info("Loading the model.")
    async with running(service, addresses, first_model, follower) as listening:
        announce(listening, service.model().version)
        await stop.wait()
        _log.info("Stopping, once the requests in progress are answered.")
