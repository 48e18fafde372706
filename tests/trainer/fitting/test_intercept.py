import numpy as np
import pytest

from tests.trainer.jobs import make_job, make_rows, make_spec, scores
from trainer.fitting.intercept import sure_shift
from trainer.fitting.train import train

COUNTED = {"counters": {"enabled": True, "columns": ["ad"]}, "window": {"learn_newest": True}}


def clicked(count, shift):
    random = np.random.default_rng(0)
    logits = random.normal(-1, 1, count)
    return logits, random.random(count) < 1 / (1 + np.exp(-logits - shift)), np.ones(count)


@pytest.mark.parametrize("jump", [-1.1, 0.8])
def test_a_jump_is_found(jump):
    assert sure_shift(*clicked(8000, jump)) == pytest.approx(jump, abs=0.1)


@pytest.mark.parametrize(("count", "jump"), [(8000, 0), (8000, 0.3), (20, 0.8), (8000, -30), (8000, 30)])
def test_a_small_or_unsure_change_or_one_class_moves_nothing(count, jump):
    assert sure_shift(*clicked(count, jump)) == 0


def test_a_model_with_counters_is_at_the_new_click_rate_from_its_first_step(tmp_path):
    old = make_job(tmp_path / "old", **COUNTED)
    train(old)
    rows, fresh = (make_rows(make_spec(), 6000, seed, log_odds=-2.5) for seed in (1, 2))
    new = make_job(tmp_path / "new", after=old, rows=rows, training={"max_steps": 1}, **COUNTED)
    train(new)
    assert scores(old, fresh).mean() / fresh["label"].mean() > 1.5
    assert scores(new, fresh).mean() / fresh["label"].mean() == pytest.approx(1, abs=0.15)
