"""The deep part's layers as the user's function (`code.model`) builds them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf
import tf_keras as keras

from clickrank.errors import ConfigError
from clickrank.user_code.loading import UserFunction

_TRIAL_ROWS = (3, 1)
"""One row shows a `squeeze` that takes the batch axis with it."""


class OwnNetwork(tf.Module):
    """Maps `dense` [B, dense_width] and `embeddings` [B, sum(widths)] to logits [B], or [labels, B].

    The function is called once, on Keras inputs, as in Keras's functional API.
    """

    def __init__(
        self,
        function: UserFunction,
        widths: Callable[[], Mapping[str, int]],
        dense_names: Sequence[str],
        labels: Sequence[str],
    ) -> None:
        """`widths` gives each feature's share of `embeddings`, in their order there."""
        super().__init__()
        self._widths, self._dense_names, self._labels = widths, tuple(dense_names), tuple(labels)
        embeddings = {name: keras.Input([width]) for name, width in sorted(widths().items())}
        dense = [keras.Input([1]) for _ in dense_names]
        created: list[tf.Variable] = []

        def record(create: Callable[..., tf.Variable], **options: Any) -> tf.Variable:
            created.append(create(**options))
            return created[-1]

        with tf.variable_creator_scope(record):
            given = function(dict(embeddings), dict(zip(dense_names, dense, strict=True)))
        with function.explaining():
            self.layers = keras.Model([*embeddings.values(), *dense], _by_label(function, given, labels))
        known = {id(weight) for weight in self.layers.weights}
        if stray := [
            variable.name for variable in created if variable.trainable and id(variable) not in known
        ]:
            raise ConfigError(
                f"{function} makes weights that would not be trained: {', '.join(stray[:5])}. Make each in a "
                "Keras layer whose output reaches the logits."
            )
        for rows in _TRIAL_ROWS:
            self._try(function, rows)

    @property
    def statistics(self) -> list[tf.Variable]:
        """The weights that take no gradient."""
        return list(self.layers.non_trainable_weights)

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        return list(self.layers.trainable_weights)

    @tf.autograph.experimental.do_not_convert
    def __call__(self, inputs: Mapping[str, tf.Tensor], seed: tf.Tensor | None = None) -> tf.Tensor:
        widths, parts = self._widths(), []
        if widths:
            named = dict(zip(widths, tf.split(inputs["embeddings"], list(widths.values()), 1), strict=True))
            parts += [named[name] for name in sorted(named)]
        if self._dense_names:
            parts += tf.split(inputs["dense"], len(self._dense_names), 1)
        outputs = tf.nest.flatten(self.layers(parts, training=seed is not None))
        logits = [tf.reshape(tf.cast(output, tf.float32), [-1]) for output in outputs]
        # The tables need a gradient even if the function reads none of them.
        unread = tf.reduce_sum(inputs["embeddings"][:, :0], axis=1) if widths else 0.0
        return (tf.stack(logits) if len(logits) > 1 else logits[0]) + unread

    def _try(self, function: UserFunction, rows: int) -> None:
        """Keras cannot always tell a shape or a lost gradient from symbols, so this tries real tensors."""
        weights = self.layers.trainable_weights
        with function.explaining(), tf.GradientTape() as tape:
            values = [tf.ones([rows, source.shape[1]]) for source in self.layers.inputs]
            outputs = tf.nest.flatten(self.layers(values, training=False))
        for output in outputs:
            if output.shape not in ([rows], [rows, 1]) or not output.dtype.is_floating:
                raise ConfigError(
                    f"{function} must return one logit for each row, as floats of shape [rows] or [rows, 1]; "
                    f"for {rows} row(s) it gave {output.dtype.name} of shape {output.shape.as_list()}."
                )
        if self.layers.losses:
            raise ConfigError(
                f"{function} has regularizers or losses of its own, which training would ignore."
            )
        if lost := [
            w.name for w, g in zip(weights, tape.gradient(outputs, weights), strict=True) if g is None
        ]:
            raise ConfigError(f"{function}: no gradient reaches {', '.join(lost[:5])}. Set trainable=False.")


def _by_label(function: UserFunction, given: Any, labels: Sequence[str]) -> list[Any]:
    named = given if isinstance(given, Mapping) else {labels[0]: given}
    if set(named) != set(labels):
        raise ConfigError(
            f"{function} must return a dict with the logits of each label: {', '.join(labels)}; "
            f"it gave those of {', '.join(map(str, named))}."
        )
    for logits in named.values():
        if not isinstance(logits, keras.__internal__.KerasTensor):
            raise ConfigError(
                f"{function} must return logits that it computes from its arguments, with `tf_keras` layers "
                f"and TensorFlow ops; it gave a {type(logits).__name__}."
            )
        layer = getattr(logits, "_keras_history", [None])[0]
        if getattr(layer, "activation", None) in (keras.activations.sigmoid, keras.activations.softmax):
            raise ConfigError(f"{function} must return logits. Take the activation off its last layer.")
    return [named[label] for label in labels]
