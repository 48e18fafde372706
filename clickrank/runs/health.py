"""Whether the live model needs a person: it declines, its data is stale, or run after run is held."""

import contextlib
import itertools
import math
from collections.abc import Sequence
from datetime import UTC, datetime
from statistics import fmean, stdev

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import ClickrankError
from clickrank.judging.period_verdicts import history_length
from clickrank.judging.results import Served
from clickrank.logs.periods.names import EPOCH_HOUR, start_of
from clickrank.logs.periods.window import now_hour
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release
from clickrank.releases.verdicts import Verdicts
from clickrank.runs.summary import RunSummary

_HOLDS = 3
_RELEASES_BACK = 4
_DECLINE = 0.01
"""The least fall in AUC that is told of."""


def older_release(ledger: Ledger, live: Release, start: int) -> Release | None:
    """Once a day, a release from some days back, to score the period at `start` beside the live one."""
    if start % 24 >= live.period_hours:
        return None
    back = _RELEASES_BACK * 24 // live.period_hours
    releases = [release for release in ledger.releases(2 * back) if release.origin != live.origin]
    undone = {release.previous for release in [*releases, live] if release.restores}
    kept = (release for release in releases[: 1 - _RELEASES_BACK] if release.version not in undone)
    return next((release for release in kept if ledger.archive(release).has_model()), None)


def served_history(config: Config, ledger: Ledger) -> list[Served]:
    """The served figures of the trusted periods, oldest first."""
    verdicts = Verdicts(ledger.workdir).recent(3 * history_length(config))
    return [verdict.served for verdict in verdicts.values() if verdict.trusted and verdict.served]


def data_age_hours(config: Config, live: Release) -> float | None:
    """Since the end of the last period that the model has learnt from. None unless that has a date."""
    start, time = start_of(live.last_training_day), config.task.time
    if start < EPOCH_HOUR:
        return None
    return max(0.0, now_hour(time.zone if time else "UTC") - start - live.period_hours)


def alerts(config: Config, ledger: Ledger, last_runs: Sequence[RunSummary]) -> list[str]:
    """Each says what is wrong, and the command that helps. `last_runs` is oldest first."""
    found = [_repeated_holds(last_runs)]
    if (live := ledger.live()) and live.eval_day:
        history = served_history(config, ledger)
        found += [_stale(config, live), _beaten(history), _declining(history)]
    return [alert for alert in found if alert]


def last_runs(ledger: Ledger, most: int = 10) -> list[RunSummary]:
    """Those whose summaries were written last, oldest first."""
    workdir, found = ledger.workdir, []
    names = storage.children(workdir.runs)
    # Local ids sort by time. Those of cloud jobs do among themselves.
    for name in {
        *[n for n in names if n[:1].isdigit()][-most:],
        *[n for n in names if not n[:1].isdigit()][-most:],
    }:
        with contextlib.suppress(OSError, ClickrankError):
            found.append(RunSummary.load(workdir.summary(name)))
    return sorted(found, key=lambda run: run.started)[-most:]


def _repeated_holds(runs: Sequence[RunSummary]) -> str | None:
    ended = [run for run in reversed(runs) if run.status in ("released", "unchanged", "held", "failed")]
    stuck = list(itertools.takewhile(lambda run: run.status in ("held", "failed"), ended))
    # A schedule that fires more often than periods come holds the same data again and again.
    if len({run.fingerprints.get("data", run.run_id) for run in stuck}) < _HOLDS:
        return None
    cause = stuck[0].reasons[0].splitlines()[0] if stuck[0].reasons else ""
    remedy = "clickrank report"
    if stuck[0].quarantined and not stuck[0].gate:
        remedy = f"clickrank accept {[*stuck[0].quarantined][-1]} --reason TEXT, if that period is right"
    elif stuck[0].status == "held":
        remedy = "clickrank report, and clickrank run --override REASON if the model is right"
    return f"The last {len(stuck)} runs released nothing. {cause} Use: {remedy}."


def _stale(config: Config, live: Release) -> str | None:
    window, age = config.window, data_age_hours(config, live)
    lag = window.hours * (1 if window.learn_newest else 2) + window.label_delay_seconds / 3600
    idle = (datetime.now(UTC) - live.created).total_seconds() / 3600
    if window.max_age_hours and age is not None and age > window.max_age_hours + lag:
        what = f"its data ends with {live.last_training_day}, {age:.0f} hours ago"
    elif idle > max(3 * window.hours, 12, (window.max_age_hours or 0) + lag):
        what = f"it was released {idle:.0f} hours ago"
    else:
        return None
    return f"The live model is stale: {what}. Check the schedule and the logs' delivery, then: clickrank run."


def _beaten(history: Sequence[Served]) -> str | None:
    """An older release that does better on new rows shows a decline, whatever the traffic does."""
    tried = [served for served in history if served.older_version and served.overall.auc_change][-2:]
    changes = [served.overall.auc_change for served in tried if served.overall.auc_change]
    if len(tried) < 2 or not all(change.high < 0 and change.value < -_DECLINE / 2 for change in changes):
        return None
    version = tried[-1].older_version
    return (
        f"The live model is in decline: version {version} scores {tried[-1].period} better, by "
        f"{-changes[-1].value:.4f} AUC, as an older release did on {tried[0].period}. "
        f"Use: clickrank rollback {version}."
    )


def _declining(history: Sequence[Served]) -> str | None:
    """Compares the last three days with the best week before them, so that a slow slide shows too."""
    days: dict[int, list[tuple[float, int]]] = {}
    for served in history:
        if auc := served.overall.candidate.auc:
            days.setdefault(start_of(served.period) // 24, []).append((auc.value, served.overall.clicks))
    aucs = [fmean(*zip(*pairs, strict=True)) for pairs in days.values()]
    if len(aucs) < 10:
        return None
    best = max(fmean(aucs[at : at + 7]) for at in range(len(aucs) - 9))
    noise = stdev(b - a for a, b in itertools.pairwise(aucs)) / math.sqrt(2)
    if best - fmean(aucs[-3:]) <= max(_DECLINE, 4.5 * noise * math.sqrt(1 / 3 + 1 / 7)):
        return None
    return (
        f"The live model is in decline: its served AUC over the last three days is "
        f"{fmean(aucs[-3:]):.4f}, and was {best:.4f}. To try a fresh start: clickrank backtest --periods 3."
    )
