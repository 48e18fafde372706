"""The learning-rate schedule of Model Garden's ranking task."""

import dataclasses
from typing import Any

import tensorflow as tf
import tf_keras as keras

REFERENCE_BATCH = 2048


# TFRS's TPU embedding layer rebuilds a schedule from its serialized form.
@keras.utils.register_keras_serializable("clickrank")
@dataclasses.dataclass(eq=False)
class WarmupPolynomialDecay(keras.optimizers.schedules.LearningRateSchedule):
    """At step t: P t / W while t < W; P until S; then P (1 - min(t - S, D) / D)^e; never below the floor.

    With W = 0 the peak P holds throughout.
    """

    peak: float
    warmup_steps: int
    decay_start: int
    decay_steps: int
    exponent: float
    floor: float

    def __call__(self, step: tf.Tensor | int) -> tf.Tensor:
        if not self.warmup_steps:
            return tf.constant(self.peak, tf.float32)
        step = tf.cast(step, tf.float32)
        warm = tf.minimum(step / self.warmup_steps, 1.0)
        left = tf.clip_by_value((self.decay_start + self.decay_steps - step) / self.decay_steps, 0.0, 1.0)
        return tf.maximum(self.peak * warm * left**self.exponent, self.floor)

    def get_config(self) -> dict[str, Any]:
        return dataclasses.asdict(self)
