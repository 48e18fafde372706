"""Arrow columns as the tensors that the graph takes, without a Python object for each value."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from clickrank.config.data import Column
from clickrank.signature import ModelInputs

_FEW_STRINGS = 512


def raw_tensors(rows: pa.RecordBatch, inputs: ModelInputs) -> dict[str, tf.Tensor]:
    """The arguments of `serving_default`, from a batch in the reader's schema."""
    keys = inputs.keys()
    return {keys[column.name]: _tensor(rows[column.name], column) for column in inputs.columns}


def raw_specs(inputs: ModelInputs) -> dict[str, tf.TensorSpec]:
    specs = {}
    for column, key in zip(inputs.columns, inputs.keys().values(), strict=True):
        if column.kind == "dense":
            specs[key] = tf.TensorSpec([None, column.width] if column.width > 1 else [None], tf.float32, key)
        else:
            specs[key] = tf.TensorSpec([None, None] if column.kind == "multi_hot" else [None], tf.string, key)
    return specs


def string_tensor(strings: pa.Array) -> tf.Tensor:
    """A null becomes the empty string."""
    if len(strings) <= _FEW_STRINGS:  # Then an op's fixed cost outweighs the Python objects.
        values = strings.to_numpy(zero_copy_only=False)
        if strings.null_count:
            values[np.equal(values, None)] = ""  # type: ignore[call-overload]
        return tf.constant(values, tf.string)
    strings = strings.fill_null("") if strings.null_count else strings
    _, offset_buffer, text = strings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(strings) + 1, 4 * strings.offset)
    joined = text[offsets[0] : offsets[-1]].to_pybytes() if text else b""
    return tf.raw_ops.Substr(input=[joined], pos=offsets[:-1] - offsets[0], len=np.diff(offsets))


def _tensor(values: pa.Array, column: Column) -> tf.Tensor:
    if column.kind == "categorical":
        return string_tensor(values)
    if column.kind == "multi_hot":
        return _padded(values, column.max_length)
    if column.width == 1:
        return tf.constant(values.to_numpy(zero_copy_only=False), tf.float32)
    return tf.constant(values.flatten().to_numpy(zero_copy_only=False).reshape(-1, column.width), tf.float32)


def _padded(lists: pa.ListArray, most: int) -> tf.Tensor:
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    slots = np.arange(max(min(lengths.max(initial=0), most), 1))
    places = (np.cumsum(lengths) - lengths)[:, None] + slots
    tokens = lists.flatten().take(pa.array(places.ravel(), mask=(slots >= lengths[:, None]).ravel()))
    return tf.reshape(string_tensor(tokens), places.shape)
