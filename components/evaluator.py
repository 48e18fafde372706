"""Evaluator: measures the exported model and the baseline on the same raw rows, and applies the gate."""

import posixpath
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
from tfx.types import standard_artifacts

from clickrank import storage
from clickrank.judging.figures import column_aucs
from clickrank.judging.metrics.comparison import commonest_values
from clickrank.judging.metrics.importance import permutation_importance
from clickrank.logs.periods.parsed_log import SAMPLE_ROWS
from clickrank.runs.gating import pass_gate
from clickrank.runs.summary import StepResult
from clickrank.schema.counters import COUNTS
from clickrank.storage.parquet import read_table
from components.evaluation import RowGroup, Scoring, load_fault, lost_columns, read_counts, row_groups
from components.step import PLAN, Step, StepComponent
from components.tfma_files import write_tfma_result
from components.transform import counts_dir
from transforms.graph.transform_graph import as_lists
from transforms.scorer import Scorer


class EvaluatorStep(Step):
    NAME = "Evaluator"
    INPUTS = {
        **PLAN,
        "examples": standard_artifacts.Examples,
        "model": standard_artifacts.Model,
        "transform_graph": standard_artifacts.TransformGraph,
    }
    OUTPUTS = {"evaluation": standard_artifacts.ModelEvaluation, "blessing": standard_artifacts.ModelBlessing}

    def work(self) -> StepResult:
        config, baseline, ledger = self.config, self.plan.baseline, self.platform.ledger()
        models, folder, notes = {"candidate": self.stored("model")}, self.outputs["evaluation"].uri, []
        live_fault = load_fault(ledger.model_dir(baseline)) if baseline else None
        if baseline and not live_fault:
            models["live"] = ledger.model_dir(baseline)
            if lost := lost_columns(Scorer(models["live"], shared=True), config):
                notes.append(
                    f"Version {baseline.version} reads {', '.join(lost)}, and was compared with that missing."
                )
        groups = self._row_groups()
        sample, layout = self._sample(groups), config.counter_layout
        slices = {name: commonest_values(sample[name]) for name in config.gate.slices}
        counted = layout.single_columns if layout else ()
        scoring, beam_args = Scoring(config, models, folder, slices, counted), self.platform.beam_args()
        # Beam's start and its last stages leave cores idle, which the importances take.
        with scoring.one_export_at_a_time(groups, beam_args) as scoring, ThreadPoolExecutor(1) as pool:
            importance = pool.submit(self._importance, Scorer(models["candidate"], shared=True), sample)
            found = scoring.run(groups, beam_args)
        evaluation = found["all"]
        for name in {"holdout", "reserve", "as_served"} & set(found):
            setattr(evaluation, name, found[name].overall)
            for label, own in evaluation.labels.items():
                setattr(own, name, found[name].labels[label].overall)
        if not evaluation.overall.candidate.not_finite:
            evaluation.importance, evaluation.auc_without = importance.result()
        for column in (column for column in config.task.further if not column.numeric):
            evaluation.labels[column.name].column_aucs = column_aucs(sample, config.data, column)
        result = pass_gate(self.splits, ledger, evaluation, column_aucs(sample, config.data), live_fault)

        blessed = result.status == "running"
        write_tfma_result(evaluation, blessed, config, models["candidate"], folder)
        blessing = self.outputs["blessing"]
        blessing.set_int_custom_property("blessed", int(blessed))
        storage.write_bytes(storage.join(blessing.uri, "BLESSED" if blessed else "NOT_BLESSED"), b"")
        return result.model_copy(update={"notes": notes})

    def _row_groups(self) -> list[RowGroup]:
        entry, judged, groups = posixpath.dirname(self.stored("transform_graph")), self.splits.judged, []
        for segment in judged:
            part = ["holdout" if segment.role == "eval" else "reserve"] if self.plan.learns_newest else []
            counts = counts_dir(entry, segment.key) if self.config.counter_layout else None
            groups += row_groups(self.plan.parsed(segment.key), "all", *part, counts_dir=counts)
        if self.config.counter_layout:
            groups += row_groups(self.plan.parsed(judged[-1].key), "as_served")
        return groups

    def _sample(self, groups: list[RowGroup]) -> pa.Table:
        """Some of the gate's rows, with their counts if they have any."""
        if not self.config.counter_layout:
            return pa.concat_tables(self.plan.parsed(segment.key).sample for segment in self.splits.judged)
        pieces: list[pa.Table] = []
        for group in reversed(groups):
            if group.counts and sum(map(len, pieces)) < SAMPLE_ROWS:
                counts = as_lists(read_counts(group.counts, group.group))
                pieces.append(read_table(group.uri, group=group.group).append_column(COUNTS, counts))
        return pa.concat_tables(pieces)

    def _importance(self, scorer: Scorer, sample: pa.Table) -> tuple[dict[str, float], dict[str, float]]:
        def score(rows: pa.RecordBatch, shuffled: Sequence[str], order: np.ndarray) -> np.ndarray:
            """A column's counts are shuffled along with it."""
            if not (layout := scorer.counters):
                return scorer.score(rows)
            counts = rows[COUNTS].flatten().to_numpy().reshape(len(rows), -1).copy()
            for counter in (counter for counter in layout.counters if set(shuffled) & set(counter)):
                counts[:, layout.place(counter)] = counts[order, layout.place(counter)]
            return scorer.score_with_counts(rows, counts)

        return permutation_importance(sample, self.config.task, [c.name for c in scorer.columns], score)


class Evaluator(StepComponent, step=EvaluatorStep):
    pass
