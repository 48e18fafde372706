"""The search, on a made-up model whose error grows with the distance from one learning rate."""

import math

import numpy as np
import pytest

from clickrank.config import load_config
from clickrank.errors import HeldError
from clickrank.tuning.search import Objective, search
from clickrank.tuning.study import Study, Trial
from tests.clickrank.judging.scored_rows import sigmoid, world

RANDOM, LOGITS, LABELS = world(3000)
NOISE, BEST_RATE = RANDOM.normal(0, 1, len(LABELS)), 0.03
RATE = "training.dense_optimizer.learning_rate"
SPACE = {
    RATE: {"low": 0.001, "high": 0.1, "log": True},
    "model.top_mlp": [[8, 1], [16, 1]],
    "training.batch_size": {"low": 10, "high": 99},
}


def fit(config):
    return sigmoid(LOGITS + NOISE * math.log(config.training.dense_optimizer.learning_rate / BEST_RATE) / 2)


def run(folder, *sets, fit=fit, fit_quarter=None):
    objective = Objective(LABELS, np.ones(len(LABELS), np.float32), fit, fit_quarter)
    return search(load_config(sets=[f"{RATE}=0.004", *sets]), SPACE, objective, str(folder))


def test_it_finds_the_best_rate_and_begins_with_the_config(tmp_path):
    study = run(tmp_path, "tuning.trials=20")
    assert (len(study.trials), study.trials[0].values) == (20, {})
    assert study.winner.values[RATE] == pytest.approx(BEST_RATE, rel=0.5)
    assert isinstance(study.winner.values["training.batch_size"], int)
    assert study.winner.values["model.top_mlp"] in SPACE["model.top_mlp"]


def test_a_killed_search_goes_on_and_ends_as_one_that_was_not(tmp_path):
    calls = []

    def dying(config):
        calls.append(config)
        if len(calls) == 11:
            raise KeyboardInterrupt
        return fit(config)

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "killed", "tuning.trials=14", fit=dying, fit_quarter=fit)
    resumed = run(tmp_path / "killed", "tuning.trials=14", fit=dying, fit_quarter=fit)
    whole = run(tmp_path / "whole", "tuning.trials=14", fit_quarter=fit)
    assert [(t.values, t.state) for t in resumed.trials] == [(t.values, t.state) for t in whole.trials]
    assert len(calls) == 1 + sum(trial.state == "complete" for trial in whole.trials)


def test_a_trial_that_starts_badly_stops_early(tmp_path):
    study = run(tmp_path, "tuning.trials=14", fit_quarter=fit)
    stopped = [trial for trial in study.trials if trial.state == "stopped"]
    assert stopped
    assert all(t.log_loss is None and t.early_log_loss > study.winner.log_loss for t in stopped)


def test_a_trial_that_diverges_fails_alone(tmp_path):
    def fragile(config):
        if config.model.top_mlp == (16, 1):
            raise HeldError("Training diverged. Lower the rate.")
        return fit(config)

    study = run(tmp_path, "tuning.trials=8", fit=fragile)
    assert {t.reason for t in study.trials if t.state == "failed"} == {"Training diverged"}
    assert study.winner.values["model.top_mlp"] == [8, 1]


def test_minutes_and_patience_end_it(tmp_path):
    assert len(run(tmp_path / "a", "tuning.minutes=0.0000001").trials) == 1
    assert len(run(tmp_path / "b", "tuning.patience=3", f"{RATE}={BEST_RATE}").trials) == 4


def test_a_lead_within_the_noise_does_not_win():
    first, lucky = Trial(log_loss=0.5), Trial(values={RATE: 1}, log_loss=0.497, standard_error=0.002)
    sure = Trial(values={RATE: 2}, log_loss=0.498, standard_error=0.0005)
    assert Study(trials=[first, lucky]).winner == first
    assert Study(trials=[first, lucky, sure]).winner == sure
