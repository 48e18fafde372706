"""Your own network. In the config: `code: {model: own_model.py:network}`."""

import tensorflow as tf
from tf_keras import layers


def network(embeddings: dict[str, tf.Tensor], dense: dict[str, tf.Tensor]) -> tf.Tensor:
    """A factorization machine beside an MLP. An embedding is [rows, width], and a dense value [rows, 1]."""
    vectors = tf.stack(list(embeddings.values()), axis=1)
    pairs = tf.square(tf.reduce_sum(vectors, axis=1)) - tf.reduce_sum(tf.square(vectors), axis=1)
    hidden = layers.Dense(16, "relu")(tf.concat([*embeddings.values(), *dense.values()], axis=1))
    return layers.Dense(1)(tf.concat([pairs, hidden], axis=1))
