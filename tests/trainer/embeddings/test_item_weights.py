"""The weights of a list's items, from the reader's batch to the pooled rows."""

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

from clickrank.config.load import validate
from clickrank.logs.reader import arrow_schema
from clickrank.schema.batch import PADDING
from clickrank.schema.feature_spec import Feature, FeatureSpec, Table
from tests.trainer.embeddings.dynamic import rig
from tests.trainer.jobs import make_config
from trainer.embeddings.parts import back_end, plan_parts
from transforms.encoders.tokens import TokenEncoder
from transforms.tensors import raw_tensors

TAGS = Feature(name="tags", table="tags", length=2, multi_hot=True, weights_start=0)
IDS = np.array([[3, 4], [3, PADDING], [4, PADDING], [PADDING, PADDING]])
WEIGHTS = tf.constant([[0.5, -2], [1, 0], [1, 0], [0, 0]], tf.float32)


def test_the_graph_splits_the_items_of_a_log_and_of_a_request():
    tags = {"name": "tags", "kind": "multi_hot", "max_length": 2, "weight_separator": ":"}
    config = validate({"data": {"columns": [{"name": "y", "kind": "label"}, tags]}})
    lists = {"tags": [["x"], ["a:b", "7", "cut"], []], "tags:weights": [[9], [1e-7, -2, 3], []]}
    rows = pa.record_batch({"y": [0] * 3, **lists}, arrow_schema(config.data))[1:]
    logged = raw_tensors(rows, config.inputs)["tags"].numpy().tolist()
    items = tf.ragged.constant([*logged, [b"", b"7", b"8:0.5"]])
    raw = TokenEncoder(config, {}, "").prepare({"tags": items})
    assert raw["tags"].to_list() == [[b"a:b", b"7"], [b"", b""], [b"", b"7", b"8"]]
    np.testing.assert_allclose(raw["tags:weights"], [[1e-7, -2], [0, 0], [1, 0.5]])


def assert_weighted(values):
    both, first, second, none = values.numpy()
    assert first.any() and not none.any()
    np.testing.assert_allclose(both, (0.5 * first - 2 * second) / 2, atol=1e-6)


@pytest.mark.parametrize("layer", ["fused", "partial_tpu", "tpu"])
def test_static_tables_weigh_each_row(layer):
    spec = FeatureSpec(dense_width=0, tables=[Table(name="tags", kind="hash", rows=9)], features=[TAGS])
    part = plan_parts(make_config(("tags",), {"embedding_layer": layer}), spec, None)["static_embeddings"]
    tables = back_end(part)(part)
    tables.build()
    batch = {"ids": tf.constant(IDS, tf.int32), "item_weights": WEIGHTS}
    assert_weighted(tables.read(tables.prepare(batch)))
    assert_weighted(tables.serving()(batch))


def test_dynamic_tables_weigh_each_row_and_its_gradient():
    tables, batch = rig.build([TAGS], {"name": "sgd"}), {"keys": tf.constant(IDS), "item_weights": WEIGHTS}
    for _ in range(3):
        rig.step(tables, batch)
    before = tables.read(batch)
    assert_weighted(before)
    assert_weighted(tables.serving()(batch))
    rig.step(tables, batch | {"item_weights": tf.zeros_like(WEIGHTS)})
    np.testing.assert_array_equal(tables.read(batch), before)
