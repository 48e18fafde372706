"""Keeps the server on the ledger's live release, and on the second version beside it."""

import gc
import logging
import threading
import time
from collections.abc import Callable

from clickrank.config.serving import SecondVersionConfig
from clickrank.releases.archive import Archive
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release
from clickrank_app.server.age_metrics import AgeMetrics
from clickrank_app.server.model import Model
from clickrank_app.server.service import Service

Load = Callable[[str, int, Archive | None], Model]
"""Gives a warmed-up model for a SavedModel's folder, a version and its archive, or raises."""

_RETRY_POLLS = 30
"""Loading is costly, so a release that failed is tried again only after this many polls."""
_LISTING_POLLS = 600
"""A poll only looks for the next record. A full listing now and then notices a ledger that was replaced."""

_log = logging.getLogger(__name__)


def wanted_releases(ledger: Ledger, second: SecondVersionConfig) -> list[Release]:
    """The live release, and then the second one, unless there is none or it is the same."""
    live = ledger.require_live()
    version = second.version
    if version == "previous":
        # After a rollback the release before the live one is the one that was withdrawn.
        version = ledger.get(live.origin).previous
    return [live] if version in (None, live.version) else [live, ledger.get(version)]


class Follower:
    def __init__(self, ledger: Ledger, load: Load, service: Service) -> None:
        self._ledger = ledger
        self._load = load
        self._service = service
        self._ages = AgeMetrics(ledger.config, service.metrics.registry)
        self._polls_to_retry: dict[int, int] = {}
        self._last_fault = ""
        self._polls_to_listing = 0
        self._first_releases: dict[int, Release] = {}
        """For each loaded version, the release that first had its model."""

    def start(self) -> None:
        """Loads the first versions. Here, any fault is an error."""
        models = map(self._model, wanted_releases(self._ledger, self._service.limits.second))
        self._service.swap(*models, ignored=self._ledger.known_columns())
        self._show_ages()

    def follow(self, stop: threading.Event) -> None:
        replaced = False
        while not stop.wait(self._service.limits.poll_seconds):
            if replaced:
                gc.collect()  # A loaded SavedModel is full of cycles, and would keep its tables for long.
            replaced = self.poll()
            self._show_ages()

    def poll(self) -> bool:
        """Swaps in the wanted releases if they are new, and says so. No fault stops the old ones."""
        serving = {model.version: model for model in self._service.lineup().models}
        goes_on = f"so version {next(iter(serving))} goes on serving"
        try:
            if self._polls_to_listing and not self._ledger.has_claim_after(next(iter(serving))):
                self._polls_to_listing -= 1
                return False
            self._polls_to_listing = 0
            wanted = wanted_releases(self._ledger, self._service.limits.second)
            columns = self._ledger.known_columns()
        except Exception as error:
            self._report(f"The ledger cannot be read, {goes_on}: {error}")
            return False
        if [release.version for release in wanted] == list(serving):
            self._last_fault, self._polls_to_listing = "", _LISTING_POLLS
            return False
        started = time.monotonic()
        models: list[Model] = []
        for release in wanted:
            if not (model := serving.get(release.version) or self._try(release, goes_on)):
                break
            models.append(model)
        if not models or [model.version for model in models] == list(serving):
            return False
        self._service.swap(*models, ignored=columns)
        versions = " beside ".join(f"version {model.version}" for model in models)
        _log.info("Now serving %s, loaded in %.1f s.", versions, time.monotonic() - started)
        return True

    def _try(self, release: Release, goes_on: str) -> Model | None:
        if self._polls_to_retry.get(release.version):
            self._polls_to_retry[release.version] -= 1
            return None
        try:
            return self._model(release)
        except Exception as error:
            self._polls_to_retry[release.version] = _RETRY_POLLS
            self._service.metrics.load_failures.inc()
            self._report(f"Version {release.version} did not load, {goes_on}: {error}")
            return None

    def _show_ages(self) -> None:
        self._ages.update(self._first_releases.get(self._service.lineup().live.version))

    def _model(self, release: Release) -> Model:
        self._first_releases[release.version] = self._ledger.get(release.origin)
        return self._load(self._ledger.model_dir(release), release.version, self._ledger.archive(release))

    def _report(self, fault: str) -> None:
        if fault != self._last_fault:
            _log.error("%s", fault)
        self._last_fault = fault
