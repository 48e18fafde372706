"""The bias of the slot in which a row was shown (Zhao and others, RecSys 2019). Serving leaves it out."""

import numpy as np
import tensorflow as tf

from clickrank.schema.task import POSITION_SLOTS, Task
from trainer.heads.shift import matching_shift, probabilities

_PRIOR_ROWS = 20


class PositionBias(tf.Module):
    """A logit for each slot, for each label of clicks. One that is given another has that one's already."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self._labels = len(task.labels)
        self.weights = {
            str(at): tf.Variable(tf.zeros([POSITION_SLOTS]), name="position_bias")
            for at, label in enumerate(task.labels)
            if not (label.numeric or label.given)
        }
        """By the label's place."""

    def __call__(self, slots: tf.Tensor) -> tf.Tensor:
        """From int32 [B] to the shape of the logits: [B] for one label, and [K, B] for K."""
        # Through a tensor, so that the gradient is a dense one, as XLA and every optimizer take it.
        biases = {int(at): tf.gather(weights * 1.0, slots) for at, weights in self.weights.items()}
        rows = [biases.get(at, tf.zeros_like(biases[0])) for at in range(self._labels)]
        return tf.stack(rows) if self._labels > 1 else rows[0]


def slot_lifts(slots: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each slot's log-odds less those of all rows, as a start for its bias. All three are [rows]."""
    rate = (np.sum(labels * weights) + 0.5) / (np.sum(weights) + 1)
    clicks, shown = (np.bincount(slots.astype(int), x, POSITION_SLOTS) for x in (labels * weights, weights))
    prior = _PRIOR_ROWS * weights.mean() / min(rate, 1 - rate)
    rates = (clicks + prior * rate) / (shown + prior)
    return (np.log(rates / (1 - rates)) - np.log(rate / (1 - rate))).astype(np.float32)


def shift_for_serving(logits: np.ndarray, biases: np.ndarray, weights: np.ndarray) -> float:
    """The constant that stands in for the biases, so that these rows keep their mean probability."""
    wanted = probabilities(logits + biases)
    return matching_shift(logits, wanted, weights, float(biases.min()), float(biases.max()))
