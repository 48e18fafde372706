"""Pools a history by attention on the candidate item, after the Deep Interest Network (arXiv 1706.06978)."""

import numpy as np
import tensorflow as tf

_SHORTEST_SQUARE = 1e-4
"""Rows much shorter than its root are not scaled up to length one: they have learnt nothing yet."""


class Attention(tf.Module):
    """With q the candidate's row and k_i those of the n items of the history, all of length one:

        h_i = relu(q W_q + k_i W_k + (q * k_i) W_p + b_i)
        out = sum over i of ((h_i w + c) k_i + h_i V), over sqrt(n)

    As in DIN there is no softmax, so the output tells how much of the history is like the candidate. Unlike
    there, b_i depends on the item's age, and V passes the likeness on whatever direction k_i has.
    w, c and V start at zero, so a new history has no effect at first.
    """

    def __init__(self, width: int, length: int, units: int) -> None:
        super().__init__()

        def random() -> tf.Tensor:
            return tf.random.truncated_normal([width, units], stddev=0.1)

        # Each unit starts as a threshold on the cosine of q and k_i, from "not opposed" to "the same item".
        thresholds = np.linspace(0, 0.8, units, dtype=np.float32)
        gains = 1 / (1 - thresholds)
        self.weights = {
            name: tf.Variable(start, name=f"attention_{name}")
            for name, start in {
                "candidate": random(),
                "item": random(),
                "product": random() + gains,
                "bias": np.tile(-gains * thresholds, (length, 1)),
                "share": tf.zeros([units, 1]),
                "even_share": tf.zeros([1]),
                "likeness": tf.zeros([units, width]),
            }.items()
        }

    def __call__(self, candidate: tf.Tensor, items: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
        """[B, width], from `candidate` [B, width], `items` [B, length x width] and `present` [B, length]."""
        weights = self.weights
        (length, units), width = weights["bias"].shape, candidate.shape[1]
        query, keys = _unit_length(candidate), _unit_length(tf.reshape(items, [-1, length, width]))
        flat, products = (tf.reshape(x, [-1, width]) for x in (keys, keys * query[:, None]))
        sums = tf.reshape(flat @ weights["item"] + products @ weights["product"], [-1, length, units])
        hidden = tf.nn.relu(sums + (query @ weights["candidate"])[:, None] + weights["bias"])
        shares = tf.reshape(tf.reshape(hidden, [-1, units]) @ weights["share"], [-1, length])
        counted = tf.cast(present, tf.float32)
        counted *= tf.math.rsqrt(tf.maximum(tf.reduce_sum(counted, axis=1, keepdims=True), 1.0))
        pooled = tf.reduce_sum(keys * ((shares + weights["even_share"]) * counted)[:, :, None], axis=1)
        return pooled + tf.reduce_sum(hidden * counted[:, :, None], axis=1) @ weights["likeness"]


def _unit_length(rows: tf.Tensor) -> tf.Tensor:
    return rows * tf.math.rsqrt(tf.reduce_sum(tf.square(rows), axis=-1, keepdims=True) + _SHORTEST_SQUARE)
