import numpy as np
import pytest
import tf_keras as keras

from clickrank.config.dynamic import _INITIALIZER_ARGS, DynamicTable
from clickrank.errors import ConfigError
from tests.trainer.embeddings.dynamic.rig import TWO, batch, build, step
from trainer.embeddings.dynamic.initializer import POOL_ROWS, configured, start_pool


@pytest.mark.parametrize(
    ("initializer", "row"),
    [
        (2, [2, 2, 2]),
        (keras.initializers.Constant(0.5), [0.5] * 3),
        (lambda shape: np.full(shape, 4), [4] * 3),
        (lambda shape: [1, 2, 3], [1, 2, 3]),
        (lambda shape: 7.0, [7] * 3),
    ],
)
def test_any_initializer_gives_rows_of_the_tables_width(initializer, row):
    tables = build(TWO, initializer=-1, initializers={"user": initializer})
    assert step(tables, batch([[1, 1], [2, 2]])).numpy().tolist() == [[-1, -1, -1, *row]] * 2


@pytest.mark.parametrize("initializer", [lambda _: np.ones(4), lambda _: np.ones((2, 3)), float("nan")])
def test_an_initializer_that_gives_something_else_is_refused(initializer):
    with pytest.raises(ConfigError, match=r"dynamic table 'ad': .* must give"):
        build(initializers={"ad": initializer})


def test_an_initializer_for_no_table_is_refused():
    with pytest.raises(ValueError, match="'add'"):
        build(initializers={"add": 1})


@pytest.mark.parametrize("name", [None, *_INITIALIZER_ARGS])
def test_each_name_gives_the_same_rows_for_the_same_seed(name):
    first, second = (start_pool(configured(DynamicTable(initializer=name), 0.1, 3), 2, "t") for _ in "12")
    assert first.shape == (POOL_ROWS, 2)
    assert (first == second).all()


def test_new_ids_start_from_the_configured_distribution():
    usual = step(build(), batch(range(2000))).numpy()
    assert usual.std() == pytest.approx(0.088, rel=0.05)
    assert len(np.unique(usual, axis=0)) == 2000
    tables = build(initializer="random_uniform", initializer_args={"minval": 2, "maxval": 3})
    uniform = step(tables, batch(range(2000))).numpy()
    assert (uniform.min(), uniform.max()) == pytest.approx((2, 3), abs=0.01)
