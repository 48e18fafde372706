"""Keeps the server on the ledger's live release."""

import gc
import logging
import threading
import time
from collections.abc import Callable

from clickrank.releases.ledger import Ledger
from clickrank_app.server.model import Model
from clickrank_app.server.service import Service

Load = Callable[[str, int], Model]
"""Gives a warmed-up model for a SavedModel's folder and a version, or raises."""

_RETRY_POLLS = 30
"""Loading is costly, so a release that failed is tried again only after this many polls."""

_log = logging.getLogger(__name__)


class Follower:
    def __init__(self, ledger: Ledger, load: Load, service: Service) -> None:
        self._ledger = ledger
        self._load = load
        self._service = service
        self._failed_version: int | None = None
        self._polls_to_retry = 0
        self._last_fault = ""

    def follow(self, stop: threading.Event) -> None:
        replaced = False
        while not stop.wait(self._service.limits.poll_seconds):
            if replaced:
                gc.collect()  # A loaded SavedModel is full of cycles, and would keep its tables for long.
            replaced = self.poll()

    def poll(self) -> bool:
        """Swaps the live release in if it is new, and says whether it was. No fault stops the old one."""
        serving = self._service.model().version
        try:
            live = self._ledger.require_live()
        except Exception as error:
            self._report(f"The ledger cannot be read, so version {serving} goes on serving: {error}")
            return False
        if live.version == serving:
            self._last_fault = ""
            return False
        if live.version == self._failed_version and self._polls_to_retry:
            self._polls_to_retry -= 1
            return False
        started = time.monotonic()
        try:
            self._service.swap(self._load(self._ledger.model_dir(live), live.version))
        except Exception as error:
            self._failed_version, self._polls_to_retry = live.version, _RETRY_POLLS
            self._service.metrics.load_failures.inc()
            self._report(
                f"Version {live.version} did not load, so version {serving} goes on serving: {error}"
            )
            return False
        _log.info("Now serving version %d, loaded in %.1f s.", live.version, time.monotonic() - started)
        return True

    def _report(self, fault: str) -> None:
        if fault != self._last_fault:
            _log.error("%s", fault)
        self._last_fault = fault
