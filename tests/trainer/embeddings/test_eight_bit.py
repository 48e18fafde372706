import numpy as np
import pytest
import tensorflow as tf
from sklearn.metrics import roc_auc_score

from clickrank.config.recipes import with_values
from tests.trainer.jobs import MULTI_HOT, inputs_of, make_job, make_rows, make_spec, scores
from trainer.embeddings.eight_bit import EightBitTable, read_rows
from trainer.fitting import train as training


def test_a_table_takes_under_a_third_and_small_rows_keep_their_precision():
    sizes = np.geomspace(1, 1e-4, 1001)[:, None]
    weights = (np.random.default_rng(0).normal(size=(1001, 8)) * sizes).astype(np.float32)
    weights[[7, *range(64, 96)]] = 0
    table = EightBitTable(tf.Variable(weights))
    found = read_rows(table, tf.range(1001)).numpy()
    assert sum(variable.numpy().nbytes for variable in table.variables) < weights.nbytes / 3
    assert (np.abs(found - weights) < 0.02 * sizes).all() and not found[weights == 0].any()


def test_a_weight_that_is_no_number_stays_so():
    table = EightBitTable(tf.Variable([[1.0], [np.nan]]))
    assert np.isnan(read_rows(table, tf.constant([1]))).all()


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    training.train(job := make_job(tmp_path_factory.mktemp("job"), columns=MULTI_HOT))
    return job


def with_bits(job, bits):
    return job.model_copy(update={"config": with_values(job.config, {"model.export_bits": bits})})


def test_rounding_leaves_the_auc(job):
    rows = make_rows(make_spec(MULTI_HOT), 5000, seed=1)
    exact, rounded = (scores(with_bits(job, bits), rows) for bits in (32, 8))
    assert 0 < np.abs(exact - rounded).max() < 0.01
    assert roc_auc_score(rows["label"], rounded) == pytest.approx(
        roc_auc_score(rows["label"], exact), abs=5e-4
    )


def test_by_default_only_a_large_model_is_rounded_and_its_export_has_no_float_table(
    job, monkeypatch, tmp_path
):
    def stored_types(name):
        scorer = training.load_scorer(job)
        scorer(inputs_of(make_rows(make_spec(MULTI_HOT), 2)))
        prefix = tf.train.Checkpoint(scorer).write(str(tmp_path / name))
        reader = tf.train.load_checkpoint(prefix)
        types, shapes = reader.get_variable_to_dtype_map(), reader.get_variable_to_shape_map()
        rows = sum(table.rows for table in make_spec(MULTI_HOT).tables)
        return {types[key] for key, shape in shapes.items() if shape[:1] == [rows]}

    assert stored_types("small") == {tf.float32}
    monkeypatch.setattr(training, "_MOST_FLOAT_WEIGHTS", 100)
    assert stored_types("large") == {tf.int8}
