"""The `dcn_v2` preset's network from TFRS's layers, with a table for each column."""

import tensorflow as tf
import tensorflow_recommenders as tfrs
import tf_keras as keras

from clickrank.config.model import ModelConfig


class Network(tfrs.models.Model):
    """TFRS's own `Ranking` has no linear part, and crashes on the batches of one row that TFMA sends."""

    def __init__(self, table_rows: dict[str, int], config: ModelConfig) -> None:
        super().__init__()
        self.tables = {
            name: keras.layers.Embedding(
                rows, config.embedding_dim, keras.initializers.TruncatedNormal(stddev=config.embedding_stddev)
            )
            for name, rows in table_rows.items()
        }
        self.linear: dict[str, keras.layers.Layer] = {}
        if config.linear:
            self.linear = {
                name: keras.layers.Embedding(rows, 1, "zeros") for name, rows in table_rows.items()
            }
            self.linear["dense"] = keras.layers.Dense(1, kernel_initializer="zeros")
        self.is_blend = config.is_blend
        self.bottom = keras.layers.Identity()
        if config.bottom_layers:
            self.bottom = tfrs.layers.blocks.MLP(config.bottom_layers, final_activation="relu")
        self.cross = tfrs.layers.feature_interaction.MultiLayerDCN(config.dcn.rank, config.dcn.layers)
        self.concat_dense = config.concat_dense
        self.top = tfrs.layers.blocks.MLP(list(config.top_mlp))
        # The preset's rates for the tables are meant for the summed loss. Adam ignores the scale.
        loss = keras.losses.BinaryCrossentropy(from_logits=True, reduction=keras.losses.Reduction.SUM)
        self.task = tfrs.tasks.Ranking(loss)

    def heads(self, features: dict[str, tf.Tensor]) -> list[tf.Tensor]:
        """The logits [B, 1] that each have a loss, from `dense` [B, 26] and each table's ids [B]."""
        bottom = self.bottom(features["dense"])
        embedded = [table(features[name]) for name, table in self.tables.items()]
        crossed = self.cross(tf.concat([*embedded, bottom], axis=1))
        deep = self.top(tf.concat([bottom, crossed], axis=1) if self.concat_dense else crossed)
        linear = [layer(features[name]) for name, layer in self.linear.items()]
        return [deep, tf.add_n(linear)] if self.is_blend else [tf.add_n([deep, *linear])]

    def call(self, features: dict[str, tf.Tensor]) -> tf.Tensor:
        return tf.sigmoid(tf.reduce_mean(self.heads(features), axis=0))

    def compute_loss(
        self, inputs: tuple[dict[str, tf.Tensor], tf.Tensor], training: bool = False
    ) -> tf.Tensor:
        features, labels = inputs
        return tf.add_n([self.task(labels[:, None], logits) for logits in self.heads(features)])
