"""The connection to a Dask cluster, with an error for each way in which one can be unfit."""

import contextlib
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from typing import Any

import distributed

from clickrank.errors import ClickrankError
from components.work_lists import build, other_build

WORKER_PATIENCE = 120
"""Seconds for which a cluster may have no worker."""
_POLL_SECONDS = 5


@contextlib.contextmanager
def connect(address: str) -> Iterator[distributed.Client]:
    """A client of a cluster that has workers, all with this build. Closing it ends its work."""
    try:
        client = distributed.Client(address, name="clickrank", set_as_default=False)
    except OSError:
        raise ClickrankError(
            f"beam.dask: no Dask scheduler answers at {address}. Start it, or mend the address."
        ) from None
    with client, client.as_current():
        try:
            client.wait_for_workers(1, WORKER_PATIENCE)
        except TimeoutError:
            raise _no_workers(address) from None
        _require_same_build(client)
        yield client


def compute(client: distributed.Client, collections: list[Any]) -> None:
    """Returns when all are computed. Dask repeats the work of a lost worker; a task's own error is raised."""
    address, staffed = client.scheduler.address, time.monotonic()
    futures = client.compute(collections, optimize_graph=False)
    try:
        while futures:
            try:
                done, waiting = distributed.wait(futures, _POLL_SECONDS, "FIRST_COMPLETED")
            except TimeoutError:
                staffed = time.monotonic() if client.nthreads() else staffed
                if time.monotonic() - staffed > WORKER_PATIENCE:
                    raise _no_workers(address) from None
            else:
                client.gather(list(done))
                futures = list(waiting)
    except distributed.KilledWorker as error:
        raise ClickrankError(
            f"beam.dask: {error.allowed_failures + 1} workers died on one task, the last at "
            f"{error.last_worker.address}. See its log. It may need more memory, or fewer threads."
        ) from None
    except (CancelledError, OSError) as error:
        if client.status == "running" and not isinstance(error, CancelledError):
            raise
        raise ClickrankError(
            f"beam.dask: the scheduler at {address} was lost. Start it, and run the same command again."
        ) from None


def _no_workers(address: str) -> ClickrankError:
    return ClickrankError(
        f"beam.dask: {address} has had no worker for {WORKER_PATIENCE} s. Start one: dask worker {address}"
    )


def _require_same_build(client: distributed.Client) -> None:
    """A worker that joins later is checked by its first bundle."""

    def own_build() -> str:  # A nested function is sent by value, so it runs where clickrank is missing too.
        try:
            from components.work_lists import build
        except ImportError as error:
            return f"missing, incomplete or too old ({error})"
        return build()

    # A worker that dies meanwhile gives no answer, and gets no work.
    found = {f"The Dask worker {at}": own for at, own in client.run(own_build, on_error="ignore").items()}
    for who, own in {**found, "The Dask scheduler": client.run_on_scheduler(own_build)}.items():
        if own != build():
            raise other_build(who, own, build())
