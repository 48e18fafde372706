"""From a batch's `keys` to ids, and from their rows back to each feature's pooled value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from clickrank.schema.batch import PADDING, Batch
from clickrank.schema.feature_spec import Feature
from trainer.embeddings.pooling import item_weights


class SlotKeys(NamedTuple):
    tables: tf.Tensor
    keys: tf.Tensor
    """int64 [N], like `tables`: row by row, and without padding."""
    bags: tf.Tensor | None
    """int64 [N]: which of the batch's B x F values each token is pooled into. None where each has one."""
    batch_size: tf.Tensor
    weights: tf.Tensor | None = None
    """float32 [N], if any of the features has weights."""


class SlotLayout:
    """The slots of the features that read one set of tables. It takes the same ops for any number of them."""

    def __init__(self, features: Sequence[Feature], tables: Sequence[str], width: int) -> None:
        self.features, self.width = tuple(features), width
        self._slots = np.concatenate([np.arange(f.start, f.start + f.length) for f in features])
        self._feature_of = np.repeat(np.arange(len(features), dtype=np.int64), [f.length for f in features])
        self._table_of = np.array([tables.index(f.table) for f in features], np.int64)[self._feature_of]
        self._averaged = np.array([[f.combiner == "mean"] for f in features])

    def tokens(self, batch: Batch) -> SlotKeys:
        keys = batch["keys"]
        size = tf.shape(keys, tf.int64)[0]
        if not np.array_equal(self._slots, np.arange(keys.shape[1] or 0)):
            keys = tf.gather(keys, self._slots, axis=1)
        if not any(feature.multi_hot for feature in self.features):
            return SlotKeys(tf.tile(self._table_of, [size]), tf.reshape(keys, [-1]), None, size)
        present = tf.where(tf.not_equal(keys, PADDING))
        row, slot = tf.unstack(present, axis=1)
        bags = row * len(self.features) + tf.gather(self._feature_of, slot)
        weights = None
        if any(feature.weights_start is not None for feature in self.features):
            own = [
                tf.ones([size, f.length]) if f.weights_start is None else item_weights(f, batch)
                for f in self.features
            ]
            weights = tf.gather_nd(tf.concat(own, axis=1), present)
        return SlotKeys(tf.gather(self._table_of, slot), tf.gather_nd(keys, present), bags, size, weights)

    def pool(self, rows: tf.Tensor, places: tf.Tensor, tokens: SlotKeys) -> tf.Tensor:
        """float32 [B, F x width], where token i has the row `places[i]`. An empty list gives zeros."""
        count = len(self.features)
        if tokens.bags is None:
            return tf.reshape(tf.gather(rows, places), [-1, count * self.width])
        bags = tokens.batch_size * count
        if tokens.weights is not None:
            rows, places = tf.gather(rows, places) * tokens.weights[:, None], tf.range(tf.size(places))
        sums = tf.sparse.segment_sum(rows, places, tokens.bags, num_segments=bags)
        lengths = tf.math.unsorted_segment_sum(tf.ones_like(tokens.bags, tf.float32), tokens.bags, bags)
        divisors = tf.where(self._averaged, tf.maximum(tf.reshape(lengths, [-1, count, 1]), 1.0), 1.0)
        return tf.reshape(tf.reshape(sums, [-1, count, self.width]) / divisors, [-1, count * self.width])


def in_order(values: Sequence[tf.Tensor], layouts: Sequence[SlotLayout]) -> tf.Tensor:
    """Joins the layouts' values in the order of the features' slots.

    So a warm start finds each feature in its old place, even if new settings have regrouped the tables.
    """
    if len(values) == 1:
        return values[0]
    shares = {
        feature.start: share
        for value, layout in zip(values, layouts, strict=True)
        for feature, share in zip(layout.features, tf.split(value, len(layout.features), axis=1), strict=True)
    }
    return tf.concat([shares[start] for start in sorted(shares)], axis=1)
