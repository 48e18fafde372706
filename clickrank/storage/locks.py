"""A local work folder's locks. The kernel drops one when its holder dies, so it is never stale.

An object store has no such lock. There, and between a run and a rollback, the ledger alone decides a race.
"""

import contextlib
import fcntl
import os
from collections.abc import Iterator

from clickrank import storage
from clickrank.errors import ClickrankError


class BusyError(ClickrankError):
    """Another run holds the work folder."""


@contextlib.contextmanager
def exclusive(workdir: str) -> Iterator[None]:
    """One run, or one prune, at a time. The second is refused at once."""
    if not storage.can(workdir).lock:
        yield
        return
    with _lock_file(workdir, "run.lock") as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = os.read(descriptor, 20).decode(errors="replace").strip()
            raise BusyError(
                f"Another run is using {workdir} (process {holder or 'unknown'}). "
                "Try again when it has ended."
            ) from None
        with contextlib.suppress(OSError):  # `prune` must get the lock on a full disk.
            os.pwrite(descriptor, f"{os.getpid():<20}".encode(), 0)
        yield


@contextlib.contextmanager
def holding_archives(workdir: str) -> Iterator[None]:
    """Makes a rollback and a prune wait for each other, so that none removes what the other brings back."""
    if not storage.can(workdir).lock:
        yield
        return
    with _lock_file(workdir, "releases.lock") as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def _lock_file(workdir: str, name: str) -> Iterator[int]:
    try:
        os.makedirs(workdir, exist_ok=True)
        descriptor = os.open(os.path.join(workdir, name), os.O_RDWR | os.O_CREAT, 0o666)
    except OSError as error:
        raise ClickrankError(
            f"Cannot write to {workdir}: {error.strerror}. Mend that, or choose another --workdir."
        ) from None
    try:
        yield descriptor
    finally:
        os.close(descriptor)
