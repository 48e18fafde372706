"""Evaluator: measures the exported model and the live one on the same raw rows, and applies the gate."""

from concurrent.futures import ThreadPoolExecutor

from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types import ComponentSpec, standard_artifacts
from tfx.types.component_spec import ChannelParameter

from clickrank import storage
from clickrank.errors import ClickrankError
from clickrank.judging import gate
from clickrank.judging.metrics.importance import permutation_importance
from clickrank.runs import lifecycle
from clickrank.runs.plan import overlaps
from components.evaluation import evaluate
from components.ledger import open_ledger
from components.step import Step, StepComponent
from components.tfma_files import write_tfma_result
from transforms.scorer import Scorer


class Executor(Step):
    NAME = "Evaluator"

    def work(self) -> str:
        plan, config, summary = self.plan, self.plan.config, self.summary
        rows, live = plan.segments[-1], plan.baseline
        models = {"candidate": self.stored("model")}
        live_fault = None
        if live:
            live_dir = open_ledger(config).model_dir(live)
            if not (live_fault := self._cannot_score(live_dir)):
                models["live"] = live_dir
        folder = self.outputs["evaluation"].uri
        scorer, day = Scorer(models["candidate"], shared=True), plan.day(rows)
        names = [column.name for column in scorer.columns]
        with ThreadPoolExecutor(1) as pool:  # Beam's start and its last stages leave cores idle.
            importance = pool.submit(
                permutation_importance, day.sample, config.data.label.name, names, scorer.score
            )
            summary.evaluation = evaluation = evaluate(config, day, models, folder)
        if not evaluation.overall.candidate.not_finite:
            evaluation.importance = importance.result()

        facts = gate.Circumstances(
            live_version=live.version if live else None,
            live_fault=live_fault,
            candidate_saw_rows=overlaps(plan.trained_on(), rows.source, rows.start),
            live_saw_rows=overlaps(live.trained_on if live else [], rows.source, rows.start),
            rolled_back=plan.rolled_back,
        )
        summary.gate = gate.judge(evaluation, facts, config.gate)
        blocking = gate.blocking(summary.gate, config.gate.override)
        if blocking:
            lifecycle.decide(summary, "held", [check.message for check in blocking])
        else:
            summary.override = config.gate.override
        write_tfma_result(evaluation, not blocking, config, models["candidate"], folder)
        blessing = self.outputs["blessing"]
        blessing.set_int_custom_property("blessed", int(not blocking))
        storage.write_bytes(storage.join(blessing.uri, "NOT_BLESSED" if blocking else "BLESSED"), b"")
        return f"{sum(check.passed for check in summary.gate)} of {len(summary.gate)} gate checks passed"

    def _cannot_score(self, model_dir: str) -> str | None:
        """Why a released model cannot score this run's rows, if it cannot."""
        try:
            needed = Scorer(model_dir, shared=True).columns
        except (ClickrankError, OSError) as error:
            return str(error).rstrip(".")
        columns = self.plan.config.data.columns
        parsed = {(c.name, "categorical" if c.kind in ("key", "slice") else c.kind, c.width) for c in columns}
        lost = [column.name for column in needed if (column.name, column.kind, column.width) not in parsed]
        return f"it reads {', '.join(lost)}, which data.columns lacks or types differently" if lost else None


class EvaluatorSpec(ComponentSpec):
    PARAMETERS: dict[str, object] = {}
    INPUTS = {
        "examples": ChannelParameter(type=standard_artifacts.Examples),
        "model": ChannelParameter(type=standard_artifacts.Model),
    }
    OUTPUTS = {
        "evaluation": ChannelParameter(type=standard_artifacts.ModelEvaluation),
        "blessing": ChannelParameter(type=standard_artifacts.ModelBlessing),
    }


class Evaluator(StepComponent):
    SPEC_CLASS = EvaluatorSpec
    EXECUTOR_SPEC = ExecutorClassSpec(Executor)
