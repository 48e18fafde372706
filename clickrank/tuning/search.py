"""Searches a space with Optuna's tree-structured Parzen estimator, for the lowest validation log loss."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState

from clickrank import progress, storage
from clickrank.config import Config
from clickrank.config.recipes import with_values
from clickrank.config.tuning import Range
from clickrank.errors import ConfigError, HeldError
from clickrank.judging.metrics.histogram import ScoreHistogram, row_losses
from clickrank.tuning.space import Space, takes_whole_numbers
from clickrank.tuning.study import STUDY_FILE, Study, Trial

Fit = Callable[[Config], np.ndarray]
"""Trains a config, and gives the validation rows' probabilities [rows]."""
_RANDOM_TRIALS, _TRIALS_BEFORE_STOPPING = 8, 4
_FIRST_SCORES = "first_trial.float32"


@dataclass(frozen=True)
class Objective:
    labels: np.ndarray
    weights: np.ndarray
    fit: Fit
    fit_quarter: Fit | None = None
    """The same on a quarter of the training rows. Without it no trial stops early."""

    def log_loss(self, scores: np.ndarray) -> float:
        if (loss := ScoreHistogram.of(self.labels, scores, self.weights).log_loss()) is None:
            raise HeldError("The model gives no probabilities for the validation rows.")
        return loss

    def measure(self, scores: np.ndarray, first: np.ndarray) -> dict[str, Any]:
        """A complete trial's figures, given the first trial's scores too."""
        loss = self.log_loss(scores)
        change = row_losses(self.labels, scores) - row_losses(self.labels, first)
        pulls = self.weights * (change - np.average(change, weights=self.weights))
        return {
            "log_loss": loss,
            "auc": ScoreHistogram.of(self.labels, scores, self.weights).auc(),
            "standard_error": float(np.linalg.norm(pulls) / self.weights.sum(dtype=np.float64)),
        }


def search(config: Config, space: Space, objective: Objective, folder: str) -> Study:
    """Runs trials until `config.tuning`'s budget is spent, beginning with those that `folder` has recorded.

    Each trial's draw depends only on the seed and on the trials before it, so a kill changes no result.
    """
    study, first = _begin(config, objective, folder)
    distributions = {key: _distribution(config, key, values) for key, values in space.items()}
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    optimizer = optuna.create_study(pruner=optuna.pruners.MedianPruner(_TRIALS_BEFORE_STOPPING))
    optimizer.add_trials([_for_optuna(trial, distributions) for trial in study.trials[1:]])
    while not study.is_spent(config.tuning):
        seed = config.training.seed + len(study.trials)
        optimizer.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
        started, asked = time.monotonic(), optimizer.ask(distributions)
        trial = _run(config, asked, objective, first)
        optimizer.tell(asked, trial.log_loss, _state(trial))
        _record(study, trial, started, folder)
    return study


def _begin(config: Config, objective: Objective, folder: str) -> tuple[Study, np.ndarray]:
    """The study with at least its first trial, and that trial's scores."""
    study_uri, scores_uri = (storage.join(folder, name) for name in (STUDY_FILE, _FIRST_SCORES))
    if storage.is_file(study_uri) and storage.is_file(scores_uri):
        study, first = Study.load(study_uri), np.frombuffer(storage.read_bytes(scores_uri), np.float32)
        progress.current().message(f"Going on from {len(study.trials)} recorded trial(s).")
        return study, first
    study, started = Study(), time.monotonic()
    first = objective.fit(config).astype(np.float32)
    storage.write_bytes(scores_uri, first.tobytes())
    _record(study, Trial(**objective.measure(first, first)), started, folder)
    return study, first


def _run(config: Config, asked: optuna.Trial, objective: Objective, first: np.ndarray) -> Trial:
    trial = Trial(values={key: _value(drawn) for key, drawn in asked.params.items()})
    try:
        config = with_values(config, trial.values)
        if objective.fit_quarter:
            trial.early_log_loss = objective.log_loss(objective.fit_quarter(config))
            asked.report(trial.early_log_loss, 0)
            if asked.should_prune():
                return trial.model_copy(update={"state": "stopped"})
        return trial.model_copy(update=objective.measure(objective.fit(config), first))
    except (ConfigError, HeldError) as error:  # Values that do not fit together, or that diverge.
        return trial.model_copy(update={"state": "failed", "reason": str(error).partition(". ")[0]})


def _record(study: Study, trial: Trial, started: float, folder: str) -> None:
    trial.seconds = time.monotonic() - started
    study.trials.append(trial)
    study.save(storage.join(folder, STUDY_FILE))
    progress.current().message(f"Trial {len(study.trials)}: {trial}")


def _distribution(config: Config, key: str, values: Any) -> BaseDistribution:
    if isinstance(values, list):  # Optuna takes no list as a choice, so each is JSON.
        return CategoricalDistribution([json.dumps(value) for value in values])
    bounds = Range(**values)
    if takes_whole_numbers(config, key, bounds):
        return IntDistribution(int(bounds.low), int(bounds.high), log=bounds.log)
    return FloatDistribution(bounds.low, bounds.high, log=bounds.log)


def _value(drawn: str | float) -> Any:
    return json.loads(drawn) if isinstance(drawn, str) else drawn


def _state(trial: Trial) -> TrialState:
    """A failed trial counts as pruned, since the sampler learns nothing from Optuna's failed ones."""
    return TrialState.COMPLETE if trial.state == "complete" else TrialState.PRUNED


def _for_optuna(trial: Trial, distributions: dict[str, BaseDistribution]) -> optuna.trial.FrozenTrial:
    early = trial.early_log_loss
    return optuna.trial.create_trial(
        state=_state(trial),
        value=trial.log_loss if trial.state == "complete" else early,
        params={
            key: json.dumps(value) if isinstance(distributions[key], CategoricalDistribution) else value
            for key, value in trial.values.items()
        },
        distributions=distributions,
        intermediate_values={} if early is None else {0: early},
    )
