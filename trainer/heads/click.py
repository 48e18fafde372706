"""The loss of the click probability."""

import tensorflow as tf


def click_loss(logits: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """The weighted mean cross-entropy. All three are [B]."""
    losses = tf.nn.softplus(logits) - labels * logits
    return tf.math.divide_no_nan(tf.reduce_sum(losses * weights), tf.reduce_sum(weights))


def click_gradient(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """Of each row's cross-entropy with respect to its logit."""
    return tf.sigmoid(logits) - labels
