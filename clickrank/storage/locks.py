"""A local work folder's locks. The kernel drops one when its holder dies, so it is never stale.

An object store has no such lock. There, and between a run and a rollback, the ledger alone decides a race.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import filelock

from clickrank import storage
from clickrank.errors import ClickrankError


class BusyError(ClickrankError):
    """Another run holds the work folder."""


def exclusive(workdir: str) -> contextlib.AbstractContextManager[None]:
    """One run, or one prune, at a time. The second is refused at once."""
    return _locked(workdir, "run.lock", wait=False)


def holding_archives(workdir: str) -> contextlib.AbstractContextManager[None]:
    """Makes a rollback and a prune wait for each other, so that none removes what the other brings back."""
    return _locked(workdir, "releases.lock", wait=True)


@contextlib.contextmanager
def _locked(workdir: str, name: str, wait: bool) -> Iterator[None]:
    if not storage.can(workdir).lock:
        yield
        return
    path = Path(workdir, name)
    try:
        held = filelock.FileLock(path).acquire(blocking=wait)
    except filelock.Timeout:
        holder = path.read_text(errors="replace")[:20].strip() or "unknown"
        raise BusyError(
            f"Another run is using {workdir} (process {holder}). Try again when it has ended."
        ) from None
    except OSError as error:
        raise ClickrankError(
            f"Cannot write to {workdir}: {error.strerror}. Mend that, or choose another --workdir."
        ) from None
    with held:
        with contextlib.suppress(OSError):  # `prune` must get the lock on a full disk.
            path.write_text(str(os.getpid()))
        yield
