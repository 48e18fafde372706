"""Evaluator: measures the exported model and the live one on the same raw rows, and applies the gate."""

from concurrent.futures import ThreadPoolExecutor

from tfx.types import standard_artifacts

from clickrank import storage
from clickrank.errors import ClickrankError
from clickrank.judging import gate
from clickrank.judging.metrics.importance import permutation_importance
from clickrank.runs.plan import overlaps
from clickrank.runs.summary import StepResult
from components.evaluation import evaluate
from components.step import Step, StepComponent
from components.tfma_files import write_tfma_result
from transforms.scorer import Scorer


class EvaluatorStep(Step):
    NAME = "Evaluator"
    INPUTS = {"examples": standard_artifacts.Examples, "model": standard_artifacts.Model}
    OUTPUTS = {"evaluation": standard_artifacts.ModelEvaluation, "blessing": standard_artifacts.ModelBlessing}

    def work(self) -> StepResult:
        plan, config = self.plan, self.config
        rows, live = self.splits.segments[-1], plan.baseline
        models = {"candidate": self.stored("model")}
        live_fault = None
        if live:
            live_dir = self.platform.ledger().model_dir(live)
            if not (live_fault := self._cannot_score(live_dir)):
                models["live"] = live_dir
        folder = self.outputs["evaluation"].uri
        scorer, day = Scorer(models["candidate"], shared=True), plan.parsed(rows.key)
        names = [column.name for column in scorer.columns]
        with ThreadPoolExecutor(1) as pool:  # Beam's start and its last stages leave cores idle.
            importance = pool.submit(
                permutation_importance, day.sample, config.data.label.name, names, scorer.score
            )
            evaluation = evaluate(config, self.platform.beam_args(), day, models, folder)
        if not evaluation.overall.candidate.not_finite:
            evaluation.importance = importance.result()

        facts = gate.Circumstances(
            live_version=live.version if live else None,
            live_fault=live_fault,
            candidate_saw_rows=overlaps(self.splits.trained_on(), rows.period, rows.start),
            live_saw_rows=overlaps(live.trained_on if live else [], rows.period, rows.start),
            rolled_back=plan.repeats_rollback(evaluation.overall.candidate.figures()),
        )
        checks = gate.judge(evaluation, facts, config.gate)
        blocking = gate.blocking(checks, config.gate.override)
        write_tfma_result(evaluation, not blocking, config, models["candidate"], folder)
        blessing = self.outputs["blessing"]
        blessing.set_int_custom_property("blessed", int(not blocking))
        storage.write_bytes(storage.join(blessing.uri, "NOT_BLESSED" if blocking else "BLESSED"), b"")
        return StepResult(
            status="held" if blocking else "running",
            reasons=[check.message for check in blocking],
            override=None if blocking else config.gate.override,
            evaluation=evaluation,
            gate=checks,
            remark=f"{sum(check.passed for check in checks)} of {len(checks)} gate checks passed",
        )

    def _cannot_score(self, model_dir: str) -> str | None:
        """Why a released model cannot score this run's rows, if it cannot."""
        try:
            needed = Scorer(model_dir, shared=True).columns
        except (ClickrankError, OSError) as error:
            return str(error).rstrip(".")
        columns = self.config.data.columns
        parsed = {(c.name, "categorical" if c.kind in ("key", "slice") else c.kind, c.width) for c in columns}
        lost = [column.name for column in needed if (column.name, column.kind, column.width) not in parsed]
        return f"it reads {', '.join(lost)}, which data.columns lacks or types differently" if lost else None


class Evaluator(StepComponent, step=EvaluatorStep):
    pass
