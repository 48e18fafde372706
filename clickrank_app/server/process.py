"""The server as one process: what it loads, what it logs, and the signals that end it."""

import asyncio
import functools
import logging
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass

from clickrank import storage
from clickrank.config import Config
from clickrank.config.secrets import from_secret_manager
from clickrank.errors import ConfigError, InputError
from clickrank.logs import request_log
from clickrank.releases.archive import Archive
from clickrank.releases.ledger import Ledger
from clickrank_app.server.access import Access
from clickrank_app.server.addresses import Addresses
from clickrank_app.server.feedback.journal import PASSWORD_VARIABLE
from clickrank_app.server.follower import Follower, Load, wanted_releases
from clickrank_app.server.lifecycle import Listening, running
from clickrank_app.server.model import Model
from clickrank_app.server.service import Service
from clickrank_app.terminal.quiet import framework_noise_to, loading_frameworks

Announce = Callable[[Listening, int], None]
"""Is told where the server listens, and with which version, once it is ready."""

_log = logging.getLogger("clickrank_app.server")


@dataclass(frozen=True)
class ServerSetup:
    config: Config
    addresses: Addresses
    access: Access
    export: tuple[str, int] | None
    """The folder and version of the one export to serve. Without it, the ledger says what to serve."""
    verbose: bool = False


def find_export(model_dir: str, version: int | None) -> tuple[str, int]:
    """The export's folder and version. Without `version`, a numbered folder gives its number, any other 1."""
    model_dir = storage.absolute(model_dir)
    if not storage.is_file(storage.join(model_dir, "saved_model.pb")):
        raise InputError(
            f"{model_dir} holds no saved_model.pb. Name a model_dir of `clickrank releases --json`."
        )
    folder = model_dir.rpartition("/")[2]
    return model_dir, version or (int(folder) if folder.isdecimal() and len(folder) < 19 else 0) or 1


def prepare(setup: ServerSetup) -> list[str]:
    """Does what is done once for all workers, before any model loads. Returns warnings."""
    config, warnings = setup.config, []
    if not setup.export:
        wanted_releases(Ledger(config), config.serving.second)
    elif config.serving.second.version:
        raise InputError("A second version comes from the ledger. Pass --workdir instead of --model-dir.")
    if secret := config.serving.feedback.password_secret:
        try:
            password = from_secret_manager(secret, config)
        except OSError as error:
            raise ConfigError(f"serving.feedback.password_secret: {error}.") from None
        os.environ[PASSWORD_VARIABLE] = password.strip()  # The workers inherit it.
    if folder := config.serving.request_log.path:
        if config.data.path and storage.contains(config.data.path, folder):
            raise InputError(
                f"The request log {folder} is inside data.path, but has no labels. Name another."
            )
        try:
            if not setup.export:
                request_log.note_settings(config)
        except OSError as error:
            warnings.append(f"`status` and `join` need serving.request_log.path in their config: {error}.")
    return [*warnings, *filter(None, [setup.access.warning(setup.addresses.host)])]


def serve(setup: ServerSetup, announce: Announce) -> None:
    """Serves in this process until SIGTERM or Ctrl-C."""
    config = setup.config
    with framework_noise_to(None, setup.verbose):
        log_to_stderr()
        service = Service(config, setup.access, has_ledger=not setup.export)
        if export := setup.export:
            asyncio.run(
                _serve(service, setup.addresses, lambda: service.swap(_load(*export, None)), None, announce)
            )
        else:
            follower = Follower(Ledger(config), _load, service)
            asyncio.run(_serve(service, setup.addresses, follower.start, follower, announce))


def log_to_stderr() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    _log.addHandler(handler)
    _log.setLevel(logging.INFO)
    _log.propagate = False


def _load(model_dir: str, version: int, archive: Archive | None) -> Model:
    return _loader()(model_dir, version, archive)


@functools.cache
def _loader() -> Load:
    """Imports TensorFlow, which waits until the port is ours."""
    with loading_frameworks():
        from clickrank_app.server.export import load_export
    return load_export


async def _serve(
    service: Service,
    addresses: Addresses,
    load: Callable[[], None],
    follower: Follower | None,
    announce: Announce,
) -> None:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.set)
    if supervisor := multiprocessing.parent_process():  # A worker must not outlive one that was killed.

        def orphaned() -> None:
            loop.remove_reader(supervisor.sentinel)
            stop.set()

        loop.add_reader(supervisor.sentinel, orphaned)
    _log.info("Loading the model.")
    async with running(service, addresses, load, follower) as listening:
        announce(listening, service.lineup().live.version)
        await stop.wait()
        _log.info("Stopping, once the requests in progress are answered.")
