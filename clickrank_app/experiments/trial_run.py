"""The first steps of a run, in a scratch work folder. They release nothing."""

from dataclasses import dataclass

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import HeldError, InputError
from clickrank.runs import lifecycle
from clickrank.runs.dataset import Dataset
from clickrank.runs.training_job import TrainingResult
from clickrank.tuning.study import Study
from clickrank_app.experiments.record import Cost
from clickrank_steps.env import Env, Stop
from clickrank_steps.ingest import ingest
from clickrank_steps.review import review
from clickrank_steps.run import Performer
from clickrank_steps.train import Candidate, train
from clickrank_steps.transform import transform
from clickrank_steps.tune import tune
from components.exports import export_periods
from components.platform import Platform


@dataclass(frozen=True)
class TrialRun:
    env: Env
    step: Performer
    dataset: Dataset

    @classmethod
    def reviewed(cls, config: Config) -> "TrialRun":
        """Has the logs read and checked. Raises `InputError` if nothing in them can be learnt from."""
        platform = Platform(config)
        step = Performer(config, env := platform.env(lifecycle.new_run_id()))
        lifecycle.start(config, env.run_id)
        export_periods(config, platform.stock_beam_args())
        try:
            return cls(env, step, step("DataChecks", review, step("ExampleGen", ingest, config)))
        except Stop as stop:
            raise InputError(str(stop)) from None

    def search(self) -> Study:
        return self.step("Tuner", tune, self.dataset, self.step("Transform", transform, self.dataset))

    def train(self) -> Candidate:
        """Raises `HeldError` if training diverges."""
        features = self.step("Transform", transform, self.dataset)
        try:
            study = (
                self.step("Tuner", tune, self.dataset, features)
                if self.dataset.plan.config.tuning.enabled
                else None
            )
            return self.step("Trainer", train, self.dataset, features, study)
        except Stop as stop:
            raise HeldError(str(stop)) from None


def cost_of(training: TrainingResult, model_dir: str) -> Cost:
    size = sum(storage.walk(model_dir).values())
    return Cost(training_seconds=training.seconds, parameters=training.parameters, model_bytes=size)
