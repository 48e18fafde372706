"""Puts a candidate's figures before the gate, and makes the release of one that passes."""

import math
from collections.abc import Mapping

from clickrank import storage
from clickrank.judging import gate
from clickrank.judging.label_gate import judge_labels
from clickrank.judging.own_code import own_checks
from clickrank.judging.results import Evaluation
from clickrank.logs.periods.names import start_of
from clickrank.logs.periods.sketch import Sketch
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release
from clickrank.releases.verdicts import Verdicts
from clickrank.runs.lineage import overlaps
from clickrank.runs.splits import Splits
from clickrank.runs.summary import RunSummary, StepResult

_POOLED_PERIODS = 14
_COPIED = 0.3
_MAY_HIDE_A_LEAK = 0.85


def pass_gate(
    splits: Splits,
    ledger: Ledger,
    evaluation: Evaluation,
    column_aucs: Mapping[str, float],
    live_fault: str | None = None,
) -> StepResult:
    """The gate's checks, and its verdict: none if the candidate may be released."""
    plan, settings, baseline = splits.plan, splits.plan.config.gate, splits.plan.baseline
    candidate_saw, live_saw = _saw_rows(splits, ledger)
    facts = gate.Circumstances(
        live_version=baseline.version if baseline else None,
        live_fault=live_fault,
        candidate_saw_rows=candidate_saw,
        live_saw_rows=live_saw,
        rolled_back=plan.repeats_rollback(evaluation.overall.candidate.figures()),
        routine=bool(plan.parent and baseline and baseline.settings == plan.fingerprints["config"]),
        live_auc=baseline.metrics.get("auc") if baseline else None,
        served_auc=_served_auc(splits) if baseline and plan.has_days else None,
        column_aucs=column_aucs,
        changed_recipe=bool(baseline and baseline.settings not in ("", plan.fingerprints["config"])),
    )
    checks = judge_labels(evaluation, facts, plan.config.task, settings) + own_checks(
        evaluation, plan.config.code
    )
    failed = gate.blocking(checks, settings.override)
    waits = (
        bool(plan.live)
        and (plan.learns_newest or plan.config.window.hours < 24)
        and all(check.undecided for check in failed)
    )
    too_few = ["The rows are too few to tell. The next run takes them up again, with its own."]
    return StepResult(
        status="running" if not failed else "waiting" if waits else "held",
        reasons=too_few + gate.reasons(failed) if failed and waits else gate.reasons(failed),
        override=None if failed else settings.override,
        evaluation=evaluation,
        gate=checks,
        remark=f"{sum(check.passed for check in checks)} of {len(checks)} gate checks passed",
    )


def new_release(splits: Splits, summary: RunSummary) -> Release:
    """The ledger's record for the run's model. The ledger gives it its version."""
    plan = splits.plan
    learnt = [s.period.day for s in splits.segments if s.role in ("train", "seen") and s.period.day]
    return Release(
        version=0,
        created=summary.started,
        run_id=plan.run_id,
        archive=plan.run_id,
        fingerprint=plan.fingerprints["run"],
        recipe=plan.fingerprints["recipe"],
        settings=plan.fingerprints["config"],
        previous=plan.live.version if plan.live else None,
        reason=summary.override,
        metrics=summary.metrics,
        rows=summary.rows,
        train_days=list(dict.fromkeys(learnt)),
        eval_day=[s for s in splits.segments if s.role != "quarantined"][-1].period.day,
        trained_on=splits.trained_on(),
        learnt_since=(plan.parent and plan.parent.learnt_since)
        or (learnt[0] if plan.learns_newest else None),
        period_hours=plan.config.window.hours,
        decided_by=next(
            (c.subject for c in summary.gate if c.name == "max_column_auc" and not c.passed), None
        ),
        leans_on=leaning_on(summary.evaluation.auc_without) if summary.evaluation else [],
    )


def leaning_on(auc_without: Mapping[str, float]) -> list[str]:
    """A release's `leans_on`, from its AUC with each column shuffled, and under `""` with none."""
    whole = auc_without.get("", 0.5)
    halved = [name for name, auc in auc_without.items() if auc - 0.5 < (whole - 0.5) / 2]
    return halved if whole >= _MAY_HIDE_A_LEAK else []


def _saw_rows(splits: Splits, ledger: Ledger) -> tuple[bool, bool]:
    """Whether the candidate, and the baseline, have trained on the gate's rows or on later ones."""
    plan, rows = splits.plan, splits.judged[0]
    learnt = plan.baseline.trained_on if plan.baseline else []
    if plan.learns_newest:  # The rows were chosen to be unseen, but a backfill's baseline knows their future.
        return False, any(start_of(item.day) > plan.periods[-1].start for item in learnt)
    saw = [overlaps(trained, rows.period, rows.start) for trained in (splits.trained_on(), learnt)]
    limit = plan.config.checks.max_repeated_share
    if not plan.has_days and limit is not None:  # Periods have been compared by their rows already.
        sketches = [splits.logs("train")[0].sketch]
        if plan.baseline and storage.is_file(uri := ledger.archive(plan.baseline).sketch):
            sketches.append(Sketch.from_bytes(storage.read_bytes(uri)))
        for at, sketch in enumerate(sketches):
            saw[at] |= plan.parsed(rows.key).sketch.copied_from(sketch) > (
                _COPIED if limit == "auto" else limit
            )
    return saw[0], saw[1]


def _served_auc(splits: Splits) -> float | None:
    """The lower end of the mean AUC with which the recent trusted periods were served."""
    verdicts = Verdicts(splits.plan.workdir).recent(_POOLED_PERIODS, until=splits.plan.periods[-1].start)
    found = [
        v.served.overall
        for v in verdicts.values()
        if v.trusted and v.served and v.served.overall.candidate.auc
    ]
    if not (clicks := sum(piece.clicks for piece in found)):
        return None
    aucs = [(piece.clicks / clicks, piece.candidate.auc) for piece in found if piece.candidate.auc]
    margin = math.sqrt(sum((share * (auc.value - auc.low)) ** 2 for share, auc in aucs))
    return sum(share * auc.value for share, auc in aucs) - margin
