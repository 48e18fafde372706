"""The alerts: what needs a person, each with the command that helps."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from statistics import fmean, median, stdev

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import ClickrankError
from clickrank.judging.period_verdicts import history_length
from clickrank.judging.results import Served, Verdict
from clickrank.logs.periods.names import start_of
from clickrank.releases.ages import Ages, ages_of, grace_hours
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release
from clickrank.releases.verdicts import Verdicts
from clickrank.runs.summary import RunSummary

_HOLDS = 3
_RELEASES_BACK = 4
_DECLINE = 0.01
"""The least fall in AUC that raises an alert."""
_MISCALIBRATED = 1.25
_FADE, _FADE_IN_FIRST_WEEK = 0.8, 0.65
"""The share of a label's earlier rate below which it has faded. A first week may lack its usual low."""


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


def live_ages(config: Config, ledger: Ledger, now: datetime | None = None) -> Ages:
    live = ledger.live()
    return ages_of(config, ledger.get(live.origin), now or datetime.now(UTC)) if live else Ages()


def alerts(
    config: Config, ledger: Ledger, last_runs: Sequence[RunSummary], now: datetime | None = None
) -> list[str]:
    """`last_runs` is oldest first, and `now` is the wall clock unless it is given."""
    found = [_no_releases(config, last_runs) or _newly_quarantined(ledger)]
    if live := ledger.live():
        found += [_damaged(ledger, live), _stale(live, live_ages(config, ledger, now))]
    if live and live.eval_day:
        verdicts = Verdicts(ledger.workdir).recent(3 * history_length(config)).values()
        trusted = [verdict for verdict in verdicts if verdict.trusted]
        served = [verdict.served for verdict in trusted if verdict.served]
        found += [_beaten(served), _declining(served), _miscalibrated(served), *_fading(config, trusted)]
    return [alert for alert in found if alert]


def last_runs(ledger: Ledger, most: int = 16) -> list[RunSummary]:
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


def _no_releases(config: Config, runs: Sequence[RunSummary]) -> str | None:
    ended = [run for run in reversed(runs) if run.status != "running"]
    stuck = list(itertools.takewhile(lambda run: run.status in ("held", "failed", "waiting"), ended))
    refused = [run for run in stuck if run.status != "waiting"]
    if _distinct_data(refused) >= _HOLDS:
        last = refused[0]
    elif _distinct_data(stuck) * config.window.hours >= grace_hours(config):
        last = stuck[0]
    else:
        return None
    cause = last.reasons[0].splitlines()[0] if last.reasons else ""
    remedy = "clickrank report"
    if last.status == "waiting":
        remedy += ". Check that the logs are complete; if they are, set a longer window.period"
    elif last.quarantined and not last.gate:
        remedy = f"clickrank accept {[*last.quarantined][-1]} --reason TEXT, if that period is right"
    elif last.status == "held":
        remedy += ", and clickrank run --override REASON if the model is right"
    return f"The last {len(stuck)} runs released nothing. {cause} Use: {remedy}."


def _newly_quarantined(ledger: Ledger) -> str | None:
    """A change raises an alert as it begins, and not only once it has held run after run."""
    for name, verdict in Verdicts(ledger.workdir).recent(1).items():
        if not verdict.trusted and not verdict.by_user:
            remedy = f"If that is right: clickrank accept {name} --reason TEXT" if verdict.figures else ""
            return f"The newest period is quarantined. {verdict.reasons[0]} {remedy}".strip()
    return None


def _distinct_data(runs: Sequence[RunSummary]) -> int:
    """A schedule that fires more often than periods come sees the same data again and again."""
    return len({run.fingerprints.get("data", run.run_id) for run in runs})


def _damaged(ledger: Ledger, live: Release) -> str | None:
    whole = ledger.serving.is_whole(live.version), ledger.archive(live).has_model()
    if all(whole):
        return None
    if any(whole):
        lost = ledger.archive(live).model if whole[0] else ledger.serving.path(live.version)
        return f"{lost} is damaged or gone. To repair it from the model's other copy: clickrank run."
    return (
        f"Both copies of version {live.version} are damaged, so no server loads it. Use: clickrank rollback."
    )


