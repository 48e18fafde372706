"""A run's look at its new periods: their verdicts, and then which rows train and which judge."""

from collections.abc import Mapping
from dataclasses import dataclass

from clickrank.judging.data_checks import Norm, check_period
from clickrank.judging.figures import measure
from clickrank.judging.period_verdicts import Arrival, Judge
from clickrank.judging.results import Served, Verdict
from clickrank.logs.periods.names import start_of
from clickrank.releases.verdicts import Verdicts
from clickrank.runs.lineage import has_seen
from clickrank.runs.periods import PeriodFiles
from clickrank.runs.plan import RunPlan, judged_by, standing_verdicts
from clickrank.runs.splits import Division, Splits, split_periods
from clickrank.runs.summary import StepResult


@dataclass(frozen=True)
class Reviewed:
    result: StepResult
    splits: Splits | None = None
    """None if the run ends here."""
    divisions: tuple[Division, ...] = ()


class Review:
    def __init__(self, plan: RunPlan) -> None:
        self._plan, self._verdicts = plan, Verdicts(plan.workdir)
        self._periods = [period for period in plan.periods if plan.parsed(period.key).rows]
        self._history = standing_verdicts(plan.config, plan.periods, plan.live, self._verdicts)

    def unscored(self) -> list[PeriodFiles]:
        """The periods without a verdict that came after all that the live model has learnt."""
        live = self._plan.live
        if not live:
            return []
        learnt_until = max((start_of(item.day) for item in live.trained_on), default=-1) + live.period_hours
        return [
            period
            for period in self._periods
            if period.day not in self._history and period.start >= learnt_until
        ]

    def is_fresh(self, period: PeriodFiles) -> bool:
        """Whether the live model was made when the period before this one was the newest."""
        assert self._plan.live
        return period.start - start_of(self._plan.live.eval_day) <= max(self._plan.config.window.hours, 3)

    def conclude(self, served: Mapping[str, Served], *, judge_served: bool = True) -> Reviewed:
        """Judges the new periods and stores their verdicts. `judge_served`: by `served` too."""
        plan, config, live = self._plan, self._plan.config, self._plan.live
        arrivals = [
            Arrival(
                str(period.day),
                plan.parsed(period.key),
                period.fingerprint,
                judged_by(period, config),
                period.partial,
                learnt=bool(live and has_seen(live, period)),
                served=served.get(str(period.day)),
                lacks=period.lacks,
            )
            for period in self._periods
        ]
        overrules = {
            a.name: o.trusted
            for a in arrivals
            if (o := self._verdicts.overrules.get(a.name)) and o.fingerprint == a.fingerprint
        }
        judge = Judge(
            config,
            arrivals,
            dict(self._history),
            overrules,
            live.metrics.get("auc") if live else None,
            judge_served,
        )
        judge.judge_all()
        errors = {str(p.day): error for p in plan.periods if (error := plan.parsed(p.key).manifest.error)}
        for period in (p for p in plan.periods if p.day in errors and p.day not in self._history):
            name, settings = str(period.day), judged_by(period, config)
            judge.verdicts.append(
                Verdict(
                    period=name,
                    fingerprint=period.fingerprint,
                    settings=settings,
                    trusted=False,
                    reasons=[errors[name]],
                )
            )
        for verdict in judge.verdicts:
            self._verdicts.add(verdict)
        history = self._history | {
            verdict.period: self._verdicts.overruled(verdict) for verdict in judge.verdicts
        }
        quarantined = {a.name: history[a.name].reasons for a in arrivals if not history[a.name].trusted}
        quarantined |= {name: [error] for name, error in errors.items()}
        trusted = {arrival.name for arrival in arrivals} - set(quarantined)
        found = StepResult(
            data_checks=[
                check
                for check in judge.checks
                if not check.passed or check.subject.startswith(arrivals[-1].name) or len(judge.verdicts) < 10
            ],
            quarantined=quarantined,
            served=list(served.values()),
            notes=judge.notes,
            remark=f"{len(trusted)} of {len(arrivals)} periods are trusted",
        )
        if not self._has_work(trusted):
            return Reviewed(found.model_copy(update=self._nothing_to_learn(history, quarantined)))
        notes = [
            f"{name} is quarantined. {quarantined[name][0]}"
            for name in quarantined
            if name not in self._history
        ]
        change = max((start_of(v.period) for v in history.values() if v.new_normal and v.trusted), default=-1)
        splits, divisions = split_periods(plan, trusted, change)
        return Reviewed(found.model_copy(update={"notes": judge.notes + notes}), splits, tuple(divisions))

    def _has_work(self, trusted: set[str]) -> bool:
        """False if all that is new since the live release is quarantined or empty."""
        plan, live = self._plan, self._plan.live
        periods = [period for period in self._periods if period.day in trusted]
        if len(periods) < (1 if plan.learns_newest else 2):
            return False
        if not live or plan.baseline != live or periods[-1] is plan.periods[-1]:
            return True
        if live.settings not in ("", plan.fingerprints["config"]):
            return True
        return any(
            not has_seen(live, period) and (plan.learns_newest or period.day != live.eval_day)
            for period in periods
        )

    def _nothing_to_learn(
        self, history: Mapping[str, Verdict], quarantined: Mapping[str, list[str]]
    ) -> dict[str, object]:
        newest = str(self._plan.periods[-1].day)
        if newest not in quarantined and not self._plan.parsed(self._plan.periods[-1].key).rows:
            quiet = self._plan.config.window.hours < 24
            reason = f"{newest} holds no rows." + ("" if quiet else " Check the job that delivers the logs.")
            return {"status": "waiting" if quiet else "held", "reasons": [reason]}
        if not quarantined:
            return {"status": "held", "reasons": ["No period before the newest holds rows to train on."]}
        name = newest if newest in quarantined else [*quarantined][-1]
        advice = f"{name} is quarantined, and the next good period releases by itself."
        if history[name].may_last and (needed := self._plan.config.checks.new_normal_after):
            advice += f" If {needed} periods in a row agree with it, that is the new normal."
        advice += f" To learn from it now: clickrank accept {name} --reason TEXT" * bool(
            history[name].figures
        )
        return {"status": "held", "reasons": [*quarantined[name], advice]}


def review_one_log(splits: Splits) -> StepResult:
    """A log without periods only gets notes: one sorted by time differs between its ends by nature."""
    config, [first], [last] = splits.plan.config, splits.logs("train"), splits.logs("eval")
    before, figures = (
        measure(first, [], config.data, with_labels=False),
        measure(last, [first], config.data, with_labels=False),
    )
    limits = config.checks.model_copy(update={"max_volume_ratio": None})
    checks = [finding.check for finding in check_period("last rows", figures, Norm([before]), limits)]
    notes = [check.message for check in checks if not check.passed]
    return StepResult(
        data_checks=checks, notes=notes, remark=f"{len(checks) - len(notes)} of {len(checks)} passed"
    )
