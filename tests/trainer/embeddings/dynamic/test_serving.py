import gc

import numpy as np
import pytest
import tensorflow as tf

from clickrank.schema.batch import PADDING
from clickrank.schema.feature_spec import Feature
from tests.trainer.embeddings.dynamic.rig import SHARED, WIDTH, build, read, train

FEATURES = [*SHARED, Feature(name="user", table="user", start=5)]
TRAINED = [[1, 1, 2, 3, PADDING, 1], [2, 3, 4, PADDING, PADDING, 1]]
ASKED = np.array([*TRAINED, [99, 4, 1, 98, 97, 2], [3, PADDING, PADDING, PADDING, PADDING, 1]])


@pytest.fixture(scope="module")
def tables():
    return train(build(FEATURES, {"name": "adam"}, admit_after=2, tables={"user": {"default": 1}}), TRAINED)


@pytest.fixture(scope="module")
def export(tables, tmp_path_factory):
    folder, root = str(tmp_path_factory.mktemp("export")), tf.Module()
    root.tables = frozen = tables.serving()
    keys = tf.TensorSpec([None, 6], tf.int64, "keys")
    serve = tf.function(
        lambda keys: {"values": frozen({"keys": keys})}, input_signature=[keys], autograph=False
    )
    tf.saved_model.save(root, folder, signatures=serve)
    return folder


def ask(model, keys):
    return model.signatures["serving_default"](keys=tf.constant(keys))["values"].numpy()


def test_two_loads_of_one_export_give_the_same_values(tables, export):
    first, second = tf.saved_model.load(export), tf.saved_model.load(export)
    for model in (first, second, first):
        np.testing.assert_array_equal(ask(model, ASKED), read(tables, ASKED))
    assert ask(first, ASKED[:1]).shape == (1, 3 * WIDTH)
    assert ask(first, ASKED[:0]).shape == (0, 3 * WIDTH)


def test_dropping_a_load_frees_its_index_and_spares_the_other(tables, export):
    dropped, kept = tf.saved_model.load(export), tf.saved_model.load(export)
    handle = dropped.tables.stores[0][0].resource_handle
    del dropped
    gc.collect()
    with pytest.raises(tf.errors.NotFoundError):
        tf.raw_ops.LookupTableSizeV2(table_handle=handle)
    np.testing.assert_array_equal(ask(kept, ASKED), read(tables, ASKED))


def test_the_export_loads_into_a_session_as_in_tensorflow_serving(tables, export):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        signature = tf.compat.v1.saved_model.load(session, ["serve"], export).signature_def["serving_default"]
        values = session.run(signature.outputs["values"].name, {signature.inputs["keys"].name: ASKED})
    np.testing.assert_array_equal(values, read(tables, ASKED))


def test_the_export_holds_admitted_rows_alone_and_cannot_insert(export):
    saved = [shape for _, shape in tf.train.list_variables(f"{export}/variables/variables")]
    assert sorted(shape for shape in saved if shape[1:] == [WIDTH]) == [[2, WIDTH], [4, WIDTH]]
    with open(f"{export}/saved_model.pb", "rb") as file:
        graph = file.read()
    assert b"LookupTableFind" in graph
    assert not any(op in graph for op in (b"LookupTableInsert", b"PyFunc", b"ResourceScatter"))
