"""The whole click model: tables, deep part and linear part, each with its optimizer."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import tensorflow as tf

from clickrank.config import Config
from clickrank.schema.batch import Batch
from clickrank.schema.feature_spec import FeatureSpec
from trainer.embeddings.interface import Embeddings
from trainer.embeddings.parts import label_key, new_tables, plan_parts
from trainer.heads.further import FurtherLabel, linear_weights
from trainer.heads.objective import objective_of
from trainer.heads.position import PositionBias
from trainer.models.network import RankingNetwork
from trainer.models.own_network import OwnNetwork
from trainer.optimizers.keras_private import create_state
from trainer.optimizers.pace import Pace, new_optimizer, optimizer_settings

Values = Mapping[str, tf.Tensor]
"""What each of `ClickModel.tables` gave for a batch."""


class ClickModel(tf.Module):
    """logit = prior + deep part + linear part, or a weighted mean of the two in a blend.

    Logits are [B] for one label, and [K, B] for K. The labels share the deep part up to their towers.

    Call `build` or `restore` before anything else.

    Without `pace` it has no optimizers, and computes in float32.
    """

    def __init__(
        self, config: Config, spec: FeatureSpec, pace: Pace | None, *, is_blank: bool = False
    ) -> None:
        super().__init__()
        parts = plan_parts(config, spec, pace)
        self.tables = {key: new_tables(replace(part, is_blank=is_blank)) for key, part in parts.items()}
        self._keys = {
            name: [key for key in parts if parts[key].name == name] for name in ("embeddings", "linear")
        }
        self.prior = tf.Variable(0.0, trainable=False, name="prior")
        """The log-odds of a click in the first training's rows, so that no step is spent on finding them."""
        self._is_blend = config.model.is_blend
        self.deep_share = tf.Variable(0.5, trainable=False, name="deep_share")
        self.network: RankingNetwork | OwnNetwork | None = None
        if config.code.model:
            labels = [label.name for label in config.task.labels]
            self.network = OwnNetwork(
                config.code.function("model"), self._feature_widths, spec.dense_names, labels
            )
        elif config.model.deep:
            widths = [width for key in self._keys["embeddings"] for width in self.tables[key].widths]
            precision = config.training.precision if pace else "float32"
            self.network = RankingNetwork(
                config.model, spec.dense_width, widths, precision, config.labels, len(config.task.labels)
            )
        self.linear = linear_weights(spec.dense_width) if config.model.linear else {}
        self.further = [FurtherLabel(spec.dense_width if self.linear else None) for _ in config.task.further]
        self.position = PositionBias(config.task) if config.task.position else None
        self.objective = objective_of(config, self.further)
        settings = optimizer_settings(config)
        self.optimizers = {name: new_optimizer(settings[name], pace) for name in self.dense_weights() if pace}

    def tables_of(self, part: str, label: int = 0) -> list[Embeddings]:
        """The back ends of `embeddings`, or of one label's `linear`, in the order of their values."""
        return [
            self.tables[key] for key in (self.linear_keys(label) if part == "linear" else self._keys[part])
        ]

    def _feature_widths(self) -> dict[str, int]:
        parts = self.tables_of("embeddings")
        return {f.name: w for own in parts for f, w in zip(own.feature_order(), own.widths, strict=True)}

    def linear_keys(self, label: int) -> list[str]:
        """Those of `tables` that hold the linear part of the label at this place."""
        keys = (label_key(f"{kind}_linear", label) for kind in ("static", "dynamic"))
        return [key for key in keys if key in self.tables]

    @property
    def linear_weights(self) -> list[dict[str, tf.Variable]]:
        """Each label's."""
        return [self.linear, *(label.linear for label in self.further)]

    @property
    def batch_statistics(self) -> list[tf.Variable]:
        return self.network.statistics if self.network else []

    def dense_weights(self) -> dict[str, list[tf.Variable]]:
        """The weights outside the tables, by the optimizer that trains them."""
        weights = {"dense": self.network.trainable_variables} if self.network else {}
        linear = [weight for own in self.linear_weights for weight in own.values()]
        weights |= {"linear": linear} if linear else {}
        return weights | ({"position": list(self.position.weights.values())} if self.position else {})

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

    def logits(self, dense: tf.Tensor | None, values: Values, slots: tf.Tensor | None = None) -> tf.Tensor:
        return self.blend(self.heads(dense, values, slots))

    def heads(
        self,
        dense: tf.Tensor | None,
        values: Values,
        slots: tf.Tensor | None = None,
        seed: tf.Tensor | None = None,
    ) -> list[tf.Tensor]:
        """The logits that each have a loss of their own: the two parts' in a blend, else their sum.

        With `slots` they hold the position bias. A training step gives a `seed`, for dropout.
        """
        parts = []
        if self.network:
            inputs = {} if dense is None else {"dense": dense}
            if self._keys["embeddings"]:
                inputs["embeddings"] = tf.concat([values[key] for key in self._keys["embeddings"]], axis=1)
            parts.append(self.network(inputs, seed=seed))
        if self.linear:
            logits = [self._linear_logits(dense, values, at) for at in range(1 + len(self.further))]
            parts.append(tf.stack(logits) if self.further else logits[0])
        prior = self.prior
        if self.further:
            prior = tf.stack([self.prior, *(label.start[0] for label in self.further)])[:, None]
        if self.position and slots is not None:
            prior = prior + self.position(slots)
        return [part + prior for part in (parts if self._is_blend else [tf.add_n(parts)])]

    def _linear_logits(self, dense: tf.Tensor | None, values: Values, label: int) -> tf.Tensor:
        weights = self.linear_weights[label]
        terms = [tf.reduce_sum(values[key], axis=1) for key in self.linear_keys(label)]
        if dense is not None:
            terms.append(tf.reshape(tf.matmul(dense, weights["kernel"]), [-1]))
        return tf.add_n(terms) + weights["bias"]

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
