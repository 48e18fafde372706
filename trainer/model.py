"""The whole click model: tables, deep part and linear part, each with its optimizer."""

from collections.abc import Mapping

import tensorflow as tf

from clickrank.config import Config
from clickrank.feature_spec import FeatureSpec
from trainer.embeddings.interface import Batch
from trainer.embeddings.parts import back_end, plan_parts
from trainer.network import RankingNetwork
from trainer.updates import Pace, create_state, new_optimizer, optimizer_settings

Values = Mapping[str, tf.Tensor]
"""What each of `ClickModel.tables` gave for a batch."""


class ClickModel(tf.Module):
    """logit = prior + deep part + linear part. Call `build` or `restore` before anything else.

    Without `pace` it has no optimizers, and computes in float32.
    """

    def __init__(self, config: Config, spec: FeatureSpec, pace: Pace | None, log_odds: float = 0.0) -> None:
        super().__init__()
        parts = plan_parts(config, spec, pace)
        self.tables = {key: back_end(part)(part) for key, part in parts.items()}
        self._keys = {
            name: [key for key in parts if parts[key].name == name] for name in ("embeddings", "linear")
        }
        self.prior = tf.Variable(log_odds, dtype=tf.float32, trainable=False, name="prior")
        """The first training's click rate, so that no step is spent on finding it."""
        self.network = self.linear = None
        if config.model.deep:
            widths = [width for key in self._keys["embeddings"] for width in self.tables[key].widths]
            precision = config.training.precision if pace else "float32"
            self.network = RankingNetwork(config.model, spec.dense_width, widths, precision)
        if config.model.linear:
            self.linear = tf.Variable(tf.zeros([spec.dense_width + 1, 1]), name="linear")
            """A weight for each dense value, and the bias."""
        settings = optimizer_settings(config)
        self.optimizers = {name: new_optimizer(settings[name], pace) for name in self.dense_weights() if pace}

    def dense_weights(self) -> dict[str, list[tf.Variable]]:
        """The weights outside the tables, by the optimizer that trains them."""
        weights = {"dense": self.network.trainable_variables} if self.network else {}
        return weights | ({} if self.linear is None else {"linear": [self.linear]})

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
        terms = []
        if self.network:
            inputs = {} if dense is None else {"dense": dense}
            if self._keys["embeddings"]:
                inputs["embeddings"] = tf.concat([values[key] for key in self._keys["embeddings"]], axis=1)
            terms.append(self.network(inputs))
        if self.linear is not None:
            terms += [tf.reduce_sum(values[key], axis=1) for key in self._keys["linear"]]
            ones = (
                tf.ones_like(terms[0])[:, None]
                if dense is None
                else tf.pad(dense, [[0, 0], [0, 1]], constant_values=1)
            )
            terms.append(tf.reshape(tf.matmul(ones, self.linear), [-1]))
        return tf.add_n(terms) + self.prior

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
