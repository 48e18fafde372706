"""What a run will do, decided once, by its only look at the logs and the ledger."""

import math

from pydantic import PrivateAttr

from clickrank.config import Config
from clickrank.judging.period_verdicts import history_length
from clickrank.judging.results import Verdict
from clickrank.logs.periods.parsed_log import ParsedLog
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release
from clickrank.releases.verdicts import Verdicts
from clickrank.runs import keys
from clickrank.runs.lineage import Lineage, has_seen
from clickrank.runs.periods import PeriodFiles, find_periods, parsed_log
from clickrank.runs.snapshots import Snapshot, Snapshots
from clickrank.storage import store
from clickrank.storage.documents import Document
from clickrank.storage.workdir import Workdir

_RECENT_RELEASES = 30


class RunPlan(Document, frozen=True):
    """The periods and their roles, the baseline, and the keys in the store."""

    run_id: str
    config: Config
    periods: list[PeriodFiles] = []
    """Oldest first. One without a verdict has the role that it gets if the checks trust it."""
    fingerprints: dict[str, str] = {}
    live: Release | None = None
    baseline: Release | None = None
    """What the candidate must match: the live release, unless that has learnt from a quarantined period."""
    parent: Release | None = None
    """The release whose weights and counters the candidate continues."""
    unchanged: bool = False
    """Whether the live release was made from the same data, config and code."""
    rolled_back: list[Release] = []
    """Releases that someone has rolled back, and whose model this run could make again."""
    carried: list[Snapshot] = []
    """The side tables that the export carries, as they stand when the next period begins."""
    notes: list[str] = []
    _logs: dict[str, ParsedLog] = PrivateAttr({})
    """Each reads its manifest and its sample once."""

    @property
    def workdir(self) -> Workdir:
        return Workdir(self.config.workdir)

    @property
    def has_days(self) -> bool:
        return self.periods[0].day is not None

    @property
    def learns_newest(self) -> bool:
        return self.has_days and self.config.window.learn_newest

    @property
    def outlives_bad_files(self) -> bool:
        """Whether a period that is empty or cannot be read is passed over. Otherwise it fails the run."""
        return self.learns_newest or (self.has_days and self.config.window.hours < 24)

    @property
    def warm_start(self) -> bool:
        return self.parent is not None

    def parsed(self, key: str) -> ParsedLog:
        return self._logs.setdefault(key, parsed_log(self.config, key))

    def repeats_rollback(self, metrics: dict[str, float | None]) -> int | None:
        """The rolled-back version that a candidate with these figures is a copy of, if any.

        Equal figures show a copy that was made with other settings, which then made no difference.
        """
        recipe = self.fingerprints["recipe"]
        copied = (r for r in self.rolled_back if r.recipe == recipe or metrics.items() <= r.metrics.items())
        return next((release.version for release in copied), None)


def judged_by(period: PeriodFiles, config: Config) -> str:
    """A digest of what a verdict rests on. With other columns or limits, a period is judged anew."""
    reading = config.data.model_dump(mode="json", exclude={"path"})
    return store.digest(period.log_key if period.cut_from else period.fingerprint, reading, config.checks)


def standing_verdicts(
    config: Config, periods: list[PeriodFiles], live: Release | None, verdicts: Verdicts
) -> dict[str, Verdict]:
    """The recent verdicts that still hold, by period."""
    found = verdicts.recent(history_length(config), until=periods[-1].start)
    for period in periods:
        if verdict := found.get(str(period.day)):
            settled = verdict.by_user or verdict.settings == judged_by(period, config)
            passed = bool(live and verdict.trusted and has_seen(live, period))  # New limits do not oust it.
            if verdict.fingerprint != period.fingerprint or not (settled or passed):
                del found[verdict.period]
    return found


def _was_made_alike(release: Release, config: Config, periods: list[PeriodFiles], ledger: Ledger) -> bool:
    """Whether these files and settings made it. A record of version 1 has no `recipe` to tell by."""
    archive = ledger.archive(release)
    return (
        release.eval_day == periods[-1].day
        and {p.fingerprint for p in periods[:-1] or periods} <= {t.fingerprint for t in release.trained_on}
        and archive.can_continue()
        and keys.recipe(archive.config()) == keys.recipe(config)
    )


def make_plan(config: Config, run_id: str, ledger: Ledger) -> RunPlan:
    """Reads the logs' names, the ledger and the verdicts, and writes nothing."""
    releases = {release.version: release for release in ledger.releases(_RECENT_RELEASES)}
    live = releases[max(releases)] if releases else None
    if live and ledger.archive(live).can_continue():  # Its tokens keep their spelling.
        config = config.model_copy(
            update={"data": config.data.continuing(ledger.archive(live).config().data)}
        )
    periods, notes = find_periods(config, ledger)
    has_days, verdicts = periods[0].day is not None, Verdicts(ledger.workdir)
    refused = set()
    if has_days:
        standing = standing_verdicts(config, periods, live, verdicts)
        refused = {name for name, verdict in standing.items() if not verdict.trusted}
    overrules = [o for o in verdicts.overrules.values() if has_days]
    for period in periods:
        if (
            overrule := verdicts.overrules.get(str(period.day))
        ) and overrule.fingerprint == period.fingerprint:
            refused = refused - {overrule.period} if overrule.trusted else refused | {overrule.period}

    split = None if has_days else config.window.eval_fraction
    data = store.digest([(period.day, period.fingerprint) for period in periods], split)
    fingerprints = {"data": data, "config": keys.recipe(config), "code": keys.all_code()}
    fingerprints["recipe"] = store.digest(
        data, fingerprints["config"], [(o.period, o.trusted) for o in overrules]
    )
    newest = Snapshots(config).as_of(periods[-1].start + config.window.hours if has_days else math.inf)
    carried = [snapshot for snapshot in newest if config.data.side_tables[snapshot.table].in_export]
    fingerprints["run"] = store.digest(fingerprints, [p.key for p in periods] + [s.key for s in carried])
    unchanged = bool(
        live and live.fingerprint == fingerprints["run"] and ledger.serving.is_whole(live.version)
    )

    baseline, parent = live, None
    if live and has_days and not unchanged:
        lineage = Lineage(
            config,
            ledger,
            [p for p in periods if p.day not in refused],
            [o for o in overrules if not o.trusted],
        )
        baseline, parent, remarks = lineage.choose(live)
        notes += remarks
    roles = [
        "quarantined" if p.day in refused else "seen" if parent and has_seen(parent, p) else "train"
        for p in periods
    ]
    if roles[-1] == "train" and not (has_days and config.window.learn_newest):
        roles[-1] = "eval"
    undone = [releases[r.previous] for r in releases.values() if r.restores and r.previous in releases]
    undone = [
        release.model_copy(update={"recipe": fingerprints["recipe"]})
        if not release.recipe and _was_made_alike(release, config, periods, ledger)
        else release
        for release in undone
        if release.eval_day in [period.day for period in periods]
    ]
    return RunPlan(
        run_id=run_id,
        config=config,
        periods=[
            period.model_copy(update={"role": role}) for period, role in zip(periods, roles, strict=True)
        ],
        fingerprints=fingerprints,
        live=live,
        baseline=baseline,
        parent=parent,
        unchanged=unchanged,
        rolled_back=undone,
        carried=carried,
        notes=notes,
    )