def _stale(live: Release, ages: Ages) -> str | None:
    facts = {
        "it was released": (ages.model_age_hours, ages.model_age_limit_hours),
        f"its data ends with {live.last_training_day},": (ages.data_age_hours, ages.data_age_limit_hours),
    }
    old = [
        f"{what} {in_words(age)} ago (the limit is {in_words(limit)})"
        for what, (age, limit) in facts.items()
        if age and limit and age > limit
    ]
    remedy = "Check the schedule and the logs' delivery, then: clickrank run."
    return f"The live model is stale: {', and '.join(old)}. {remedy}" if old else None


def in_words(hours: float) -> str:
    """A length of time, in the unit that reads best."""
    count, unit = (
        (hours * 60, "minute") if hours < 2 else (hours, "hour") if hours < 120 else (hours / 24, "day")
    )
    return f"{count:,.0f} {unit}{'s' * (round(count) != 1)}"


def _fading(config: Config, trusted: Sequence[Verdict]) -> Iterator[str]:
    """Finds a label whose rate has sunk in steps too small for the checks. `accept` starts a new history."""
    accepted = [at for at, verdict in enumerate(trusted) if verdict.by_user]
    recent = trusted[max(accepted, default=0) :][-history_length(config) :]
    for label in config.data.labels:
        figure = "click_rate" if label == config.data.label else f"click_rate/{label.name}"
        days = _daily_rates([verdict for verdict in recent if figure in verdict.figures], figure)
        rates, earlier = [rate for rate, _ in days], len(days) - 3
        if earlier < 3:
            continue
        # Each week counts with its second lowest day, so that a weekend is no fade.
        weeks = [rates[at : min(at + 7, earlier)] for at in range(max(earlier - 6, 1))]
        usual = max(sorted(week)[1] for week in weeks)
        last = max(median(rates[-3:]), rates[-1])
        noise = math.sqrt(1 / sum(clicks for _, clicks in days[-3:]) + 1 / (3 * median(c for _, c in days)))
        if last < usual * min(_FADE if earlier >= 7 else _FADE_IN_FIRST_WEEK, math.exp(-4 * noise)):
            yield (
                f"The label {label.name} is fading: its rate has fallen from {usual:.2%} to {last:.2%}. "
                "Check that all its events reach the logs, and quarantine the periods that lack some. "
                f"If the fall is real: clickrank accept {recent[-1].period} --reason TEXT."
            )


def _daily_rates(verdicts: Sequence[Verdict], figure: str) -> list[tuple[float, float]]:
    """A label's rate and its positives for each 24 hours, counted back from the last period. Oldest first."""
    days: dict[int, list[tuple[float, float]]] = {}
    for verdict in verdicts:
        log_rate, error = verdict.figures[figure]  # The error is that of a Poisson count.
        clicks = max(error, 1e-5) ** -2
        day = (start_of(verdicts[-1].period) - start_of(verdict.period)) // 24
        days.setdefault(day, []).append((clicks, clicks / math.exp(log_rate)))
    totals = [map(sum, zip(*periods, strict=True)) for periods in days.values()]
    return [(clicks / shown, clicks) for clicks, shown in totals]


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


def _miscalibrated(history: Sequence[Served]) -> str | None:
    """The gate judges an export before it serves. The periods that it then scores judge it again."""
    last = [found for served in history[-_HOLDS:] if (found := served.overall.candidate.calibration)]
    low, high = max((c.high for c in last), default=1), min((c.low for c in last), default=1)
    if len(last) < _HOLDS or not (low < 1 / _MISCALIBRATED or high > _MISCALIBRATED):
        return None
    return (
        f"The live model is miscalibrated: it predicted {last[-1].value:.2f} times the clicks of "
        f"{history[-1].period}, and was as far off before. "
        "To try a fresh start: clickrank backtest --periods 3."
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
