"""Gated experts between the interaction and the labels' towers.

MMoE (Ma and others, KDD 2018): each label mixes the shared experts by a softmax gate of its own.
PLE (Tang and others, RecSys 2020): each label also has experts to itself, and levels are stacked. Below the
last level a further gate mixes all experts, for the shared ones above it.
"""

from collections.abc import Sequence

import tensorflow as tf
import tf_keras as keras

from clickrank.config.labels import LabelsConfig


class ExpertLevel(keras.layers.Layer):
    """Maps an input [B, width] for each owner to a mixture [B, expert_mlp[-1]] for each gate.

    The owners are the labels in order, and last of all `shared`, whose experts every gate mixes.
    """

    def __init__(self, settings: LabelsConfig, labels: int, *, is_last: bool) -> None:
        super().__init__()
        counts = [settings.own_count] * labels + [settings.experts]
        self.experts = [
            [[keras.layers.Dense(size, "relu") for size in settings.expert_mlp] for _ in range(count)]
            for count in counts
        ]
        """By owner, then expert: its layers."""
        self.gates = [
            keras.layers.Dense(
                sum(counts[owner] for owner in self.mixed_by(gate)), kernel_initializer="zeros"
            )
            for gate in range(labels + (not is_last))
        ]

    def mixed_by(self, gate: int) -> list[int]:
        """The owners of the experts that a gate mixes, in the order of its outputs."""
        shared = len(self.experts) - 1
        return list(range(shared + 1)) if gate == shared else [gate, shared]

    def call(self, inputs: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        outputs = [
            [_through(layers, x) for layers in own] for own, x in zip(self.experts, inputs, strict=True)
        ]
        mixtures = []
        for at, gate in enumerate(self.gates):
            stacked = tf.stack([output for owner in self.mixed_by(at) for output in outputs[owner]], axis=1)
            mixtures.append(
                tf.reduce_sum(stacked * tf.expand_dims(tf.nn.softmax(gate(inputs[at])), 2), axis=1)
            )
        return mixtures


def expert_levels(settings: LabelsConfig, labels: int) -> list[ExpertLevel]:
    """A shared bottom has none."""
    count = settings.level_count
    return [ExpertLevel(settings, labels, is_last=at == count - 1) for at in range(count)]


def tower_inputs(levels: Sequence[ExpertLevel], shared: tf.Tensor, labels: int) -> list[tf.Tensor]:
    """What each label's tower reads, given the interaction's output."""
    inputs = [shared] * (labels + 1)
    for level in levels:
        inputs = level(inputs)
    return inputs[:labels]


def _through(layers: Sequence[keras.layers.Dense], values: tf.Tensor) -> tf.Tensor:
    for layer in layers:
        values = layer(values)
    return values
