"""Names the export's outputs, and computes the ranking formula inside it."""

from collections.abc import Mapping

import tensorflow as tf

from clickrank.schema import formula
from clickrank.schema.signature import ModelOutputs

_FUNCTIONS = {
    "log": tf.math.log,
    "log1p": tf.math.log1p,
    "exp": tf.exp,
    "sqrt": tf.sqrt,
    "min": tf.minimum,
    "max": tf.maximum,
    "coalesce": lambda value, default: tf.where(tf.math.is_nan(value), default, value),
}


def named_outputs(
    outputs: ModelOutputs, predictions: tf.Tensor, columns: Mapping[str, tf.Tensor]
) -> dict[str, tf.Tensor]:
    """Each output [B], from the network's predictions and the raw columns by name.

    A missing number is NaN, and so is any arithmetic on it. A row whose formula is NaN ranks last.
    """
    labels = [label.name for label in outputs.labels]
    values = tf.unstack(predictions, len(labels), axis=1) if len(labels) > 1 else [predictions]

    def value_of(name: str) -> tf.Tensor:
        return values[labels.index(name)] if name in labels else columns[name]

    if outputs.formula:
        score = formula.evaluate(outputs.formula, value_of, tf.constant, _FUNCTIONS)
        score = tf.where(tf.math.is_nan(score), tf.float32.min, score)
        values.append(tf.clip_by_value(score, tf.float32.min, tf.float32.max))
    return dict(zip(outputs.names, values, strict=True))
