"""Several server processes on the same ports. The kernel spreads connections among them."""

import contextlib
import dataclasses
import logging
import multiprocessing
import os
import signal
import socket
import tempfile
from collections.abc import Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import cast

from prometheus_client.multiprocess import mark_process_dead

from clickrank.config import Config
from clickrank.errors import ClickrankError, InputError
from clickrank_app.server.addresses import host_and_port
from clickrank_app.server.metrics import SHARED_FOLDER_VARIABLE
from clickrank_app.server.process import Announce, ServerSetup, log_to_stderr, serve

_log = logging.getLogger(__name__)


def supervise(setup: ServerSetup, announce: Announce) -> None:
    """Runs the workers until SIGTERM or Ctrl-C. One that dies is replaced; one that cannot start ends all."""
    count, addresses = setup.config.serving.workers, setup.addresses
    log_to_stderr()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    workers: dict[Connection, BaseProcess] = {}
    with contextlib.ExitStack() as stack:
        rest = stack.enter_context(_reserve(addresses.host, [addresses.port], "--port"))
        grpc = stack.enter_context(_reserve(addresses.host, addresses.grpc_ports, "--grpc-port"))
        ports = {"port": rest.getsockname()[1], "grpc_ports": (grpc.getsockname()[1],)}
        setup = dataclasses.replace(setup, addresses=dataclasses.replace(addresses, shared=True, **ports))
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="clickrank-"))
        os.environ[SHARED_FOLDER_VARIABLE] = folder
        setup = dataclasses.replace(setup, config=_with_journal(setup.config, folder))
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(max(len(os.sched_getaffinity(0)) // count, 1)))
        stack.callback(_stop, workers)
        with contextlib.suppress(KeyboardInterrupt):
            for _ in range(count):
                _start(setup, workers)
            _watch(setup, workers, announce)


def _with_journal(config: Config, folder: str) -> Config:
    """Workers share files, unless the config names a journal."""
    serving = config.serving
    feedback = serving.feedback.model_copy(update={"journal": serving.feedback.journal or folder})
    return config.model_copy(update={"serving": serving.model_copy(update={"feedback": feedback})})


def _watch(setup: ServerSetup, workers: dict[Connection, BaseProcess], announce: Announce) -> None:
    """A worker sends its addresses once it is ready, or else its error. Its pipe ends when it does."""
    ready: set[Connection] = set()
    announced = False
    while True:
        pipe = cast(Connection, wait(list(workers))[0])
        try:
            message = pipe.recv()
        except EOFError:
            worker = workers.pop(pipe)
            worker.join()
            if pipe not in ready:
                raise ClickrankError(f"A worker ended with {worker.exitcode} while it loaded.") from None
            _log.error("Worker %s ended with %s. Starting another.", worker.pid, worker.exitcode)
            ready.remove(pipe)
            mark_process_dead(worker.pid)
            _start(setup, workers)
            continue
        if isinstance(message, ClickrankError):
            raise message
        ready.add(pipe)
        if not announced and (announced := len(ready) == len(workers)):
            announce(*message)


def _start(setup: ServerSetup, workers: dict[Connection, BaseProcess]) -> None:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    worker = context.Process(target=_work, args=(setup, theirs))
    with theirs:
        worker.start()
    workers[ours] = worker


def _work(setup: ServerSetup, pipe: Connection) -> None:
    try:
        serve(setup, lambda *ready: pipe.send(ready))
    except ClickrankError as error:
        pipe.send(error)


def _stop(workers: dict[Connection, BaseProcess]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    for worker in workers.values():
        worker.terminate()
    for worker in workers.values():
        worker.join()


def _reserve(host: str, ports: Sequence[int], option: str) -> socket.socket:
    """Holds the first free port, without listening on it.

    It is bound before it is shared, so that the workers never join those of another server.
    """
    for port in ports:
        try:
            family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            with contextlib.ExitStack() as stack:
                held = stack.enter_context(socket.socket(family, kind))
                held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                held.bind(address)
                held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
                stack.pop_all()
            return held
        except (OSError, UnicodeError) as error:
            fault = error
    raise InputError(
        f"Cannot listen on {host_and_port(host, port)}: {fault}. Pass another {option} or --host."
    )
