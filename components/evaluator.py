"""Evaluator: the step `evaluate`, with its figures in TFMA's files, and a blessing."""

from tfx.types import standard_artifacts

from clickrank import storage
from clickrank.runs.dataset import Dataset
from clickrank.runs.gating import Approval
from clickrank.runs.summary import StepResult
from clickrank_steps.env import Env
from clickrank_steps.evaluate import evaluate
from clickrank_steps.train import Candidate
from clickrank_steps.transform import Features
from components.step import PLAN, Step, StepComponent
from components.tfma_files import write_tfma_result


class EvaluatorStep(Step):
    NAME, RESULT = "Evaluator", "blessing"
    INPUTS = {
        **PLAN,
        "examples": standard_artifacts.Examples,
        "model": standard_artifacts.Model,
        "transform_graph": standard_artifacts.TransformGraph,
    }
    OUTPUTS = {"evaluation": standard_artifacts.ModelEvaluation, "blessing": standard_artifacts.ModelBlessing}
    ARGUMENTS = {"plan": Dataset, "transform_graph": Features, "model": Candidate}

    def call(self, dataset: Dataset, features: Features, candidate: Candidate, env: Env) -> Approval:
        self._model_dir = candidate.model_dir
        return evaluate(dataset, features, candidate, env)

    def describe(self, found: StepResult, env: Env) -> None:
        assert found.evaluation
        blessed, blessing = found.status == "running", self.outputs["blessing"]
        write_tfma_result(
            found.evaluation, blessed, self.config, self._model_dir, self.outputs["evaluation"].uri
        )
        self.expose("evaluation", storage.join(env.scores, "gate"))
        blessing.set_int_custom_property("blessed", int(blessed))
        storage.write_bytes(storage.join(blessing.uri, "BLESSED" if blessed else "NOT_BLESSED"), b"")


class Evaluator(StepComponent, step=EvaluatorStep):
    pass
