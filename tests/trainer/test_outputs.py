import math

import pytest
import tensorflow as tf

from clickrank.schema.columns import Column
from clickrank.schema.signature import ModelOutputs
from trainer.outputs import named_outputs

LAST = tf.float32.min


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("click - price", [-1.5, LAST]),
        ("click / price", [0.25, LAST]),
        ("click * min(price, 1)", [0.5, LAST]),
        ("click * max(1, price)", [1, LAST]),
        ("click * coalesce(price, 10)", [1, 5]),
    ],
)
def test_a_missing_number_is_not_zero_in_the_formula(formula, expected):
    outputs = ModelOutputs(labels=[Column(name="click", kind="label")], formula=formula)
    found = named_outputs(outputs, tf.constant([0.5, 0.5]), {"price": tf.constant([2, math.nan])})
    assert found["ranking_score"].numpy().tolist() == expected
