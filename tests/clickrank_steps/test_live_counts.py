"""Live counts through the real steps, with the quick learner."""

import json

import numpy as np
import pandas as pd
import pytest

from clickrank.config import load_config
from tests.simulation.quick import QuickModel, quick_run

KINDS = {"click": "label", "time": "time", "request": "group", "user": "categorical", "item": "categorical"}
COUNTERS = {"enabled": True, "columns": ["item"], "live": True, "user": "user", "item": "item"}


def deliver(folder, days, *, signal=True):
    """A third of the items are good all the time, and every two hours one more is in fashion."""
    (folder / "logs").mkdir(exist_ok=True)
    for day in days:
        random = np.random.default_rng(day)
        seconds, items = np.sort(random.integers(0, 86_400, 2000)).repeat(4), random.integers(0, 12, 8000)
        rates = np.where(items == random.integers(0, 12, 12)[seconds // 7200], 0.7, 0.05 + 0.15 * (items < 4))
        rows = {
            "click": (random.random(8000) < (rates if signal else 0.3)).astype(int),
            "time": pd.Timestamp(2026, 3, 1 + day) + pd.to_timedelta(seconds, "s"),
            "request": [f"r{day}-{n // 4}" for n in range(8000)],
            "user": random.integers(0, 40, 2000).repeat(4),
            "item": items,
        }
        pd.DataFrame(rows).to_csv(folder / f"logs/2026-03-0{1 + day}.csv", index=False)


def run(folder, *sets):
    columns = [{"name": name, "kind": kind} for name, kind in KINDS.items()]
    usual = [
        f"data.columns={json.dumps(columns)}",
        f"counters={json.dumps(COUNTERS)}",
        "window.learn_newest=true",
    ]
    return quick_run(load_config(data=f"{folder}/logs", workdir=f"{folder}/work", sets=[*usual, *sets]))


def test_the_gate_and_the_served_figures_have_both_modes(tmp_path):
    deliver(tmp_path, range(3))
    assert run(tmp_path).status == "released"
    deliver(tmp_path, [3])
    summary = run(tmp_path)
    assert summary.status == "released"
    [served], judged = summary.served, summary.evaluation
    for live, without in ((served.overall, served.without_live), (judged.holdout, judged.without_live)):
        assert live.rows == without.rows
        assert live.candidate.auc.value > without.candidate.auc.value + 0.05
    assert judged.holdout.live.auc.value > judged.without_live.live.auc.value + 0.05


def test_a_model_that_is_miscalibrated_only_without_live_counts_is_held(tmp_path, monkeypatch):
    predict = QuickModel.predict_with_counts

    def too_low(self, rows, counts, block=None):
        return predict(self, rows, counts, block) * np.float32(0.4 if block is None else 1)

    monkeypatch.setattr(QuickModel, "predict_with_counts", too_low)
    deliver(tmp_path, range(3))
    summary = run(tmp_path)
    assert summary.status == "held" and summary.reasons[0].startswith("Without live counts: Predicted over")


def test_with_random_labels_the_holdout_has_an_auc_of_a_half(tmp_path):
    deliver(tmp_path, range(3), signal=False)
    summary = run(tmp_path, "window.holdout_fraction=0.5", "counters.lag=0")
    assert summary.evaluation.overall.candidate.auc.value == pytest.approx(0.5, abs=0.02)
    assert summary.status == "held"
