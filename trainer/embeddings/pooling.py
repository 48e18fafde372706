"""Turns a multi-hot feature's rows into one."""

import tensorflow as tf

from clickrank.schema.batch import PADDING, Batch
from clickrank.schema.feature_spec import Feature


def item_weights(feature: Feature, batch: Batch) -> tf.Tensor | None:
    """float32 [B, length], or None for a feature whose items have no weights."""
    start = feature.weights_start
    return None if start is None else batch["item_weights"][:, start : start + feature.length]


def pool(rows: tf.Tensor, feature: Feature, batch: Batch) -> tf.Tensor:
    """[B, length, width] -> [B, width]. Padding counts for nothing, and an empty list gives zeros.

    A mean divides by the number of items, not by their weights, so the weight of a lone item counts too.
    """
    ids = batch["ids"][:, feature.start : feature.start + feature.length]
    shares = tf.cast(tf.not_equal(ids, PADDING), tf.float32)
    if feature.combiner == "mean":
        shares /= tf.maximum(tf.reduce_sum(shares, axis=1, keepdims=True), 1.0)
    if (weights := item_weights(feature, batch)) is not None:
        shares *= weights
    return tf.reduce_sum(rows * tf.expand_dims(shares, 2), axis=1)
