"""Keeps an endpoint's traffic on the live release, though a slow deployment may end after it has lost.

Nothing can stop another run's deployment. So each one leaves a note, an empty file named after its version,
which is dropped only once that version is seen to be live, or the live one has been deployed again.
"""

import logging
import uuid
from collections.abc import Callable

from clickrank import storage
from clickrank.releases.record import Release

_log = logging.getLogger(__name__)


def note(folder: str, version: int) -> None:
    """Records in `folder` that the traffic may have moved to `version`."""
    storage.write_bytes(storage.join(folder, f"{version}-{uuid.uuid4().hex}"), b"")


def correct(folder: str, settled: Callable[[], Release | None], deploy: Callable[[Release], None]) -> None:
    """Deploys the live release again if a note names another. If that fails, the notes stay for next time.

    `settled` gives the live release, or None while a claim is open: whoever closes that claim corrects.
    """
    while (notes := [n for n in storage.children(folder) if n[0].isdecimal()]) and (live := settled()):
        if any(not name.startswith(f"{live.version}-") for name in notes):
            try:
                # As a rollback, which takes all the traffic. A canary would leave the rest with the loser.
                deploy(live.model_copy(update={"restores": live.origin}))
            except Exception as error:
                _log.warning(
                    "Version %d may not have the traffic. Run `clickrank promote`. %s", live.version, error
                )
                return
            note(folder, live.version)
        for name in notes:
            storage.remove(storage.join(folder, name))
