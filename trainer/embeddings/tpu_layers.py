"""TFRS's `PartialTPUEmbedding` and `TPUEmbedding` behind the embedding interface. Both run on a CPU too."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
import tensorflow_recommenders as tfrs

from clickrank.errors import ConfigError
from clickrank.schema.batch import PADDING, Batch
from clickrank.schema.feature_spec import Feature
from trainer.embeddings.interface import TableGroup
from trainer.embeddings.pooling import pool
from trainer.embeddings.static import Place, StaticEmbeddings
from trainer.embeddings.tpu_config import feature_configs, feature_key, sparse_core_config


class TpuLayerEmbeddings(StaticEmbeddings):
    def __init__(self, part: TableGroup) -> None:
        super().__init__(part)
        model, configs = part.config.model, feature_configs(part)
        self.widths = [part.widths[feature.table] for feature in part.features]
        self._config_of: Callable[[str], Any] = configs.__getitem__
        if model.embedding_layer == "tpu":
            self.layer = tfrs.layers.embedding.TPUEmbedding(
                configs,
                self.optimizer,
                model.pipelining,
                sparse_core_embedding_config=sparse_core_config(part),
            )
        else:
            threshold = None if model.size_threshold < 0 else model.size_threshold
            self.layer = tfrs.experimental.layers.embedding.PartialTPUEmbedding(
                configs, self.optimizer, model.pipelining, size_threshold=threshold
            )
        for feature in part.features:
            in_engine = (
                part.config.training.strategy == "tpu" and feature_key(feature) not in self.keras_tables
            )
            if in_engine and feature.weights_start is not None:
                raise ConfigError(
                    f"The list {feature.name} has weights, which a TPU's embedding engine is not given. "
                    "Set model.embedding_layer: fused, or keep its table below model.size_threshold."
                )

    @property
    def keras_tables(self) -> dict[str, Any]:
        return getattr(self.layer, "keras_embedding_layers", {})

    @property
    def tpu_layer(self) -> Any:
        return getattr(self.layer, "tpu_embedding", self.layer)

    def build(self) -> None:
        # TensorFlow unstacks a SparseCore's tables only if the checkpoint is attached before they are made.
        for layer in filter(None, [*self.keras_tables.values(), self.tpu_layer]):
            layer.build(None)
        super().build()

    def places(self) -> dict[str, Place]:
        tables = self.tpu_layer.embedding_tables if self.tpu_layer else {}

        def variable(key: str) -> tf.Variable:
            in_keras = key in self.keras_tables
            return self.keras_tables[key].embeddings if in_keras else tables[self._config_of(key).table]

        return {feature.table: Place(variable(feature_key(feature))) for feature in self.part.features}

    def feature_order(self) -> list[Feature]:
        return list(self.part.features)

    def trained(self) -> list[tf.Variable]:
        return list(self.layer.trainable_variables)

    def prepare(self, batch: Batch) -> Batch:
        """A TPU's embedding engine takes each feature straight from the input pipeline."""
        return {**batch, **{feature_key(f): self._input(f, batch["ids"]) for f in self.part.features}}

    def read(self, batch: Batch) -> tf.Tensor:
        keys = [feature_key(feature) for feature in self.part.features]
        found = self.layer({key: batch[key] for key in keys})
        values = []
        for key, feature in zip(keys, self.part.features, strict=True):
            rows = found[key]
            if feature.multi_hot and self._takes_padding(feature):
                rows = pool(rows, feature, batch)
            elif feature.multi_hot and feature.combiner != self._config_of(key).table.combiner:
                present = tf.cast(_slots(feature, batch["ids"]) != PADDING, tf.float32)
                rows /= tf.maximum(tf.reduce_sum(present, axis=1, keepdims=True), 1.0)
            values.append(tf.reshape(rows, [-1, self.part.widths[feature.table]]))
        return tf.concat(values, axis=1)

    def _takes_padding(self, feature: Feature) -> bool:
        """Keras's tables take no sparse input, and collective ops in a loop no gradient of changing size."""
        collective = self.part.config.training.strategy in ("mirrored", "multi_worker")
        return feature_key(feature) in self.keras_tables or collective or feature.weights_start is not None

    def _input(self, feature: Feature, ids: tf.Tensor) -> tf.Tensor | tf.SparseTensor:
        if not feature.multi_hot:
            return ids[:, feature.start]
        tokens = _slots(feature, ids)
        if self._takes_padding(feature):
            return tf.maximum(tokens, 0)
        at = tf.where(tf.not_equal(tokens, PADDING))
        return tf.SparseTensor(at, tf.gather_nd(tokens, at), tokens.shape)


def _slots(feature: Feature, ids: tf.Tensor) -> tf.Tensor:
    return ids[:, feature.start : feature.start + feature.length]
