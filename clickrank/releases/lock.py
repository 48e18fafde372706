"""One local run at a time in a work folder."""

import contextlib
import fcntl
import os
from collections.abc import Iterator

from clickrank import storage
from clickrank.errors import ClickrankError


@contextlib.contextmanager
def exclusive(workdir: str) -> Iterator[None]:
    """The kernel drops the lock when its holder dies, so it is never stale.

    An object store has no such lock. There, and against a rollback, the ledger alone decides a race.
    """
    if storage.is_remote(workdir):
        yield
        return
    try:
        os.makedirs(workdir, exist_ok=True)
        descriptor = os.open(os.path.join(workdir, "run.lock"), os.O_RDWR | os.O_CREAT, 0o666)
    except OSError as error:
        raise ClickrankError(
            f"Cannot write to {workdir}: {error.strerror}. Choose another --workdir."
        ) from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = os.read(descriptor, 20).decode(errors="replace").strip()
            raise ClickrankError(
                f"Another run is using {workdir} (process {holder or 'unknown'}). Try again when it has ended."
            ) from None
        with contextlib.suppress(OSError):  # `prune` must get the lock on a full disk.
            os.pwrite(descriptor, f"{os.getpid():<20}".encode(), 0)
        yield
    finally:
        os.close(descriptor)
