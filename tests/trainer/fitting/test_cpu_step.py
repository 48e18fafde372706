"""On one CPU a step runs in pieces, with compiled loops over the tables. It must equal TensorFlow's own."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras as keras

from tests.trainer.fitting.test_step import weights_of
from tests.trainer.jobs import MULTI_HOT, make_config, make_rows, make_spec
from trainer import cpu
from trainer.embeddings import parts, row_loops
from trainer.embeddings.compiled import CompiledEmbeddings
from trainer.fitting.metrics_logger import MetricsLogger
from trainer.fitting.plan import FitPlan
from trainer.fitting.step import ReplicaStep
from trainer.models.click_model import ClickModel
from trainer.optimizers.pace import Pace

ROWS, SPEC = 2050, make_spec(MULTI_HOT)


def trained(model):
    """The model after three steps, with a validation before each, and what the steps gave."""
    config, pace = make_config(MULTI_HOT, model), Pace(ROWS, ROWS, 4, 0.5)
    keras.utils.set_random_seed(0)
    built = ClickModel(config, SPEC, pace)
    built.build()
    step = ReplicaStep(built, config, FitPlan(pace, [], [], 0, 1, 1, 0, 1.0, 0, 0, 0.5))
    logger, results = MetricsLogger("train", "", chief=False), []
    train = tf.function(lambda batch: step.train(batch, logger), autograph=False)
    for seed in range(3):
        batch = {name: tf.constant(rows) for name, rows in make_rows(SPEC, ROWS, seed).items()}
        step.validate(batch, MetricsLogger("validation", "", means=(), chief=False))
        results.append(float(train(batch)))
    return built, results


def assert_alike(ours, theirs):
    np.testing.assert_allclose(ours[1], theirs[1], rtol=1e-4)
    for first, second in zip(weights_of(ours[0]), weights_of(theirs[0]), strict=True):
        np.testing.assert_allclose(first, second, atol=2e-5)


@pytest.mark.parametrize("model", [{}, {"embedding_dim": [2, 4, 6]}])
def test_compiled_loops_give_the_weights_of_tensorflow_s_ops(monkeypatch, model):
    monkeypatch.setattr(row_loops, "_SHARE_ROWS", 1000)
    ours = trained(model)
    monkeypatch.setattr(parts, "_COMPILED_BATCH", ROWS + 1)
    theirs = trained(model)
    for key, tables in ours[0].tables.items():
        other = theirs[0].tables[key]
        assert isinstance(tables, CompiledEmbeddings) and not isinstance(other, CompiledEmbeddings)
        for state, wanted in zip(tables.optimizer.variables(), other.optimizer.variables(), strict=True):
            np.testing.assert_allclose(state, wanted, rtol=1e-4)
    assert_alike(ours, theirs)


def test_pieces_give_the_weights_of_the_whole_batch(monkeypatch):
    assert cpu.batch_pieces(make_config(), ROWS) == [410] * 5
    ours = trained({})
    monkeypatch.setattr(cpu, "_MOST_PIECES", 1)
    assert_alike(ours, trained({}))


def test_batch_normalisation_sees_the_whole_batch():
    assert cpu.batch_pieces(make_config(model={"batch_norm": True}), ROWS) == [ROWS]


@pytest.mark.parametrize("row", [-1, 3])
def test_an_id_outside_the_table_is_an_error(row):
    with pytest.raises(ValueError, match="outside its table"):
        row_loops.gather(np.zeros((3, 4), np.float32), np.int32([0, row]), np.empty((2, 4), np.float32))


def test_the_update_does_not_depend_on_the_number_of_cores(monkeypatch):
    random, found = np.random.default_rng(0), []
    rows = (random.zipf(1.2, 120_000) % 1_000_000).astype(np.int32)
    gradients = random.normal(size=(len(rows), 4)).astype(np.float32)
    for cores in (1, 4):
        monkeypatch.setattr(row_loops, "_CORES", cores)
        table, squares = np.zeros((1_000_000, 4), np.float32), np.ones((1_000_000, 4), np.float32)
        row_loops.adagrad(table, squares, rows, gradients, np.float32(0.1), np.float32(1e-7))
        found.append(table)
    assert np.array_equal(*found) and np.array_equal(np.flatnonzero(found[0].any(axis=1)), np.unique(rows))
