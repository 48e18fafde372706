"""Evaluate: measures the exported model and the baseline on the same raw rows, and applies the gate."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow as pa

from clickrank import storage
from clickrank.judging import gate
from clickrank.judging.figures import column_aucs
from clickrank.judging.metrics.comparison import commonest_values
from clickrank.judging.metrics.importance import permutation_importance
from clickrank.judging.results import Check, Evaluation
from clickrank.logs.periods.pieces import SAMPLE_ROWS
from clickrank.runs.dataset import Dataset
from clickrank.runs.gating import Approval, gate_checks
from clickrank.runs.plan import RunPlan
from clickrank.schema.counters import COUNTS
from clickrank.schema.task import Task
from clickrank_steps import counters
from clickrank_steps.env import Env, Stop
from clickrank_steps.item_rates import item_rates
from clickrank_steps.learner import Model
from clickrank_steps.scoring import AS_SERVED, WITHOUT_LIVE, Scoring, Work, load_fault
from clickrank_steps.train import Candidate
from clickrank_steps.transform import Features


def evaluate(dataset: Dataset, features: Features, candidate: Candidate, env: Env) -> Approval:
    """Stops the run unless the candidate passes the gate."""
    plan, config, baseline = dataset.plan, dataset.plan.config, dataset.plan.baseline
    models = {"candidate": candidate.model_dir}
    live_fault = load_fault(env.ledger.model_dir(baseline), env) if baseline else None
    if baseline and not live_fault:
        models["live"] = env.ledger.model_dir(baseline)
    scoring = Scoring.of(plan, env, models, storage.join(env.scores, "gate"), {"live": baseline})
    if baseline and not live_fault and (missing := scoring.missing_inputs("live", dataset.judged[-1].period)):
        env.report(
            notes=[
                f"Version {baseline.version} reads {', '.join(missing)}, and was compared without that input."
            ]
        )
    evaluation, sample = _measure(
        dataset, scoring, storage.join(features.folder(env.workdir), counters.FOLDER), env
    )
    for column in (column for column in config.task.further if not column.numeric):
        evaluation.labels[column.name].column_aucs = column_aucs(
            sample, config.data.inputs, config.task.outcome(sample, column)
        )
    checks = gate_checks(dataset, env.ledger, evaluation, sample, live_fault)
    env.report(evaluation=evaluation, gate=checks)
    env.report(remark=f"{sum(check.passed for check in checks)} of {len(checks)} gate checks passed")
    if failed := gate.blocking(checks, config.gate.override):
        raise _refusal(plan, failed)
    env.report(override=config.gate.override)
    return Approval.of(evaluation, checks)


def _refusal(plan: RunPlan, failed: list[Check]) -> Stop:
    if plan.live and plan.split.outlives_bad_files and all(check.undecided for check in failed):
        too_few = "There are too few rows to judge the model. The next run adds them to its own."
        return Stop("waiting", too_few, *gate.reasons(failed))
    return Stop("held", *gate.reasons(failed))


def _measure(dataset: Dataset, scoring: Scoring, counts_dir: str, env: Env) -> tuple[Evaluation, pa.Table]:
    """The figures on the gate's rows, and a sample of those rows."""
    config, works, samples = dataset.plan.config, list[Work](), list[pa.Table]()
    for segment in dataset.judged:
        part = ["holdout" if segment.role == "eval" else "reserve"] * dataset.plan.split.trains_later
        works += [
            Work(piece, ("all", *part), (segment.period.start, counts_dir)) for piece in segment.rows.pieces
        ]
    scoring = scoring.with_live_counts(dataset.plan, dataset.trusted, [s.period for s in dataset.judged], env)
    if config.live_layout:
        works += [work._replace(sets=(WITHOUT_LIVE,)) for work in works if "reserve" not in work.sets]
    if config.counter_layout:
        works += [Work(piece, (AS_SERVED,)) for piece in dataset.judged[-1].rows.pieces]
    for segment in reversed(dataset.judged):
        if sum(map(len, samples)) < SAMPLE_ROWS:
            samples.append(_with_counts(segment.rows.sample, (segment.period.start, counts_dir), scoring))
    sample = pa.concat_tables(reversed(samples))
    scoring = replace(scoring, slices={name: commonest_values(sample[name]) for name in config.gate.slices})
    learnt = [(s.period.start, s.rows) for s in dataset.segments if s.role in ("seen", "train")]
    scoring = replace(scoring, item_rates=item_rates(learnt, config, env, "gate"))
    is_large = any(map(env.learner.is_large, scoring.models.values()))
    with ThreadPoolExecutor(1) as pool:  # The runner's start and its last items leave cores idle.
        found = scoring.run(works, env) if is_large else None
        importance = pool.submit(_importance, scoring.load(scoring.models["candidate"]), sample, config.task)
        found = found or scoring.run(works, env)
    evaluation = found["all"]
    for name in {"holdout", "reserve", AS_SERVED, WITHOUT_LIVE} & set(found):
        setattr(evaluation, name, found[name].overall)
        for label, own in evaluation.labels.items():
            setattr(own, name, found[name].labels[label].overall)
    if not evaluation.overall.candidate.not_finite:
        evaluation.importance, evaluation.auc_without = importance.result()
    return evaluation, sample


def _with_counts(rows: pa.Table, when: tuple[int, str], scoring: Scoring) -> pa.Table:
    if (counts := scoring.counts_at(when, rows.to_batches()[0])) is None:
        return rows
    return rows.append_column(COUNTS, pa.FixedSizeListArray.from_arrays(counts.ravel(), counts.shape[1]))


def _importance(model: Model, sample: pa.Table, task: Task) -> tuple[dict[str, float], dict[str, float]]:
    def score(rows: pa.RecordBatch, shuffled: Sequence[str], order: np.ndarray) -> np.ndarray:
        """A column's counts are shuffled along with it. The sample has no live counts."""
        if not (layout := model.counters):
            return model.predict(rows)[0]
        counts = rows[COUNTS].flatten().to_numpy().reshape(len(rows), -1).copy()
        for counter in (counter for counter in layout.counters if set(shuffled) & set(counter)):
            counts[:, layout.place(counter)] = counts[order, layout.place(counter)]
        return model.predict_with_counts(rows, counts)[0]

    return permutation_importance(sample, task, [column.name for column in model.columns], score)
