"""Tuner: the step `tune`, with its winner as TFX's hyperparameters."""

import json
from typing import Any

from tfx.types import standard_artifacts

from clickrank import storage
from clickrank.config.recipes import as_text
from clickrank.runs.dataset import Dataset
from clickrank.tuning.study import Study
from clickrank_steps.env import Env
from clickrank_steps.transform import Features
from clickrank_steps.tune import tune
from components.step import Step, StepComponent
from components.trainer import TrainerStep

BEST_FILE = "best_hyperparameters.txt"
"""TFX's name for it. It holds the JSON of a KerasTuner `HyperParameters`."""


class TunerStep(Step):
    NAME, RESULT = "Tuner", "best_hyperparameters"
    INPUTS = TrainerStep.INPUTS
    OUTPUTS = {"best_hyperparameters": standard_artifacts.HyperParameters}
    ARGUMENTS = {"plan": Dataset, "transform_graph": Features}

    def call(self, dataset: Dataset, features: Features, env: Env) -> Study:
        study = tune(dataset, features, env)
        best = json.dumps(hyperparameters(study.winner.values)).encode()
        storage.write_bytes(storage.join(self.outputs["best_hyperparameters"].uri, BEST_FILE), best)
        return study


def hyperparameters(values: dict[str, Any]) -> dict[str, Any]:
    """As KerasTuner's `HyperParameters.get_config` has them. It takes no list or null, so those are text."""
    plain = {
        key: value if isinstance(value, int | float) else as_text(value) for key, value in values.items()
    }
    space = [
        {"class_name": "Fixed", "config": {"name": key, "conditions": [], "value": value}}
        for key, value in plain.items()
    ]
    return {"space": space, "values": plain}


class Tuner(StepComponent, step=TunerStep):
    pass
