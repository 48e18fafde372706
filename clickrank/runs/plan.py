"""What a run will do, decided once, by its only look at the logs and the ledger."""

from typing import Literal

from pydantic import BaseModel

from clickrank import storage
from clickrank.config import Config
from clickrank.config.continuity import conflicts_with
from clickrank.errors import ConfigError
from clickrank.logs.periods.fingerprint import SourceFile, all_code, data_code, identify
from clickrank.logs.periods.parsed_log import ParsedLog
from clickrank.logs.periods.window import choose_window, day_number
from clickrank.releases.archive import Archive
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release, TrainedOn
from clickrank.storage import store
from clickrank.storage.documents import Document
from clickrank.storage.workdir import Workdir

Role = Literal["train", "seen", "eval"]


class PeriodFiles(BaseModel):
    """The files of one day, or of a log without days."""

    day: str | None
    files: list[SourceFile]
    fingerprint: str
    key: str
    """Its place in the day store."""


class Segment(BaseModel):
    """Consecutive parsed rows of one source, all with one role."""

    source: PeriodFiles
    role: Role
    key: str
    start: int = 0
    rows: int = 0

    @property
    def name(self) -> str:
        return self.source.day or ("last rows" if self.role == "eval" else "first rows")

    def as_trained(self) -> TrainedOn:
        return TrainedOn(day=self.source.day, fingerprint=self.source.fingerprint, rows=self.rows)


class RunPlan(Document):
    run_id: str
    config: Config
    sources: list[PeriodFiles] = []
    fingerprints: dict[str, str] = {}
    baseline: Release | None = None
    warm_start: bool = False
    rolled_back: int | None = None
    """A version that the same data, config and code made, and that someone then rolled back."""
    notes: list[str] = []
    segments: list[Segment] = []
    """Oldest first, the evaluation rows last. ExampleGen fills them in."""

    @property
    def workdir(self) -> Workdir:
        return Workdir(self.config.workdir)

    @property
    def unchanged(self) -> bool:
        return self.baseline is not None and self.baseline.fingerprint == self.fingerprints["run"]

    @property
    def has_days(self) -> bool:
        return self.sources[0].day is not None

    def day(self, item: PeriodFiles | Segment) -> ParsedLog:
        return ParsedLog(storage.join(self.workdir.store, "days", item.key))

    def days(self, *roles: Role) -> list[ParsedLog]:
        return [self.day(segment) for segment in self.segments if segment.role in roles]

    def role_of(self, source: PeriodFiles) -> Role:
        if source.day == self.sources[-1].day:
            return "eval"
        return "seen" if self.warm_start and _has_seen(self.baseline, source) else "train"

    def trained_on(self) -> list[TrainedOn]:
        """All that the candidate has learnt from."""
        inherited = self.baseline.trained_on if self.baseline and self.warm_start else []
        return inherited + [segment.as_trained() for segment in self.segments if segment.role == "train"]


def overlaps(trained: list[TrainedOn], source: PeriodFiles, start: int = 0) -> bool:
    """Whether training reached the source's rows from `start` on, or a day that is not before it."""
    day = day_number(source.day or "")
    return any(
        (item.fingerprint == source.fingerprint and item.rows > start)
        or (day is not None and item.day is not None and (day_number(item.day) or 0) >= day)
        for item in trained
    )


def make_plan(config: Config, run_id: str, ledger: Ledger) -> RunPlan:
    if not config.data.path:
        raise ConfigError("data.path: no logs are named. Pass --data PATH.")
    window = choose_window(config.data.path, config.window)
    parsing = config.data.model_dump(mode="json", exclude={"path", "max_bad_fraction"})
    sources = []
    for day, uris in window.days.items() or [(None, window.undated)]:
        files = [identify(uri, ledger.workdir) for uri in uris]
        content = store.digest([file.content for file in files])
        key = store.digest(content, parsing, data_code())
        sources.append(PeriodFiles(day=day, files=files, fingerprint=content, key=key))
    split = None if window.days else config.window.eval_fraction
    fingerprints = {
        "data": store.digest([(source.day, source.fingerprint) for source in sources], split),
        "config": store.digest(
            parsing, config.features, config.model, config.dynamic, config.training, config.warm_start.enabled
        ),
        "code": all_code(),
    }
    if checkpoint := config.training.initial_checkpoint:
        stamps = [storage.stat(storage.join(checkpoint, name)).stamp for name in storage.walk(checkpoint)]
        fingerprints["config"] = store.digest(fingerprints["config"], stamps)
    fingerprints["run"] = store.digest(fingerprints)

    ledger.settle()
    releases = {release.version: release for release in ledger.releases()}
    live = releases[max(releases)] if releases else None
    plan = RunPlan(
        run_id=run_id,
        config=config,
        sources=sources,
        fingerprints=fingerprints,
        baseline=live,
        notes=window.notes,
    )
    for release in releases.values():
        undone = releases.get(release.previous or 0) if release.restores else None
        if undone and undone.fingerprint == fingerprints["run"]:
            plan.rolled_back = undone.version
    if live and plan.unchanged and not ledger.serving.is_whole(live.version):
        live.fingerprint = ""  # Its files are lost, so there is work to do after all.
    if live and plan.has_days and config.warm_start.enabled and not plan.unchanged:
        obstacle = _warm_start_obstacle(plan, live, ledger.archive(live))
        plan.warm_start = obstacle is None
        plan.notes += [f"Cold start: {obstacle}."] if obstacle else _corrections(live, sources[:-1])
    return plan


def _has_seen(release: Release | None, source: PeriodFiles) -> bool:
    trained = release.trained_on if release else []
    return any((item.day, item.fingerprint) == (source.day, source.fingerprint) for item in trained)


def _corrections(live: Release, sources: list[PeriodFiles]) -> list[str]:
    known = {item.day for item in live.trained_on}
    return [
        f"{source.day} has changed since version {live.version} trained on it, so it trains again."
        for source in sources
        if source.day in known and not _has_seen(live, source)
    ]


def _warm_start_obstacle(plan: RunPlan, live: Release, archive: Archive) -> str | None:
    if overlaps(live.trained_on, plan.sources[-1]):
        return f"version {live.version} has trained on {plan.sources[-1].day} or a later day"
    if all(_has_seen(live, source) for source in plan.sources[:-1]):
        return f"version {live.version} has seen every training day"
    if archive.can_continue():
        before = archive.job().config
        conflicts = conflicts_with(before, plan.config)
    else:
        conflicts = [f"its files in {archive.folder} are damaged"]
    if not conflicts:
        return None
    obstacle = f"version {live.version} cannot be continued: {'; '.join(conflicts[:5])}"
    if plan.config.warm_start.on_incompatible == "error":
        raise ConfigError(f"warm_start: {obstacle}.\nTo start afresh, set warm_start.on_incompatible=cold.")
    return obstacle
