"""Steps the rows of a table on a CPU, as Keras's `apply_gradients` would, in less time."""

import tensorflow as tf


def add_up(values: tf.Tensor, places: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """`unsorted_segment_sum` as a product with a sparse matrix, whose kernel is quicker on narrow rows."""
    size = tf.size(places, tf.int64)
    # The pairs (place, position) as the halves of one number each, since `tf.stack` copies them one by one.
    pairs = tf.bitcast(tf.cast(places, tf.int64) + tf.range(size) * (1 << 32), tf.int32)
    return tf.raw_ops.SparseTensorDenseMatMul(
        a_indices=pairs,
        a_values=tf.ones([size]),
        a_shape=tf.stack([tf.cast(count, tf.int64), size]),
        b=values,
    )
