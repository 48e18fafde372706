"""Streaming metrics for the metrics logger.

A step only adds to one histogram, in a few ops of static shape that XLA compiles; the arithmetic waits until
the logger asks. Bins are even in the logit: Keras's AUC spaces its thresholds evenly in the probability, so
at a click rate of 0.1% nearly every row falls into its first bin.
"""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from clickrank.schema.batch import Batch
from trainer.heads.calibration_plot import calibration_plot

_LOGIT_LIMIT = 16.0


def running_sum(shape: tuple[int, ...], dtype: tf.DType = tf.float32) -> tf.Variable:
    """Each replica adds to its own copy; a read outside the step sums them."""
    return tf.Variable(
        lambda: tf.zeros(shape, dtype),
        trainable=False,
        synchronization=tf.VariableSynchronization.ON_READ,
        aggregation=tf.VariableAggregation.SUM,
    )


class BatchMetric:
    """A metric that sees the whole batch, and gives any number of values and images."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.sums = running_sum(shape)

    def measure(self, batch: Batch, probabilities: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        """What this batch adds to `sums`."""
        return tf.zeros(self.sums.shape)

    def values(self, sums: np.ndarray) -> dict[str, float]:
        """Leaves out a value that the rows so far do not define."""
        return {}

    def images(self, sums: np.ndarray) -> dict[str, np.ndarray]:
        """Each uint8 [height, width, 3]."""
        return {}


class ClickMetrics(BatchMetric):
    """`auc`, `log_loss` and `calibration` (predicted over observed clicks), and the calibration plot."""

    BINS = 4096

    def __init__(self) -> None:
        super().__init__((self.BINS, 4))

    def measure(self, batch: Batch, probabilities: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        clicks = tf.cast(batch["label"], tf.float32)
        if_clicked, if_not = (-tf.math.log(tf.maximum(p, 1e-7)) for p in (probabilities, 1 - probabilities))
        losses = clicks * if_clicked + (1 - clicks) * if_not
        parts = tf.stack([clicks, 1 - clicks, probabilities, losses], axis=1) * weights[:, None]
        return tf.math.unsorted_segment_sum(parts, _bin(probabilities, self.BINS), self.BINS)

    def values(self, sums: np.ndarray) -> dict[str, float]:
        clicks, others, predicted, loss = sums.sum(axis=0)
        values = {}
        if clicks and others:
            values["auc"] = float(_auc(sums[:, 0], sums[:, 1]))
        if clicks or others:
            values["log_loss"] = float(loss / (clicks + others))
        if clicks:
            values["calibration"] = float(predicted / clicks)
        return values

    def images(self, sums: np.ndarray) -> dict[str, np.ndarray]:
        rows = sums[:, 0] + sums[:, 1]
        if not (np.isfinite(sums).all() and rows.any()):
            return {}
        return {"calibration_plot": calibration_plot(rows, sums[:, 2], sums[:, 0])}


class GroupAuc(BatchMetric):
    """AUC within the groups that have both classes: `NAME`, their mean by rows, and `NAME_worst`.

    Args:
        group_of: Gives each row's group from the batch. Rows outside 0 to `groups` - 1 are left out.
    """

    BINS = 512

    def __init__(self, name: str, group_of: Callable[[Batch], tf.Tensor], groups: int) -> None:
        super().__init__((groups, self.BINS, 2))
        self._name, self._group_of, self._groups = name, group_of, groups

    def measure(self, batch: Batch, probabilities: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        clicks, group = tf.cast(batch["label"], tf.float32), self._group_of(batch)
        known = (group >= 0) & (group < self._groups)
        cell = tf.where(known, tf.cast(group, tf.int32) * self.BINS + _bin(probabilities, self.BINS), -1)
        parts = tf.stack([clicks, 1 - clicks], axis=1) * weights[:, None]
        sums = tf.math.unsorted_segment_sum(parts, cell, self._groups * self.BINS)
        return tf.reshape(sums, self.sums.shape)

    def values(self, sums: np.ndarray) -> dict[str, float]:
        sums = sums[sums.sum(axis=1).all(axis=1)]
        if not len(sums):
            return {}
        aucs = _auc(sums[..., 0], sums[..., 1])
        mean = np.average(aucs, weights=sums.sum(axis=(1, 2)))
        return {self._name: float(mean), f"{self._name}_worst": float(aucs.min())}


def _bin(probabilities: tf.Tensor, bins: int) -> tf.Tensor:
    logits = tf.math.log(probabilities / (1 - probabilities))
    place = tf.clip_by_value((logits + _LOGIT_LIMIT) * (bins / (2 * _LOGIT_LIMIT)), 0.0, bins - 1.0)
    # A NaN must reach the sums, where it shows, and not an index.
    return tf.cast(tf.where(tf.math.is_nan(place), 0.0, place), tf.int32)


def _auc(clicks: np.ndarray, others: np.ndarray) -> np.ndarray:
    """From weights by rising score along the last axis; a pair within one bin counts half."""
    below = others.cumsum(axis=-1) - others / 2
    return (clicks * below).sum(axis=-1) / (clicks.sum(axis=-1) * others.sum(axis=-1))
