import numpy as np
import pytest
import tensorflow as tf
import tf_keras as keras

from clickrank.config.optimizer import OWN_KEYS, OptimizerConfig, SparseOptimizerConfig
from trainer.optimizers.build import build_optimizer

START = ([1.0, 2.0], [4.0, 3.0])
ZERO = ([0.0, 0.0], [0.0, 0.0])
GRADIENTS = ([0.1, 0.2], [0.01, 0.02])
SHRINKING = {"l1": 0.001, "l2": 2, "l2_shrinkage": 0.1}
SCHEDULE = {"warmup_steps": 2, "decay_start": 3, "decay_steps": 2, "floor": 0.001}


def make(name, **settings):
    return build_optimizer(OptimizerConfig(**{"name": name, "learning_rate": 3} | settings), 2048)


def descend(optimizer, steps, start=START, gradients=GRADIENTS):
    weights = [tf.Variable(values) for values in start]
    gradients = [g if isinstance(g, tf.IndexedSlices) else tf.constant(g) for g in gradients]
    for _ in range(steps):
        optimizer.apply_gradients(zip(gradients, weights, strict=True))
    return weights


def only(row, gradient):
    return tf.IndexedSlices(tf.constant([gradient]), tf.constant([row]), tf.constant([2]))


SPARSE = (only(0, 0.1), only(1, 0.02))


@pytest.mark.parametrize(
    ("settings", "start", "steps", "expected"),
    [
        ({}, ZERO, 3, [-2.60260963, -4.29698515, -0.28432083, -0.56694895]),
        ({}, START, 3, [-2.55607247, -3.98729396, -0.28232238, -0.56096673]),
        ({"l1": 0.001}, START, 10, [-7.66718769, -10.91273689, -0.93460727, -1.86147261]),
        ({"beta": 0.1}, START, 10, [-6.096838, -9.162214, -0.717741, -1.425132]),
        ({"beta": 0.1, "l2": 0.1}, START, 10, [-2.735487, -4.704625, -0.294335, -0.586556]),
        ({"l1": 0.001, "l2": 2}, START, 10, [-0.24059935, -0.46829352, -0.02406147, -0.04830509]),
        (SHRINKING, START, 10, [-0.22578995, -0.44345796, -0.14378493, -0.13229476]),
    ],
)
def test_ftrl_gives_the_known_values(settings, start, steps, expected):
    weights = descend(make("ftrl", initial_accumulator=0.1, **settings), steps, start)
    np.testing.assert_allclose(np.concatenate(weights), expected, rtol=1e-5)


def test_sparse_ftrl_gives_the_known_values():
    weights = descend(make("ftrl", initial_accumulator=0.1, **SHRINKING), 10, gradients=SPARSE)
    np.testing.assert_allclose(np.concatenate(weights), [-0.22578995, 2, 4, -0.13229476], rtol=1e-5)


@pytest.mark.parametrize("gradients", [GRADIENTS, SPARSE], ids=["dense", "sparse"])
@pytest.mark.parametrize(("power", "peer"), [(-0.5, "adagrad"), (0, "sgd")])
def test_unregularised_ftrl_equals_a_simpler_optimizer(power, peer, gradients):
    ftrl = descend(make("ftrl", learning_rate_power=power), 5, ZERO, gradients)
    np.testing.assert_allclose(ftrl, descend(make(peer), 5, ZERO, gradients), rtol=1e-5)


def test_shrinkage_leaves_the_accumulator_as_it_is():
    plain, shrinking = make("ftrl", l1=0.001, l2=2), make("ftrl", **SHRINKING)
    (a, _), (b, _) = descend(plain, 10), descend(shrinking, 10)
    assert (np.abs(b) < np.abs(a)).all()
    np.testing.assert_allclose(plain.get_slot(a, "accumulator"), shrinking.get_slot(b, "accumulator"))


@pytest.mark.parametrize("name", ["sgd", "adagrad", "adam", "ftrl"])
def test_a_sparse_step_leaves_other_rows_and_their_state_alone(name):
    optimizer = make(name)
    table, _ = descend(optimizer, 1)
    state = [table, *(optimizer.get_slot(table, slot) for slot in optimizer.get_slot_names())]
    before = np.array(state)
    optimizer.apply_gradients([(only(0, 0.1), table)])
    assert (np.array(state)[:, 1] == before[:, 1]).all()
    assert table[0] != before[0, 0]


def test_lazy_adam_equals_keras_adam_on_the_rows_that_it_touches():
    twice = tf.IndexedSlices(tf.constant([0.04, 0.2, 0.06]), tf.constant([0, 1, 0]), tf.constant([2]))
    lazy = descend(make("adam"), 4, gradients=(twice, GRADIENTS[1]))
    np.testing.assert_allclose(lazy, descend(keras.optimizers.legacy.Adam(3.0), 4), rtol=1e-5)


@pytest.mark.parametrize("name", OWN_KEYS)
def test_every_key_reaches_keras(name):
    settings = {key: -0.25 if key == "learning_rate_power" else 0.25 for key in OWN_KEYS[name]}
    optimizer = make(name, **settings)
    assert type(optimizer).__name__.lower() == name
    assert isinstance(optimizer, keras.optimizers.legacy.Optimizer)
    assert sum(value in (0.25, -0.25) for value in optimizer.get_config().values()) == len(settings)


@pytest.mark.parametrize("name", OWN_KEYS)
def test_every_optimizer_follows_a_schedule(name):
    scheduled = descend(make(name, schedule=SCHEDULE), 6)
    by_hand, weights = make(name), [tf.Variable(values) for values in START]
    for rate in [0.001, 1.5, 3, 3, 0.75, 0.001]:
        by_hand.learning_rate = rate
        by_hand.apply_gradients(zip(map(tf.constant, GRADIENTS), weights, strict=True))
    np.testing.assert_allclose(scheduled, weights, rtol=1e-5)


@pytest.mark.parametrize("name", ["sgd", "adagrad", "adam", "ftrl"])
def test_tpu_embedding_takes_each_table_optimizer_with_its_schedule(name):
    from tensorflow_recommenders.layers.embedding.tpu_embedding_layer import translate_keras_optimizer

    optimizer = build_optimizer(SparseOptimizerConfig(name=name, learning_rate=1, schedule=SCHEDULE), 4096)
    translated = translate_keras_optimizer(optimizer)
    descend(optimizer, 1)
    assert type(translated).__name__.lower() == name
    assert float(translated.learning_rate()) == 1
