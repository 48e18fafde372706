"""What a label after the first has of its own, beside its tower and its linear tables."""

from typing import NamedTuple

import tensorflow as tf


class LabelStart(NamedTuple):
    """What the first training's rows say of a label, so that no step is spent on finding it."""

    prior: float = 0
    """The logit of its mean."""
    unit: float = 1
    """For a numeric label: the amount that a logit of 1 stands for."""
    lowest: float = 0
    """For a numeric label: its lowest prediction. That is zero, unless it has been negative."""


class FurtherLabel(tf.Module):
    def __init__(self, linear_width: int | None) -> None:
        """`linear_width` is the number of dense values, or None in a model with no linear part."""
        super().__init__()
        self.start = tf.Variable(list(map(float, LabelStart())), trainable=False, name="start")
        """Its `LabelStart`."""
        self.linear = {} if linear_width is None else linear_weights(linear_width)


def linear_weights(dense_width: int) -> dict[str, tf.Variable]:
    """One label's linear part outside the tables: `bias`, and `kernel` if there are dense values."""
    weights = {"bias": tf.Variable(tf.zeros([1]), name="linear_bias")}
    if dense_width:
        weights["kernel"] = tf.Variable(tf.zeros([dense_width, 1]), name="linear_kernel")
    return weights
