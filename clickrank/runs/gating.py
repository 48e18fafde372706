"""Puts a candidate's figures before the gate, and makes the release of one that passes."""

import math
from collections.abc import Mapping
from datetime import datetime

import pyarrow as pa

from clickrank import storage
from clickrank.judging import gate
from clickrank.judging.figures import column_aucs
from clickrank.judging.label_gate import judge_labels
from clickrank.judging.leaks import find_signatures
from clickrank.judging.own_code import own_checks
from clickrank.judging.results import Check, Evaluation
from clickrank.logs.periods.names import start_of
from clickrank.logs.periods.sketch import HASH_VERSION, Sketch
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release
from clickrank.releases.verdicts import Verdicts
from clickrank.runs.dataset import Dataset
from clickrank.runs.lineage import overlaps
from clickrank.runs.roles import has_same_holdout
from clickrank.runs.summary import StepResult
from clickrank.storage.documents import Document

_POOLED_PERIODS = 14
_COPIED = 0.3
_MAY_HIDE_A_LEAK = 0.85


class Approval(Document):
    """What the gate found of a candidate that may be released."""

    metrics: dict[str, float | None]
    decided_by: str | None = None
    leans_on: list[str] = []
    vetoes: list[str] = []
    """The objections of added components."""

    @classmethod
    def of(cls, evaluation: Evaluation, checks: list[Check]) -> "Approval":
        return cls(
            metrics=evaluation.overall.candidate.all_figures(),
            decided_by=next((c.subject for c in checks if c.name == "max_column_auc" and c.subject), None),
            leans_on=leaning_on(evaluation.auc_without),
        )


def gate_checks(
    dataset: Dataset,
    ledger: Ledger,
    evaluation: Evaluation,
    sample: pa.Table,
    live_fault: str | None = None,
) -> list[Check]:
    plan, config, baseline = dataset.plan, dataset.plan.config, dataset.plan.baseline
    candidate_saw, live_saw = _saw_rows(dataset, ledger)
    outcome = config.task.outcome(sample, config.task.label)
    facts = gate.Circumstances(
        live_version=baseline.version if baseline else None,
        live_fault=live_fault,
        candidate_saw_rows=candidate_saw,
        live_saw_rows=live_saw,
        rolled_back=plan.repeats_rollback(evaluation.overall.candidate.figures()),
        routine=bool(plan.parent and plan.keeps_recipe),
        live_auc=baseline.metrics.get("auc") if baseline else None,
        served_auc=_served_auc(dataset) if baseline and plan.split.has_periods else None,
        column_aucs=column_aucs(sample, config.data.inputs, outcome),
        signatures=[] if plan.split.has_periods else find_signatures(sample, config.data.inputs, outcome),
        allowed_column=baseline.decided_by if baseline else None,
        changed_recipe=bool(baseline and not plan.keeps_recipe),
    )
    return judge_labels(evaluation, facts, config.task, config.gate) + own_checks(evaluation, config.code)


def new_release(dataset: Dataset, approval: Approval, created: datetime) -> Release:
    """The ledger's record for the run's model. The ledger gives it its version."""
    plan = dataset.plan
    learnt = [s.period.day for s in dataset.segments if s.role in ("train", "seen") and s.period.day]
    return Release(
        version=0,
        created=created,
        run_id=plan.run_id,
        archive=plan.run_id,
        fingerprint=plan.fingerprints["run"],
        settings=plan.fingerprints["config"],
        previous=plan.live.version if plan.live else None,
        reason=plan.config.gate.override,
        metrics=approval.metrics,
        rows=StepResult(days=dataset.reports()).rows,
        train_days=list(dict.fromkeys(learnt)),
        eval_day=dataset.by_period()[-1][0].period.day,
        trained_on=dataset.trained_on(),
        learnt_since=(plan.parent and plan.parent.learnt_since)
        or (learnt[0] if plan.split.trains_later else None),
        period_hours=plan.config.window.hours,
        hash_version=HASH_VERSION,
        decided_by=approval.decided_by,
        leans_on=approval.leans_on,
    )


def leaning_on(auc_without: Mapping[str, float]) -> list[str]:
    """A release's `leans_on`, from its AUC with each column shuffled, and under `""` with none."""
    whole = auc_without.get("", 0.5)
    halved = [name for name, auc in auc_without.items() if auc - 0.5 < (whole - 0.5) / 2]
    return halved if whole >= _MAY_HIDE_A_LEAK else []


def _saw_rows(dataset: Dataset, ledger: Ledger) -> tuple[bool, bool]:
    """Whether the candidate, and the baseline, have trained on the gate's rows or on later ones."""
    plan, first, baseline = dataset.plan, dataset.judged[0], dataset.plan.baseline
    learnt = baseline.trained_on if baseline else []
    if (
        plan.split.trains_later
    ):  # The rows were chosen to be unseen, but a backfill's baseline knows their future.
        return False, any(start_of(item.day) > plan.periods[-1].start for item in learnt)
    start, holdout = first.period.log.rows - first.rows.rows, first.rows.filter and first.rows.filter.holdout
    if (
        holdout
        and holdout.kind == "share"
        and baseline
        and not has_same_holdout(baseline, first.period, plan)
    ):
        return False, overlaps(learnt, first.period)
    saw = [overlaps(trained, first.period, start) for trained in (dataset.trained_on(), learnt)]
    limit = plan.config.checks.max_repeated_share
    if holdout and limit is not None:  # Whole periods have been compared by their rows already.
        sketches = [dataset.rows("train")[0].sketch]
        if baseline and storage.is_file(uri := ledger.archive(baseline).sketch):
            sketches.append(Sketch.from_bytes(storage.read_bytes(uri)))
        for at, sketch in enumerate(sketches):
            saw[at] |= first.rows.sketch.copied_from(sketch) > (_COPIED if limit == "auto" else limit)
    return saw[0], saw[1]


def _served_auc(dataset: Dataset) -> float | None:
    """The lower end of the mean AUC with which the recent trusted periods were served."""
    verdicts = Verdicts(dataset.plan.workdir).recent(_POOLED_PERIODS, until=dataset.plan.periods[-1].start)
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
