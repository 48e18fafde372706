"""The deep part's dense layers: TFRS's ranking model, on embeddings that are already looked up.

DLRM: arXiv 1906.00091. DCN-v2: arXiv 2008.13535.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

import tensorflow as tf
import tensorflow_recommenders as tfrs
import tf_keras as keras

from clickrank.config.labels import LabelsConfig
from clickrank.config.model import ModelConfig
from trainer.heads.experts import expert_levels, tower_inputs
from trainer.models.mask_net import MaskBlock, MaskNet

_interactions = tfrs.layers.feature_interaction


class RankingNetwork(tfrs.experimental.models.Ranking):
    """Maps `dense` [B, dense_width] and `embeddings` [B, sum(widths)] to logits [B], or [K, B] for K labels.

    One of the two may be absent. TFRS's own `call` needs both, and squeezes away a single row's batch axis.
    """

    def __init__(
        self,
        model: ModelConfig,
        dense_width: int,
        widths: Sequence[int],
        precision: str,
        sharing: LabelsConfig | None = None,
        labels: int = 1,
    ) -> None:
        with _policy(precision):
            bottom = keras.layers.Identity()
            if dense_width and model.bottom_layers:
                bottom = tfrs.layers.blocks.MLP(model.bottom_layers, final_activation="relu")
            top, *further = (tfrs.layers.blocks.MLP(list(model.top_mlp)) for _ in range(labels))
            norms = [
                [
                    keras.layers.BatchNormalization(momentum=0.9)
                    for _ in model.top_mlp[:-1]
                    if model.batch_norm
                ]
                for _ in range(labels)
            ]
            levels = expert_levels(sharing or LabelsConfig(), labels)
        super().__init__(
            embedding_layer=None,
            bottom_stack=bottom,
            feature_interaction=_interaction(model),
            top_stack=top,
            concat_dense=model.concat_dense and dense_width > 0,
            task=tfrs.tasks.Ranking(),
        )
        self.expert_levels, self._further_tops = levels, further
        self.norms, self._dropout = norms, model.dropout
        """For each label: the batch normalisation after each hidden layer of its tower, or none."""
        self._vectors = len(widths) if model.interaction == "dot" else None
        shapes = {"dense": dense_width, "embeddings": sum(widths)}
        self({name: tf.zeros([1, width]) for name, width in shapes.items() if width})

    # TFRS keeps its sublayers private. A warm start needs them to tell which weight reads which input.
    @property
    def bottom_layers(self) -> list[keras.layers.Dense]:
        return list(getattr(self._bottom_stack, "_sublayers", ()))

    @property
    def cross_layers(self) -> list[tuple[keras.layers.Dense | None, keras.layers.Dense]]:
        """Each layer's projection down, if it has a low rank, and the one up to the input's width."""
        layer = self._feature_interaction
        if isinstance(layer, _interactions.MultiLayerDCN):
            return list(zip(layer._dense_u_kernels, layer._dense_v_kernels, strict=True))
        return [(None, layer._dense)] if isinstance(layer, _interactions.Cross) else []

    @property
    def statistics(self) -> list[tf.Variable]:
        """The moving means and variances of batch normalisation."""
        return [weight for norms in self.norms for norm in norms for weight in norm.non_trainable_weights]

    @property
    def mask_blocks(self) -> list[MaskBlock]:
        return list(getattr(self._feature_interaction, "blocks", ()))

    @property
    def towers(self) -> list[list[keras.layers.Dense]]:
        """The layers of each label's top MLP."""
        return [list(top._sublayers) for top in (self._top_stack, *self._further_tops)]

    def call(self, inputs: Mapping[str, tf.Tensor], seed: tf.Tensor | None = None) -> tf.Tensor:
        """Only a training step gives a `seed`."""
        vectors: list[tf.Tensor] = []
        if "embeddings" in inputs:
            values = inputs["embeddings"]
            vectors = tf.split(values, self._vectors, axis=1) if self._vectors else [values]
        if "dense" in inputs:
            vectors.append(tf.cast(self._bottom_stack(inputs["dense"]), tf.float32))
        crossed = self._feature_interaction(vectors if self._vectors else tf.concat(vectors, axis=1))
        if self._concat_dense:
            crossed = tf.concat([vectors[-1], crossed], axis=1)
        own = tower_inputs(self.expert_levels, crossed, len(self.towers))
        logits = [self._tower(label, values, seed) for label, values in enumerate(own)]
        return tf.stack(logits) if self._further_tops else logits[0]

    def _tower(self, label: int, values: tf.Tensor, seed: tf.Tensor | None) -> tf.Tensor:
        *hidden, last = self.towers[label]
        for at, layer in enumerate(hidden):
            values = layer(values)
            if self.norms[label]:
                values = self.norms[label][at](values, training=seed is not None)
            if self._dropout and seed is not None:
                own = tf.add(seed, [(1 + label) * 1000 + at, 0])
                values = tf.nn.experimental.stateless_dropout(values, self._dropout, own)
        return tf.reshape(tf.cast(last(values), tf.float32), [-1])


def _interaction(model: ModelConfig) -> keras.layers.Layer:
    """Always float32: TFRS's cross layers cannot mix precisions."""
    if model.interaction == "dot":
        return _interactions.DotInteraction(skip_gather=model.skip_gather)
    if model.interaction == "mask_net":
        return MaskNet(model.mask_net)
    if model.interaction == "cross":
        return _interactions.Cross()
    return _interactions.MultiLayerDCN(
        projection_dim=model.dcn.rank,
        num_layers=model.dcn.layers,
        use_bias=model.dcn.use_bias,
        kernel_initializer=model.dcn.kernel_initializer,
        bias_initializer=model.dcn.bias_initializer,
    )


@contextlib.contextmanager
def _policy(name: str) -> Iterator[None]:
    """TFRS's MLP hands no dtype to its layers, so they can only take Keras's global one."""
    before = keras.mixed_precision.global_policy()
    keras.mixed_precision.set_global_policy(name)
    try:
        yield
    finally:
        keras.mixed_precision.set_global_policy(before)
