"""What a run will do, decided once, by its only look at the logs and the ledger."""

from collections.abc import Sequence

from clickrank.config import Config
from clickrank.judging.period_verdicts import allowed_leaks, history_length
from clickrank.judging.results import Verdict
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release
from clickrank.releases.verdicts import Verdicts
from clickrank.runs import keys
from clickrank.runs.lineage import Lineage, has_seen
from clickrank.runs.periods import Period
from clickrank.runs.snapshots import Snapshot
from clickrank.runs.split_policy import SplitPolicy
from clickrank.storage import store
from clickrank.storage.documents import Document
from clickrank.storage.workdir import Workdir


class RunPlan(Document, frozen=True):
    """The periods, the baseline and the parent. No row has a role yet."""

    run_id: str
    config: Config
    split: SplitPolicy
    periods: list[Period]
    """Oldest first."""
    refused: list[str] = []
    """The periods that an earlier run or a person has quarantined."""
    fingerprints: dict[str, str] = {}
    live: Release | None = None
    baseline: Release | None = None
    """What the candidate must match: the live release, unless that has learnt from a quarantined period."""
    parent: Release | None = None
    """The release whose weights and counters the candidate continues."""
    unchanged: bool = False
    """Whether the live model was made from the same rows, config and code, under the same verdicts."""
    keeps_recipe: bool = False
    """Whether the baseline was trained with this run's settings."""
    rolled_back: list[Release] = []
    """Releases that someone has rolled back, and whose model this run could make again."""
    remakes: int | None = None
    """The one of them that had this run's data and settings."""
    exported_side_tables: list[Snapshot] = []
    notes: list[str] = []

    @property
    def workdir(self) -> Workdir:
        return Workdir(self.config.workdir)

    def repeats_rollback(self, metrics: dict[str, float | None]) -> int | None:
        """The rolled-back version that a candidate with these figures is a copy of, if any.

        Equal figures show a copy that was made with other settings, which then made no difference.
        """
        return next(
            (r.version for r in self.rolled_back if metrics.items() <= r.metrics.items()), self.remakes
        )


def recent_releases(config: Config, ledger: Ledger) -> list[Release]:
    """Oldest first. They reach back past every release that `prune` keeps."""
    return ledger.releases(30 + (config.release.keep + 2) * 24 // config.window.hours)


def judged_by(period: Period, config: Config) -> str:
    """A digest of what a verdict rests on. With other rows, columns or limits, a period is judged anew."""
    return store.digest(
        period.log.content(), config.data.model_dump(mode="json", exclude={"path"}), config.checks
    )


def standing_verdicts(
    config: Config, periods: list[Period], live: Release | None, verdicts: Verdicts
) -> dict[str, Verdict]:
    """The recent verdicts that still hold, by period."""
    found = verdicts.recent(history_length(config), until=periods[-1].start)
    allowed = allowed_leaks(found.values())
    for period in periods:
        if verdict := found.get(str(period.day)):
            answered = verdict.asks and allowed.issuperset(verdict.leaks)
            settled = verdict.by_user or (verdict.settings == judged_by(period, config) and not answered)
            passed = bool(live and verdict.trusted and has_seen(live, period))  # New limits do not oust it.
            if verdict.fingerprint != period.fingerprint or not (settled or passed):
                del found[verdict.period]
    return found


def make_plan(
    config: Config,
    run_id: str,
    split: SplitPolicy,
    periods: list[Period],
    tables: Sequence[Snapshot],
    ledger: Ledger,
) -> RunPlan:
    """Reads the ledger and the verdicts, and writes nothing. `tables` are those that the export carries."""
    releases = {release.version: release for release in recent_releases(config, ledger)}
    live, verdicts = releases[max(releases)] if releases else None, Verdicts(ledger.workdir)
    periods = [_recognised(period, verdicts) for period in periods]
    overrules = list(verdicts.overrules.values()) if split.has_periods else []
    standing = standing_verdicts(config, periods, live, verdicts) if split.has_periods else {}
    refused = [str(period.day) for period in periods if _is_refused(period, standing, verdicts)]

    data = store.digest(
        [(p.day, p.fingerprint) for p in periods], None if split.has_periods else split.fraction
    )
    fingerprints = {"data": data, "config": keys.recipe(config), "code": keys.all_code()}
    rows = [period.log.content() for period in periods]
    fingerprints["run"] = store.digest(fingerprints, rows, tables)

    baseline, parent, notes = live, None, list[str]()
    if live and split.has_periods:
        usable = [period for period in periods if period.day not in refused and period.log.rows]
        quarantines = [overrule for overrule in overrules if not overrule.trusted]
        baseline, parent, notes = Lineage(config, split, ledger, releases, usable, quarantines).choose(live)
    accepted = max((overrule.created for overrule in overrules if overrule.trusted), default=None)
    undone = [
        releases[r.previous]
        for r in releases.values()
        if r.restores and r.previous in releases and not (accepted and accepted > r.created)
        if releases[r.previous].eval_day in [period.day for period in periods]
    ]
    trusted = [period for period in periods if period.day not in refused]
    alike = (
        r
        for r in undone
        if _had_these_rows(r, trusted, split) and _had_recipe(r, fingerprints["config"], ledger)
    )
    has_gained = live and any(
        overrule.created > live.created and period.day != live.eval_day and not has_seen(live, period)
        for period in trusted
        if (overrule := verdicts.overrules.get(str(period.day)))
    )
    return RunPlan(
        run_id=run_id,
        config=config,
        split=split,
        periods=periods,
        refused=refused,
        fingerprints=fingerprints,
        live=live,
        baseline=baseline,
        parent=parent,
        unchanged=bool(
            live and live.fingerprint == fingerprints["run"] and baseline is live and not has_gained
        ),
        keeps_recipe=bool(baseline and _had_recipe(baseline, fingerprints["config"], ledger)),
        rolled_back=undone,
        remakes=next((release.version for release in alike), None),
        exported_side_tables=list(tables),
        notes=notes,
    )


def _had_recipe(release: Release, recipe: str, ledger: Ledger) -> bool:
    """The digest of the same settings changes when clickrank gains a setting, so it is also computed anew."""
    archive = ledger.archive(release)
    return release.settings == recipe or (archive.can_continue() and keys.recipe(archive.config()) == recipe)


def _had_these_rows(release: Release, periods: list[Period], split: SplitPolicy) -> bool:
    training = periods[:-1] if split.held == "periods" else periods
    learnt = [period for period in training if period.log.rows]
    return bool(periods) and release.eval_day == periods[-1].day and all(has_seen(release, p) for p in learnt)


def _recognised(period: Period, verdicts: Verdicts) -> Period:
    """Rows keep their fingerprint when their files are recompressed, or saved in another format."""
    known = verdicts.recorded(str(period.day))
    if known and (
        known.source == period.source or (period.log.rows and known.content == period.log.content())
    ):
        return period.model_copy(update={"fingerprint": known.fingerprint})
    return period


def _is_refused(period: Period, standing: dict[str, Verdict], verdicts: Verdicts) -> bool:
    if (overrule := verdicts.overrules.get(str(period.day))) and overrule.holds_for(period.fingerprint):
        return not overrule.trusted
    return str(period.day) in standing and not standing[str(period.day)].trusted
