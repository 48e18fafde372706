"""What a run will do, decided once, by its only look at the logs and the ledger."""

from typing import Literal

from pydantic import BaseModel

from clickrank import storage
from clickrank.config import Config
from clickrank.config.continuity import conflicts_with
from clickrank.errors import ConfigError
from clickrank.logs.periods.fingerprint import LogFile, identify
from clickrank.logs.periods.parsed_log import ParsedLog
from clickrank.logs.periods.window import choose_window, day_number
from clickrank.releases.archive import Archive
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release, TrainedOn
from clickrank.runs import keys
from clickrank.storage import store
from clickrank.storage.documents import Document
from clickrank.storage.workdir import Workdir

Role = Literal["train", "seen", "eval"]


class PeriodFiles(BaseModel, frozen=True):
    """The files of one day, or of a log without days."""

    day: str | None
    files: list[LogFile]
    fingerprint: str
    key: str
    """Of its parsed rows in the store."""
    role: Role


class RunPlan(Document, frozen=True):
    """The periods and their roles, the baseline, and the keys in the store."""

    run_id: str
    config: Config
    periods: list[PeriodFiles] = []
    """Oldest first."""
    fingerprints: dict[str, str] = {}
    baseline: Release | None = None
    """The live release, which the candidate must match."""
    unchanged: bool = False
    """Whether the baseline was made from the same data, config and code."""
    warm_start: bool = False
    rolled_back: list[Release] = []
    """Releases that someone has rolled back, and whose model this run could make again."""
    notes: list[str] = []

    @property
    def workdir(self) -> Workdir:
        return Workdir(self.config.workdir)

    @property
    def has_days(self) -> bool:
        return self.periods[0].day is not None

    def parsed(self, key: str) -> ParsedLog:
        return ParsedLog(storage.join(self.workdir.store, "days", key))

    def repeats_rollback(self, metrics: dict[str, float | None]) -> int | None:
        """The rolled-back version that a candidate with these figures is a copy of, if any.

        Equal figures show a copy that was made with other settings, which then made no difference.
        """
        recipe = self.fingerprints["recipe"]
        return next((r.version for r in self.rolled_back if r.recipe == recipe or r.metrics == metrics), None)


def overlaps(trained: list[TrainedOn], period: PeriodFiles, start: int = 0) -> bool:
    """Whether training reached the period's rows from `start` on, or a day that is not before it."""
    day = day_number(period.day or "")
    return any(
        (item.fingerprint == period.fingerprint and item.rows > start)
        or (day is not None and item.day is not None and (day_number(item.day) or 0) >= day)
        for item in trained
    )


def make_plan(config: Config, run_id: str, ledger: Ledger) -> RunPlan:
    """Reads the logs' names and the ledger, and writes nothing."""
    if not config.data.path:
        raise ConfigError("data.path: no logs are named. Pass --data PATH.")
    window = choose_window(config.data.path, config.window, apart_from=ledger.serving.root)
    groups: list[tuple[str | None, list[str]]] = list(window.days.items()) or [(None, window.undated)]
    found = identify([uri for _, uris in groups for uri in uris], config.data, ledger.workdir)
    periods = [
        PeriodFiles(
            day=day,
            files=(files := [found[uri] for uri in uris]),
            fingerprint=store.digest([file.content for file in files]),
            key=keys.parsed_key(files, config.data),
            role="eval" if day == groups[-1][0] else "train",
        )
        for day, uris in groups
    ]
    split = None if window.days else config.window.eval_fraction
    data = store.digest([(period.day, period.fingerprint) for period in periods], split)
    fingerprints = {"data": data, "config": keys.recipe(config), "code": keys.all_code()}
    fingerprints["recipe"] = store.digest(data, fingerprints["config"])
    fingerprints["run"] = store.digest(fingerprints, [period.key for period in periods])

    releases = {release.version: release for release in ledger.releases()}
    live = releases[max(releases)] if releases else None
    undone = [releases[r.previous] for r in releases.values() if r.restores and r.previous in releases]
    unchanged = bool(
        live and live.fingerprint == fingerprints["run"] and ledger.serving.is_whole(live.version)
    )
    notes, warm_start = window.notes, False
    if live and window.days and config.warm_start.enabled and not unchanged:
        obstacle = _warm_start_obstacle(config, periods, live, ledger.archive(live))
        notes = notes + ([f"Cold start: {obstacle}."] if obstacle else _corrections(live, periods[:-1]))
        if warm_start := obstacle is None:
            periods[:-1] = [
                p.model_copy(update={"role": "seen"}) if _has_seen(live, p) else p for p in periods[:-1]
            ]
    return RunPlan(
        run_id=run_id,
        config=config,
        periods=periods,
        fingerprints=fingerprints,
        baseline=live,
        unchanged=unchanged,
        warm_start=warm_start,
        rolled_back=[release for release in undone if release.eval_day == periods[-1].day],
        notes=notes,
    )


def _has_seen(release: Release, period: PeriodFiles) -> bool:
    return any(
        (item.day, item.fingerprint) == (period.day, period.fingerprint) for item in release.trained_on
    )


def _corrections(live: Release, periods: list[PeriodFiles]) -> list[str]:
    known = {item.day for item in live.trained_on}
    return [
        f"{period.day} has changed since version {live.version} trained on it, so it trains again."
        for period in periods
        if period.day in known and not _has_seen(live, period)
    ]


def _warm_start_obstacle(
    config: Config, periods: list[PeriodFiles], live: Release, archive: Archive
) -> str | None:
    if overlaps(live.trained_on, periods[-1]):
        return f"version {live.version} has trained on {periods[-1].day} or a later day"
    if all(_has_seen(live, period) for period in periods[:-1]):
        return f"version {live.version} has seen every training day"
    if archive.can_continue():
        conflicts = conflicts_with(archive.config(), config)
    else:
        conflicts = [f"its files in {archive.folder} are damaged"]
    if not conflicts:
        return None
    obstacle = f"version {live.version} cannot be continued: {'; '.join(conflicts[:5])}"
    if config.warm_start.on_incompatible == "error":
        raise ConfigError(f"warm_start: {obstacle}.\nTo start afresh, set warm_start.on_incompatible=cold.")
    return obstacle
