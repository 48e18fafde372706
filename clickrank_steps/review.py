"""Review: scores each new period with the live model, trusts or quarantines it, and assigns the roles."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from clickrank import storage
from clickrank.judging.data_checks import Norm, check_period
from clickrank.judging.figures import measure
from clickrank.judging.period_verdicts import LASTING_HOURS, Arrival, Judge
from clickrank.judging.results import Served, Verdict
from clickrank.logs.periods.names import start_of
from clickrank.logs.periods.rows import Rows
from clickrank.releases.verdicts import Verdicts
from clickrank.runs.dataset import Dataset
from clickrank.runs.health import older_release
from clickrank.runs.lineage import has_seen
from clickrank.runs.periods import Period
from clickrank.runs.plan import RunPlan, judged_by, standing_verdicts
from clickrank.runs.roles import assign_roles, without_holdouts
from clickrank.runs.summary import StepResult
from clickrank_steps.env import Env, Stop
from clickrank_steps.item_rates import item_rates
from clickrank_steps.scoring import WITHOUT_LIVE, Scoring, Work, load_fault


def review(plan: RunPlan, env: Env) -> Dataset:
    """Stops the run if all that is new is quarantined or empty."""
    dataset = _review_periods(plan, env) if plan.split.has_periods else _review_one_log(plan, env)
    days = dataset.reports()
    env.report(days=days, store_keys=[segment.rows.key for segment in dataset.segments])
    env.report(
        remark="{train:,} rows train, {eval:,} evaluate, {bad:,} bad".format(**StepResult(days=days).rows)
    )
    if not dataset.judged:
        reason = "No row could be held out for evaluation. The next run tries these periods again."
        raise Stop("waiting" if plan.live else "held", reason)
    return dataset


def _review_one_log(plan: RunPlan, env: Env) -> Dataset:
    """A log without periods only gets notes: one sorted by time differs between its ends by nature."""
    dataset, config = assign_roles(plan, [None], env.map), plan.config
    [first], [last] = dataset.rows("train"), dataset.rows("eval")
    before = measure(first, [], config.data, with_labels=False)
    figures = measure(last, [first], config.data, with_labels=False)
    limits = config.checks.model_copy(update={"max_volume_ratio": None})
    checks = [finding.check for finding in check_period("last rows", figures, Norm([before]), limits)]
    env.report(data_checks=checks, notes=[check.message for check in checks if not check.passed])
    return dataset


def _review_periods(plan: RunPlan, env: Env) -> Dataset:
    verdicts = Verdicts(plan.workdir)
    standing = standing_verdicts(plan.config, plan.periods, plan.live, verdicts)
    history = standing | {v.period: verdicts.overruled(v) for v in _judge(plan, standing, verdicts, env)}
    for period in plan.periods:
        known, now = verdicts.recorded(str(period.day)), _digests(period)
        if known and known.fingerprint == period.fingerprint and known.model_dump(include=set(now)) != now:
            verdicts.add(known.model_copy(update=now))  # The same rows, in other files or with other columns.
    judged = [str(period.day) for period in plan.periods if period.log.rows or period.log.manifest.error]
    quarantined = {name: history[name].reasons for name in judged if not history[name].trusted}
    trusted = {period.day for period in plan.periods if period.log.rows and period.day not in quarantined}
    env.report(quarantined=quarantined, remark=f"{len(trusted)} of {len(judged)} periods are trusted")
    if not _has_work(plan, trusted):
        env.report(days=without_holdouts(plan, trusted).reports())
        raise _nothing_to_learn(plan, history, quarantined)
    env.report(
        notes=[
            f"{name} is quarantined. {why[0]}" for name, why in quarantined.items() if name not in standing
        ]
    )
    change = max((start_of(v.period) for v in history.values() if v.new_normal and v.trusted), default=-1)
    return assign_roles(plan, trusted, env.map, since=change)


def _judge(plan: RunPlan, standing: Mapping[str, Verdict], verdicts: Verdicts, env: Env) -> list[Verdict]:
    """Gives a verdict to each period that has none, and stores it."""
    config, live, periods = plan.config, plan.live, [period for period in plan.periods if period.log.rows]
    served, is_comparable = _serve(plan, periods, standing, env)
    arrivals = [
        Arrival(
            str(period.day),
            Rows(log=period.log),
            period.fingerprint,
            judged_by(period, config),
            period.partial,
            learnt=bool(live and has_seen(live, period)),
            served=served.get(str(period.day)) or _served_before(period, verdicts),
            lacks=period.lacks,
        )
        for period in periods
    ]
    overrules = {
        a.name: o.trusted
        for a in arrivals
        if (o := verdicts.overrules.get(a.name)) and o.holds_for(a.fingerprint)
    }
    judge = Judge(
        config, arrivals, dict(standing), overrules, live.metrics.get("auc") if live else None, is_comparable
    )
    judge.judge_all()
    found = judge.verdicts + [
        Verdict(
            period=str(p.day),
            fingerprint=p.fingerprint,
            settings=judged_by(p, config),
            trusted=False,
            reasons=[error],
        )
        for p in plan.periods
        if (error := p.log.manifest.error) and p.day not in standing
    ]
    digests = {period.day: _digests(period) for period in plan.periods}
    for verdict in found:  # A lasting change may have begun before the window does.
        verdicts.add(verdict.model_copy(update=digests.get(verdict.period, {}) | {"created": env.clock()}))
    few = len(judge.verdicts) < 10
    checks = [c for c in judge.checks if few or not c.passed or c.subject.startswith(arrivals[-1].name)]
    env.report(data_checks=checks, served=list(served.values()), notes=judge.notes)
    return found


def _digests(period: Period) -> dict[str, Any]:
    return {"source": period.source, "content": period.log.content()}


def _served_before(period: Period, verdicts: Verdicts) -> Served | None:
    known = verdicts.recorded(str(period.day))
    return known.served if known and known.fingerprint == period.fingerprint else None


def _serve(
    plan: RunPlan, window: list[Period], standing: Mapping[str, Verdict], env: Env
) -> tuple[dict[str, Served], bool]:
    """How the live model scores the periods after those it has learnt, and whether it had all inputs."""
    ledger, live = env.ledger, plan.live
    learnt_until = (
        live and max((start_of(item.day) for item in live.trained_on), default=-1) + live.period_hours
    )
    periods = [
        period for period in window if period.day not in standing and period.start >= (learnt_until or 0)
    ]
    if not (live and periods) or load_fault(ledger.model_dir(live), env):  # The gate tells of such a fault.
        return {}, True
    models, older = {"candidate": ledger.model_dir(live)}, older_release(ledger, live, periods[-1].start)
    if older and not load_fault(ledger.model_dir(older), env):
        models["live"] = ledger.model_dir(older)
    scoring = Scoring.of(
        plan, env, models, storage.join(env.scores, "served"), {"candidate": live, "live": older}
    )
    learnt = [
        (period.start, Rows(log=period.log))
        for period in plan.periods
        if has_seen(live, period) and period.day not in plan.refused
    ]
    scoring = replace(scoring, item_rates=item_rates(learnt, plan.config, env, "served"))
    works = [Work(piece, (str(period.day),)) for period in periods for piece in period.log.pieces]
    counted = [period for period in window if (at := str(period.day)) not in standing or standing[at].trusted]
    scoring = scoring.with_live_counts(plan, counted, periods, env)
    if "candidate" in scoring.live_counts:
        works += [work._replace(sets=(work.sets[0] + WITHOUT_LIVE,)) for work in works]
    found, label = scoring.run(works, env), plan.config.task.label.name
    served = {
        name: Served(
            period=name,
            version=live.version,
            fresh=period.start - start_of(live.eval_day) <= max(plan.config.window.hours, 3),
            overall=found[name].overall,
            older_version=older.version if older and "live" in models else None,
            without_live=own.overall if (own := found.get(name + WITHOUT_LIVE)) else None,
            tokens=found[name].tokens,
            baselines=found[name].baselines,
            off_policy=found[name].off_policy,
            labels=found[name].by_label(label),
        )
        for period in periods
        for name in [str(period.day)]
    }
    return served, not scoring.missing_inputs("candidate", periods[-1])


def _has_work(plan: RunPlan, trusted: Collection[str | None]) -> bool:
    """False if all that is new since the live release is quarantined or empty."""
    live, periods = plan.live, [period for period in plan.periods if period.day in trusted]
    if len(periods) < (1 if plan.split.trains_later else 2):
        return False
    if not live or plan.baseline != live or periods[-1] is plan.periods[-1] or not plan.keeps_recipe:
        return True
    return any(not has_seen(live, p) and (plan.split.trains_later or p.day != live.eval_day) for p in periods)


def _nothing_to_learn(
    plan: RunPlan, history: Mapping[str, Verdict], quarantined: Mapping[str, list[str]]
) -> Stop:
    newest = str(plan.periods[-1].day)
    if newest not in quarantined and not plan.periods[-1].log.rows:
        if plan.config.window.hours < 24:
            return Stop("waiting", f"{newest} holds no rows.")
        return Stop("held", f"{newest} holds no rows. Check the job that delivers the logs.")
    if not quarantined:
        return Stop("held", "No period before the newest holds rows to train on.")
    name = newest if newest in quarantined else [*quarantined][-1]
    advice = f"{name} is quarantined, and the next good period releases by itself."
    if history[name].may_last and (needed := plan.config.checks.new_normal_after):
        lasting = f"{LASTING_HOURS} hours" if needed == "auto" else f"{needed} periods"
        advice += f" If the change lasts {lasting}, it is the new normal."
    advice += f" To learn from it now: clickrank accept {name} --reason TEXT" * bool(history[name].figures)
    return Stop("held", *quarantined[name], advice)
