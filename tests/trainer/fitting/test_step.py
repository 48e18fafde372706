import numpy as np
import pytest
import tensorflow as tf
import tf_keras as keras

from tests.trainer.jobs import MULTI_HOT, make_config, make_rows, make_spec
from trainer.embeddings import static
from trainer.fitting.metrics_logger import MetricsLogger
from trainer.fitting.plan import FitPlan
from trainer.fitting.step import ReplicaStep
from trainer.models.click_model import ClickModel
from trainer.optimizers.pace import Pace, new_optimizer, optimizer_settings

ROWS = 16
SGD = {"name": "sgd", "learning_rate": 0.5}
ALL_SGD = {f"{part}_optimizer": SGD for part in ("dense", "embedding", "linear")}


@pytest.fixture
def stepper(tmp_path):
    def make(model=None, **training):
        config, pace = make_config(MULTI_HOT, model, training), Pace(ROWS, ROWS, 10, 0)
        keras.utils.set_random_seed(0)
        built = ClickModel(config, make_spec(MULTI_HOT), pace)
        built.build()
        step = ReplicaStep(built, config, FitPlan(pace, [], [], 0, 1, 1, 0, 1.0, 0, 0, 0.5))
        logger = MetricsLogger("train", str(tmp_path), chief=False)
        return built, lambda batch: step.train(built.prepare(batch), logger)

    return make


def batch_of(seed=0):
    return {name: tf.constant(rows) for name, rows in make_rows(make_spec(MULTI_HOT), ROWS, seed).items()}


def weights_of(model):
    tables = [variable for tables in model.tables.values() for variable in tables.trained()]
    return tables + tf.nest.flatten(model.dense_weights())


def test_a_step_descends_keras_s_weighted_and_smoothed_loss(stepper):
    model, step = stepper({"combine": "sum"}, **ALL_SGD, table_gradients="mean", label_smoothing=0.2)
    batch = batch_of() | {"weight": tf.linspace(0.0, 2.0, ROWS)}
    with tf.GradientTape() as tape:
        logits = model.logits(batch["dense"], {key: t.read(batch) for key, t in model.tables.items()})
        entropy = keras.losses.BinaryCrossentropy(from_logits=True, label_smoothing=0.2)
        loss = entropy(batch["label"][:, None], logits[:, None], batch["weight"])
    variables = weights_of(model)
    gradients = map(tf.convert_to_tensor, tape.gradient(loss, variables))
    expected = [variable - 0.5 * gradient for variable, gradient in zip(variables, gradients, strict=True)]
    step(batch)
    for variable, wanted in zip(variables, expected, strict=True):
        np.testing.assert_allclose(variable, wanted, atol=1e-6)


def test_in_a_blend_the_linear_part_learns_as_if_it_were_alone(stepper):
    (blend, step), (alone, step_alone) = stepper(), stepper({"deep": False})
    for seed in range(2):
        step(batch_of(seed))
        step_alone(batch_of(seed))
    np.testing.assert_allclose(blend.linear["kernel"], alone.linear["kernel"], atol=1e-7)
    assert np.any(alone.linear["kernel"])


@pytest.mark.parametrize("name", ["sgd", "adagrad", "adam", "ftrl"])
def test_the_update_for_a_cpu_gives_the_weights_of_keras_s_own(stepper, monkeypatch, name):
    optimizer, trained = {"name": name, "schedule": {"warmup_steps": 4, "floor": 0.01}}, []
    for _ in ("ours", "keras"):
        model, step = stepper(embedding_optimizer=optimizer, linear_optimizer=optimizer)
        for seed in range(3):
            step(batch_of(seed))
        trained.append(weights_of(model))
        monkeypatch.setattr(static, "_is_sparse_on_a_cpu", lambda gradient, table: False)
    for ours, theirs in zip(*trained, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("layer", ["fused", "tpu"])
@pytest.mark.parametrize("name", ["sgd", "adagrad", "adam", "ftrl"])
def test_an_update_moves_the_batch_s_rows_and_no_others(stepper, name, layer):
    optimizer = {"name": name, "schedule": {"warmup_steps": 2, "floor": 0.01}}
    model, step = stepper({"embedding_layer": layer}, embedding_optimizer=optimizer)
    step(batch_of(1))
    place, batch = model.tables["static_embeddings"].places()["ad"], batch_of(2)
    before = place.variable.numpy()
    step(batch)
    moved = (place.variable.numpy() != before).any(axis=1)[place.first_row :][:41]
    assert set(np.flatnonzero(moved)) == set(batch["ids"].numpy()[:, 1])


@pytest.mark.parametrize(
    "training", [{"precision": "mixed_bfloat16"}, {"precision": "mixed_float16"}, {"xla": True}]
)
def test_mixed_precision_and_xla_take_nearly_the_same_step(stepper, training):
    (usual, step), (other, other_step) = stepper(**ALL_SGD), stepper(**ALL_SGD, **training)
    step(batch_of())
    other_step(batch_of())
    assert other.network._top_stack.dtype_policy.name == training.get("precision", "float32")
    for first, second in zip(weights_of(usual), weights_of(other), strict=True):
        np.testing.assert_allclose(first, second, atol=0.02)


def test_dropout_takes_whole_embeddings_and_keeps_the_mean(stepper):
    model, _ = stepper({"embedding_dim": [2, 4, 6]})
    widths = list(model.tables["static_embeddings"].widths)
    values = {"static_embeddings": tf.ones([2000, sum(widths)])}
    dropped = model.drop_features(values, 0.25, tf.constant([1, 2]))["static_embeddings"].numpy()
    for part in np.split(dropped, np.cumsum(widths)[:-1], axis=1):
        assert (part == part[:, :1]).all()
        assert (part == 0).mean() == pytest.approx(0.25, abs=0.03)
    assert dropped.mean() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(("name", "last"), [("adam", 0.2), ("nadam", 0.2), ("ftrl", 1)])
def test_the_rate_anneals_over_the_end_of_this_run(name, last):
    config = make_config(training={"learning_rate": 1, "dense_optimizer": {"name": name}})
    optimizer = new_optimizer(optimizer_settings(config)["dense"], Pace(8, 8, 10, 0.5, earlier_steps=100))
    rates = []
    for step in (100, 105, 109):
        optimizer.iterations.assign(step)
        rate = optimizer.learning_rate
        rates.append(float(rate(step) if callable(rate) else rate))
    assert rates == pytest.approx([1, 1, last])


def test_the_simple_rate_goes_to_the_linear_part_of_a_linear_model():
    config = make_config(model={"deep": False}, training={"learning_rate": 0.3})
    assert {name: s.learning_rate for name, s in optimizer_settings(config).items()} == {"linear": 0.3}
