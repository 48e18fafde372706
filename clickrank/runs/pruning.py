"""Frees what no later run, rollback or reader needs."""

import contextlib
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass

from clickrank import storage
from clickrank.config import Config
from clickrank.releases.archive import Archive
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release
from clickrank.runs import lifecycle
from clickrank.runs.summary import RunSummary
from clickrank.storage.workdir import Workdir

_SECTIONS = ("days", "counts", "transforms", "models")
_BUSY_SECONDS = 24 * 3600


@dataclass
class Pruned:
    paths: list[str]
    size: int


def kept_releases(releases: list[Release], keep: int) -> list[Release]:
    """The live release, the `keep` before it, and the one that a plain rollback would return to."""
    if not releases:
        return []
    by_version = {release.version: release for release in releases}
    fallback = by_version.get(by_version[releases[-1].origin].previous or 0)
    return releases[-keep - 1 :] + ([fallback] if fallback else [])


def prune(config: Config, ledger: Ledger, *, dry_run: bool = False) -> Pruned:
    """The caller holds the work folder's locks. The ledger and each run's summary and report stay."""
    workdir = ledger.workdir
    summaries = lifecycle.summaries(workdir)
    # An interrupted release is spared, not finished: that takes space, and the disk may be full.
    unfinished = ledger.unfinished()
    releases = ledger.releases()
    kept = kept_releases(releases, config.release.keep) + unfinished
    versions = {release.version for release in releases} - {release.version for release in kept}
    served = [version for version in ledger.serving.versions() if version in versions]
    paths = [ledger.serving.path(version) for version in served]
    # A bucket has no lock, so there a run that has not ended is taken to be at work.
    busy = not storage.can(workdir.root).lock and any(
        run.status == "running" and time.time() - run.started.timestamp() < _BUSY_SECONDS for run in summaries
    )
    if not busy:
        ours = {release.archive for release in releases} | {run.run_id for run in summaries}
        for name in sorted(set(storage.children(workdir.archives)) - {release.archive for release in kept}):
            archive = Archive(storage.join(workdir.archives, name))
            paths += [archive.folder] if name in ours or archive.has_model() else []
        paths += [*_stale_entries(workdir, summaries), *ledger.serving.drafts()]
    paths += [*_abandoned(storage.join(workdir.root, "scoring")), *_abandoned(workdir.scratch)]
    size = sum(sum(storage.walk(path).values()) for path in paths)  # TFX's artifacts are links.
    paths += [] if busy else workdir.tfx_artifacts()
    if not dry_run:
        for version in served:
            ledger.serving.withdraw(version)
        for path in paths:
            storage.remove(path)
    return Pruned(paths, size)


def _stale_entries(workdir: Workdir, summaries: list[RunSummary]) -> Iterator[str]:
    """Whatever the newest runs did not use: the last one that got to its data, and the last that released."""
    recent = [run for run in summaries if run.store_keys][-1:]
    recent += [run for run in summaries if run.status == "released" and run.store_keys][-1:]
    used = {key for run in recent for key in run.store_keys}
    known = {key for run in summaries for key in run.store_keys}
    for folder in (storage.join(workdir.store, section) for section in _SECTIONS):
        for name in storage.children(folder):
            key = name.split(".")[0]
            if key not in used and (key in known or re.match(r"[0-9a-f]{24}\b", key)):
                yield storage.join(folder, name)


def _abandoned(scratch: str) -> Iterator[str]:
    """The folders that killed jobs have left. `score` takes no lock, so only their age tells."""
    for name in filter(re.compile(r"[0-9a-f]{32}").fullmatch, storage.children(scratch)):
        folder = storage.join(scratch, name)
        with contextlib.suppress(FileNotFoundError):  # A job at work renames and removes its parts.
            times = [storage.stat(storage.join(folder, part)).modified for part in storage.walk(folder)]
            if times and time.time() - max(times) > _BUSY_SECONDS:
                yield folder
