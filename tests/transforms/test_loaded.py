import gc

import pytest
import tensorflow as tf

from clickrank.errors import ClickrankError
from clickrank.storage import store
from transforms.loaded import load


def test_a_dropped_model_frees_its_tables_and_no_others(tmp_path):
    module = tf.Module()
    module.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1]), -1)
    tf.saved_model.save(module, str(tmp_path))
    dropped, kept = load(str(tmp_path)), load(str(tmp_path))
    handle = dropped.table.resource_handle
    del dropped
    gc.collect()
    with pytest.raises(tf.errors.NotFoundError):
        tf.raw_ops.LookupTableSizeV2(table_handle=handle)
    assert tf.raw_ops.LookupTableSizeV2(table_handle=kept.table.resource_handle) == 1


def test_a_damaged_model_gives_a_clear_error(tmp_path):
    (tmp_path / "saved_model.pb").write_bytes(b"garbage")
    with pytest.raises(ClickrankError, match="cannot be loaded"):
        load(str(tmp_path))


def test_a_model_whose_bytes_have_changed_is_not_loaded_though_tensorflow_could(tmp_path):
    module = tf.Module()
    module.answer = tf.function(lambda: tf.constant("yes-yes"), input_signature=[])
    tf.saved_model.save(module, str(tmp_path))
    store.seal(str(tmp_path))
    graph = tmp_path / "saved_model.pb"
    graph.write_bytes(graph.read_bytes().replace(b"yes-yes", b"no-no-n"))
    with pytest.raises(ClickrankError, match=r"saved_model\.pb is damaged"):
        load(str(tmp_path))
