"""Stock Transform's `preprocessing_fn`: clickrank's default features, from tf.Transform's own analyzers."""

from typing import Any

import tensorflow as tf
import tensorflow_transform as tft

from benchmarks.criteo_log import DENSE, LABEL, TOKENS
from benchmarks.stock.settings import Settings


def preprocessing_fn(inputs: dict[str, Any], custom_config: dict[str, Any]) -> dict[str, tf.Tensor]:
    features = Settings(**custom_config).features
    # One analyzer over the stacked dense columns costs far less than one for each.
    values = tf.stack([_filled(tf.cast(inputs[name], tf.float32), float("nan")) for name in DENSE], axis=1)
    missing = tf.math.is_nan(values)
    logs = tf.where(missing, 0.0, tf.sign(values) * tf.math.log1p(tf.abs(values)))
    scaled = tft.scale_to_z_score(logs, elementwise=True)
    buckets = tft.bucketize(values, features.dense.max_buckets, elementwise=True)
    outputs = {
        LABEL: _filled(inputs[LABEL], 0),
        "dense": tf.concat([tf.where(missing, 0.0, scaled), tf.cast(missing, tf.float32)], axis=1),
        "buckets": tf.where(missing, tf.constant(0, tf.int64), buckets + 1),
    }
    for name in TOKENS:
        outputs[name] = tft.compute_and_apply_vocabulary(
            _filled(inputs[name], ""),
            frequency_threshold=features.categorical.min_count,
            num_oov_buckets=1,
            vocab_filename=name,
        )
    return outputs


def _filled(column: Any, default: float | str) -> tf.Tensor:
    """SchemaGen makes a column sparse if any row lacks it."""
    if isinstance(column, tf.SparseTensor):
        shaped = tf.SparseTensor(column.indices, column.values, [column.dense_shape[0], 1])
        column = tf.sparse.to_dense(shaped, default)
    return tf.squeeze(column, axis=1)
