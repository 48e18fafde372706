"""The parallel MaskNet (Wang and others, arXiv 2102.07619): each row chooses which of its inputs count."""

import tensorflow as tf
import tf_keras as keras

from clickrank.config.model import MaskNetConfig


class MaskBlock(keras.layers.Layer):
    """relu(LayerNorm((x * mask(x)) W)), from [B, width] to [B, units].

    The paper also normalises x. Without that, an input that starts at zero has no effect, as a warm start
    needs.
    """

    def __init__(self, settings: MaskNetConfig) -> None:
        super().__init__()
        self.narrow = keras.layers.Dense(settings.rank, "relu")
        self.hidden = keras.layers.Dense(settings.units, use_bias=False)
        self.norm = keras.layers.LayerNormalization()

    def build(self, shape: tf.TensorShape) -> None:
        self.mask = keras.layers.Dense(shape[-1], bias_initializer="ones")

    def call(self, values: tf.Tensor) -> tf.Tensor:
        return tf.nn.relu(self.norm(self.hidden(values * self.mask(self.narrow(values)))))


class MaskNet(keras.layers.Layer):
    """From [B, width] to its blocks' outputs side by side: [B, blocks x units]."""

    def __init__(self, settings: MaskNetConfig) -> None:
        super().__init__()
        self.blocks = [MaskBlock(settings) for _ in range(settings.blocks)]

    def call(self, values: tf.Tensor) -> tf.Tensor:
        return tf.concat([block(values) for block in self.blocks], axis=1)
