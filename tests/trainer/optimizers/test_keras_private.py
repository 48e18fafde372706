"""Each use of a private method gives what Keras's public way does."""

import re
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import trainer
from clickrank.config.optimizer import SparseOptimizerConfig
from trainer.optimizers.build import build_optimizer
from trainer.optimizers.keras_private import create_state, slot_starts, step_rows

NAMES = ["sgd", "adagrad", "adam", "ftrl"]


@pytest.mark.parametrize("name", NAMES)
def test_stepping_rows_equals_apply_gradients(name):
    ours, keras = (build_optimizer(SparseOptimizerConfig(name=name), 8) for _ in range(2))
    tables = [tf.Variable(np.arange(8, dtype=np.float32).reshape(4, 2)) for _ in range(2)]
    rows, gradients = tf.constant([3, 1]), tf.constant([[0.5, -1.0], [2.0, 0.25]])
    create_state(ours, tables[:1])
    starts = {slot: ours.get_slot(tables[0], slot).numpy().max() for slot in ours.get_slot_names()}
    step_rows(ours, tables[0], rows, gradients)
    keras.apply_gradients([(tf.IndexedSlices(gradients, rows), tables[1])])
    np.testing.assert_allclose(tables[0], tables[1], rtol=1e-6)
    assert tables[0][3, 0] != 6
    assert slot_starts(build_optimizer(SparseOptimizerConfig(name=name), 8)) == starts


def test_no_other_module_calls_a_private_method_of_an_optimizer():
    calling = re.compile(r"optimizer\._[a-z]|_resource_apply|_fallback_apply")
    sources = Path(trainer.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if calling.search(path.read_text())] == ["keras_private.py"]
