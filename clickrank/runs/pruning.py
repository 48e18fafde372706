"""Frees what no later run, rollback or reader needs. Every run that reaches a verdict does this."""

import contextlib
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import ClickrankError
from clickrank.logs.periods.names import start_of
from clickrank.releases.archive import Archive
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release
from clickrank.runs import health, lifecycle
from clickrank.runs.plan import recent_releases
from clickrank.runs.summary import RunSummary
from clickrank.storage.locks import holding_archives
from clickrank.storage.workdir import Workdir

_SECTIONS = ("days", "counts", "transforms", "models", "scores")
_BUSY_SECONDS = 24 * 3600
_FEWEST_DETAILED_RUNS, _CATCH_UP_RUNS = 10, 5
_RUN_DETAILS = ("steps", "report.html", "run.log")
"""What goes from an old run's folder. Its summary stays, and `clickrank report` makes the report again."""


@dataclass
class Pruned:
    paths: list[str]
    size: int


def kept_releases(config: Config, ledger: Ledger) -> list[Release]:
    """The live release and the `release.keep` before it, and the first of each of as many days before.

    With short periods the count alone would leave no release from before yesterday's bad period.
    """
    if not (releases := recent_releases(config, ledger)):
        return []
    keep, second = config.release.keep, config.serving.second.version
    firsts = {start_of(r.eval_day) // 24: r for r in reversed(releases) if r.eval_day}
    kept = releases[-keep - 1 :] + [firsts[day] for day in sorted(firsts)[-keep - 1 :]]
    for version in (
        ledger.get(releases[-1].origin).previous,
        second,
    ):  # For a plain rollback, and the server.
        with contextlib.suppress(ClickrankError):
            kept += [ledger.get(version)] if isinstance(version, int) else []
    return kept


def after_run(config: Config, ledger: Ledger) -> None:
    """`prune`, for the holder of the run's lock. TFX's artifacts stay, since added components may follow."""
    with holding_archives(config.workdir):
        _remove(_unneeded(config, ledger, _CATCH_UP_RUNS), ledger)


def prune(config: Config, ledger: Ledger, *, dry_run: bool = False) -> Pruned:
    """The caller holds the work folder's locks. The ledger and each run's summary stay."""
    paths = _unneeded(config, ledger, None)
    size = sum(sum(storage.walk(path).values()) for path in paths)  # TFX's artifacts are links.
    paths += [] if _is_busy(ledger.workdir, _last_runs(ledger)) else ledger.workdir.tfx_artifacts()
    if not dry_run:
        _remove(paths, ledger)
    return Pruned(paths, size)


def _unneeded(config: Config, ledger: Ledger, most_runs: int | None) -> list[str]:
    workdir, last_runs = ledger.workdir, _last_runs(ledger)
    # An interrupted release is spared, not finished: that takes space, and the disk may be full.
    kept = kept_releases(config, ledger) + ledger.unfinished()
    newest = max((release.version for release in kept), default=0)
    unkept = {version for version in ledger.serving.versions() if version < newest} - {
        r.version for r in kept
    }
    paths = [ledger.serving.path(version) for version in sorted(unkept)]
    if not _is_busy(workdir, last_runs):
        ours = {
            *storage.children(workdir.runs),
            *(release.archive for release in recent_releases(config, ledger)),
        }
        for name in sorted(set(storage.children(workdir.archives)) - {release.archive for release in kept}):
            archive = Archive(storage.join(workdir.archives, name))
            paths += [archive.folder] if name in ours or archive.has_model() else []
        paths += [*_stale_entries(ledger, last_runs), *ledger.serving.drafts()]
        paths += _details_of_old_runs(config, workdir, most_runs)
    return [*paths, *_abandoned(storage.join(workdir.root, "scoring")), *_abandoned(workdir.scratch)]


def _remove(paths: list[str], ledger: Ledger) -> None:
    for path in paths:
        folder, _, name = path.rpartition("/")
        if folder == ledger.serving.root and name.isdecimal():
            ledger.serving.withdraw(int(name))
        storage.remove(path)


def _last_runs(ledger: Ledger) -> list[RunSummary]:
    return [
        lifecycle.open_summary(ledger.workdir, run.run_id) for run in health.last_runs(ledger, _CATCH_UP_RUNS)
    ]


def _is_busy(workdir: Workdir, last_runs: list[RunSummary]) -> bool:
    """A bucket has no lock, so there a run that has not ended is taken to be at work."""
    return not storage.can(workdir.root).lock and any(
        run.status == "running" and time.time() - run.started.timestamp() < _BUSY_SECONDS for run in last_runs
    )


def _stale_entries(ledger: Ledger, last_runs: list[RunSummary]) -> Iterator[str]:
    """Whatever neither the last run that got to its data nor the run of the live model has used."""
    recent = [run for run in last_runs if run.store_keys and run.status != "unchanged"][-1:]
    recent += [run for run in last_runs[-1:] if run.status == "unchanged"]
    with contextlib.suppress(OSError, ClickrankError):
        recent.append(RunSummary.load(ledger.workdir.summary(ledger.require_live().run_id)))
    used = {key for run in recent for key in run.store_keys}
    for folder in (storage.join(ledger.workdir.store, section) for section in _SECTIONS):
        for name in storage.children(folder):
            if name.split(".")[0] not in used and re.match(r"[0-9a-f]{24}\b", name):
                yield storage.join(folder, name)


def _details_of_old_runs(config: Config, workdir: Workdir, most: int | None) -> Iterator[str]:
    """Those of the runs that are more than a window's length back, or of the `most` newest of them."""
    detailed = max(_FEWEST_DETAILED_RUNS, config.window.train_days * 24 // config.window.hours)
    names = storage.children(workdir.runs)
    for is_local in (True, False):  # Local ids sort by time. Those of cloud jobs do among themselves.
        for name in [n for n in names if n[:1].isdigit() == is_local][:-detailed][-(most or 0) :]:
            if "summary.json" in (files := storage.children(workdir.run(name))):
                yield from (storage.join(workdir.run(name), file) for file in _RUN_DETAILS if file in files)


def _abandoned(scratch: str) -> Iterator[str]:
    """The folders that killed jobs have left. `score` takes no lock, so only their age tells."""
    for name in filter(re.compile(r"[0-9a-f]{24}|[0-9a-f]{32}").fullmatch, storage.children(scratch)):
        folder = storage.join(scratch, name)
        with contextlib.suppress(FileNotFoundError):  # A job at work renames and removes its parts.
            times = [storage.stat(storage.join(folder, part)).modified for part in storage.walk(folder)]
            if times and time.time() - max(times) > _BUSY_SECONDS:
                yield folder
