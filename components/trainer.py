"""Trainer: the step `train`, with the export and its TensorBoard logs as TFX's artifacts."""

from tfx.types import standard_artifacts

from clickrank import storage
from clickrank.runs.dataset import Dataset
from clickrank.runs.training_job import TENSORBOARD_DIR
from clickrank.tuning.study import Study
from clickrank_steps.env import Env
from clickrank_steps.train import Candidate, train
from clickrank_steps.transform import Features
from components.step import PLAN, Step, StepComponent


class TrainerStep(Step):
    NAME, RESULT = "Trainer", "model"
    INPUTS = {
        **PLAN,
        "examples": standard_artifacts.Examples,
        "transformed_examples": standard_artifacts.Examples,
        "transform_graph": standard_artifacts.TransformGraph,
    }
    OPTIONAL_INPUTS = {"hyperparameters": standard_artifacts.HyperParameters}
    OUTPUTS = {"model": standard_artifacts.Model, "model_run": standard_artifacts.ModelRun}
    ARGUMENTS = {"plan": Dataset, "transform_graph": Features, "hyperparameters": Study}

    def call(self, dataset: Dataset, features: Features, study: Study | None, env: Env) -> Candidate:
        candidate = train(dataset, features, study, env)
        self.expose("model", candidate.model_dir, below="Format-Serving")
        self.expose("model_run", storage.join(candidate.job.output_dir, TENSORBOARD_DIR))
        return candidate


class Trainer(StepComponent, step=TrainerStep):
    pass
