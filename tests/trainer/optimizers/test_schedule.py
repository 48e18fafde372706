import numpy as np
import pytest
import tensorflow as tf

from clickrank.config.optimizer import OptimizerConfig
from trainer.optimizers.build import learning_rate, rate_at


def scheduled(**schedule):
    return OptimizerConfig(name="sgd", learning_rate=1.25, schedule=schedule)


@pytest.mark.parametrize("floor", [0, 0.01])
@pytest.mark.parametrize("exponent", [0.5, 1, 2])
def test_the_schedule_matches_its_formula(floor, exponent):
    steps = np.r_[0:120_000:500, 1, 7_999, 8_001, 69_999, 70_001, 99_999]
    peak = 1.25 * 16_384 / 2048
    decayed = peak * (1 - np.minimum(steps - 70_000, 30_000) / 30_000) ** exponent
    expected = np.select([steps < 8000, steps < 70_000], [peak * steps / 8000, peak], decayed)
    schedule = learning_rate(scheduled(floor=floor, exponent=exponent), 16_384)
    np.testing.assert_allclose(tf.function(schedule.__call__)(steps), np.maximum(expected, floor), rtol=1e-5)


def test_without_warm_up_the_peak_holds_throughout():
    assert [rate_at(scheduled(warmup_steps=0), 1024, step) for step in (0, 85_000, 10**6)] == [0.625] * 3


def test_without_a_schedule_the_rate_does_not_scale_with_the_batch():
    assert rate_at(OptimizerConfig(learning_rate=0.5), 16_384, 7) == 0.5
