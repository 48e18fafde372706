"""Tuner: searches for settings on the training rows alone, and hands the winner to the Trainer."""

import json
import posixpath
from typing import Any

from tfx.types import standard_artifacts

from clickrank import storage
from clickrank.config.plain_yaml import parse_yaml
from clickrank.config.recipes import as_text, with_values
from clickrank.runs import keys
from clickrank.runs.summary import StepResult
from clickrank.storage import store
from clickrank.tuning.search import search
from clickrank.tuning.space import search_space
from clickrank.tuning.study import STUDY_FILE
from components.step import StepComponent
from components.trainer import TrainerStep
from components.trials import objective_for

BEST_FILE = "best_hyperparameters.txt"
"""TFX's name for it. It holds the JSON of a KerasTuner `HyperParameters`."""


class TunerStep(TrainerStep):
    """Its trials are the Trainer's job with other settings and fewer rows."""

    NAME = "Tuner"
    OUTPUTS = {"best_hyperparameters": standard_artifacts.HyperParameters}

    def work(self) -> StepResult:
        config, job, settings = self.config, self._job(), self.config.tuning
        continued = self.plan.has_days and config.warm_start.enabled
        space = search_space(config, continued=continued, keep_shape=continued)
        key = store.digest(  # Without the budget, so that a larger one goes on from the same trials.
            posixpath.basename(posixpath.dirname(job.features_dir)),
            keys.recipe(with_values(config, {"tuning.enabled": False})),
            self.plan.parent and self.plan.parent.archive,
            (space, settings.validation_fraction, settings.early_stopping_rows, keys.code("models")),
        )
        scratch = storage.join(self.plan.workdir.store, "models", f"{key}.{self.run_id}")
        folder = storage.join(settings.trials_dir or posixpath.dirname(scratch), key)
        storage.remove(scratch)
        objective = objective_for(job, scratch, lambda job_uri: self.platform.train(job_uri, self.run_id))
        study = search(config, space, objective, folder)
        storage.remove(scratch)

        output, values = self.outputs["best_hyperparameters"].uri, study.winner.values
        storage.write_bytes(storage.join(output, BEST_FILE), json.dumps(hyperparameters(values)).encode())
        study.save(storage.join(output, STUDY_FILE))
        chosen = ", ".join(f"{name}={as_text(value)}" for name, value in values.items())
        note = f"The Tuner chose {chosen}." if values else "No trial of the Tuner surely beat the config."
        return StepResult(store_keys=[key], notes=[note], remark=f"{len(study.trials)} trials")


class TunedTrainerStep(TrainerStep):
    INPUTS = TrainerStep.INPUTS | {"hyperparameters": standard_artifacts.HyperParameters}

    def work(self) -> StepResult:
        best = json.loads(storage.read_bytes(storage.join(self.inputs["hyperparameters"].uri, BEST_FILE)))
        values = {k: parse_yaml(v, BEST_FILE) if isinstance(v, str) else v for k, v in best["values"].items()}
        self.config = with_values(self.config, values)
        fingerprints = self.plan.fingerprints | {"config": keys.recipe(self.config)}  # For the store's key.
        self.plan = self.plan.model_copy(update={"config": self.config, "fingerprints": fingerprints})
        return super().work()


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


class TunedTrainer(StepComponent, step=TunedTrainerStep):
    """The Trainer, with the Tuner's `hyperparameters` as a further input."""
