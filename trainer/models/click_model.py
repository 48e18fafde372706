"""The whole click model: tables, deep part and linear part, each with its optimizer."""

import math
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from clickrank.config import Config
from clickrank.schema.batch import Batch
from clickrank.schema.feature_spec import FeatureSpec
from trainer.embeddings.interface import Embeddings
from trainer.embeddings.parts import back_end, plan_parts
from trainer.models.network import RankingNetwork
from trainer.optimizers.keras_private import create_state
from trainer.optimizers.pace import Pace, new_optimizer, optimizer_settings

Values = Mapping[str, tf.Tensor]
"""What each of `ClickModel.tables` gave for a batch."""


class ClickModel(tf.Module):
    """logit = prior + deep part + linear part, or a weighted mean of the two in a blend.

    Call `build` or `restore` before anything else.

    Without `pace` it has no optimizers, and computes in float32.
    """

    def __init__(self, config: Config, spec: FeatureSpec, pace: Pace | None) -> None:
        super().__init__()
        parts = plan_parts(config, spec, pace)
        self.tables = {key: back_end(part)(part) for key, part in parts.items()}
        self._keys = {
            name: [key for key in parts if parts[key].name == name] for name in ("embeddings", "linear")
        }
        self.prior = tf.Variable(0.0, trainable=False, name="prior")
        """The log-odds of a click in the first training's rows, so that no step is spent on finding them."""
        self._is_blend = config.model.is_blend
        self.deep_share = tf.Variable(0.5, trainable=False, name="deep_share")
        self.network = None
        self.linear: dict[str, tf.Variable] = {}
        if config.model.deep:
            widths = [width for key in self._keys["embeddings"] for width in self.tables[key].widths]
            precision = config.training.precision if pace else "float32"
            self.network = RankingNetwork(config.model, spec.dense_width, widths, precision)
        if config.model.linear:
            self.linear["bias"] = tf.Variable(tf.zeros([1]), name="linear_bias")
        if config.model.linear and spec.dense_width:
            self.linear["kernel"] = tf.Variable(tf.zeros([spec.dense_width, 1]), name="linear_kernel")
        settings = optimizer_settings(config)
        self.optimizers = {name: new_optimizer(settings[name], pace) for name in self.dense_weights() if pace}

    def tables_of(self, part: str) -> list[Embeddings]:
        """The back ends of `embeddings` or `linear`, in the order in which their values are joined."""
        return [self.tables[key] for key in self._keys[part]]

    def dense_weights(self) -> dict[str, list[tf.Variable]]:
        """The weights outside the tables, by the optimizer that trains them."""
        weights = {"dense": self.network.trainable_variables} if self.network else {}
        return weights | ({"linear": list(self.linear.values())} if self.linear else {})

    def build(self) -> None:
        for tables in self.tables.values():
            tables.build()
        for name, optimizer in self.optimizers.items():
            create_state(optimizer, self.dense_weights()[name])

    def save(self, prefix: str) -> None:
        tf.train.Checkpoint(model=self).write(prefix)

    def restore(self, prefix: str, *, full_match: bool = True) -> None:
        status = tf.train.Checkpoint(model=self).read(prefix).expect_partial()
        self.build()
        if full_match:
            status.assert_existing_objects_matched()

    def prepare(self, batch: Batch) -> Batch:
        for tables in self.tables.values():
            batch = tables.prepare(batch)
        return batch

    def logits(self, dense: tf.Tensor | None, values: Values) -> tf.Tensor:
        """[B]."""
        return self.blend(self.heads(dense, values))

    def heads(self, dense: tf.Tensor | None, values: Values) -> list[tf.Tensor]:
        """The logits [B] that each have a loss of their own: the two parts' in a blend, else their sum."""
        parts = []
        if self.network:
            inputs = {} if dense is None else {"dense": dense}
            if self._keys["embeddings"]:
                inputs["embeddings"] = tf.concat([values[key] for key in self._keys["embeddings"]], axis=1)
            parts.append(self.network(inputs))
        if self.linear:
            terms = [tf.reduce_sum(values[key], axis=1) for key in self._keys["linear"]]
            if dense is not None:
                terms.append(tf.reshape(tf.matmul(dense, self.linear["kernel"]), [-1]))
            parts.append(tf.add_n(terms) + self.linear["bias"])
        return [part + self.prior for part in (parts if self._is_blend else [tf.add_n(parts)])]

    def blend(self, heads: list[tf.Tensor]) -> tf.Tensor:
        return heads[1] + self.deep_share * (heads[0] - heads[1]) if self._is_blend else heads[0]

    def drop_features(self, values: Values, rate: float, seed: tf.Tensor) -> Values:
        """Zeroes whole embeddings at random, and scales up the others. The linear part keeps its inputs."""
        dropped = dict(values)
        for at, key in enumerate(self._keys["embeddings"]):
            widths, rows = list(self.tables[key].widths), values[key].shape[0] or tf.shape(values[key])[0]
            kept = tf.random.stateless_uniform([rows, len(widths)], tf.add(seed, [at, 0])) >= rate
            factors, unit = tf.cast(kept, tf.float32) / (1 - rate), math.gcd(*widths)
            if len(set(widths)) > 1:
                factors = tf.gather(factors, np.repeat(range(len(widths)), np.array(widths) // unit), axis=1)
            units = tf.reshape(values[key], [rows, sum(widths) // unit, unit]) * tf.expand_dims(factors, 2)
            dropped[key] = tf.reshape(units, [rows, sum(widths)])
        return dropped

    def count_weights(self) -> dict[str, tuple[int, int]]:
        """By optimizer: the weights that are exactly zero, and the weights in all."""
        counts = {
            name: [self.tables[key].count_weights() for key in keys] for name, keys in self._keys.items()
        }
        for name, weights in self.dense_weights().items():
            arrays = [weight.numpy() for weight in weights]
            counts.setdefault(name, []).extend((int((array == 0).sum()), array.size) for array in arrays)
        return {
            name: (sum(z for z, _ in pairs), sum(n for _, n in pairs))
            for name, pairs in counts.items()
            if pairs
        }

    def statistics(self) -> dict[str, dict[str, int]]:
        """Of the dynamic tables. The linear part's hold the same keys as the deep part's."""
        return {name: sizes for tables in self.tables.values() for name, sizes in tables.statistics().items()}
