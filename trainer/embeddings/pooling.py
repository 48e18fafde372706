"""Turns a multi-hot feature's rows into one."""

import tensorflow as tf

from clickrank.schema.batch import PADDING


def pool(rows: tf.Tensor, ids: tf.Tensor, combiner: str) -> tf.Tensor:
    """[B, length, width] -> [B, width]. Padding counts for nothing, and an empty list gives zeros."""
    shares = tf.cast(tf.not_equal(ids, PADDING), tf.float32)
    if combiner == "mean":
        shares /= tf.maximum(tf.reduce_sum(shares, axis=1, keepdims=True), 1.0)
    return tf.reduce_sum(rows * tf.expand_dims(shares, 2), axis=1)
