"""One replica's share of a training step, and of a validation step."""

from typing import NamedTuple

import tensorflow as tf

from clickrank.config import Config
from clickrank.schema.batch import Batch
from trainer.cpu import batch_pieces
from trainer.fitting.metrics_logger import MetricsLogger
from trainer.fitting.plan import FitPlan
from trainer.models.click_model import ClickModel, Values

# Keeps small gradients from rounding to zero in float16.
_FLOAT16_LOSS_SCALE = 512.0


class _Gradients(NamedTuple):
    """Of some rows of a batch."""

    logits: tf.Tensor
    of_values: Values
    squares: tf.Tensor
    """Half the sum of the squares of `of_values`."""
    of_weights: dict[str, list[tf.Tensor]]


class ReplicaStep:
    def __init__(self, model: ClickModel, config: Config, plan: FitPlan) -> None:
        training, batch = config.training, plan.pace.batch_size
        self._model, self._seed, self._dropout = model, training.seed, plan.feature_dropout
        self._weight_of_a_batch = batch * plan.mean_weight
        # Gradients are scaled as the tables need it, since theirs are by far the larger ones to scale again.
        table_scale = batch if training.table_gradients == "sum" else 1
        self._scale = scale = _FLOAT16_LOSS_SCALE if training.precision == "mixed_float16" else table_scale
        self._factors = {"dense": 1 / scale, "linear": table_scale / scale, "position": batch / scale}
        self._pieces = batch_pieces(config, plan.pace.replica_batch)
        self.dense_step = self._dense_step
        if training.xla and training.strategy != "tpu":
            self.dense_step = tf.function(self._dense_step, jit_compile=True, autograph=False)

    def train(self, batch: Batch, logger: MetricsLogger) -> tf.Tensor:
        """Returns a number that is finite as long as loss and gradients are."""
        model = self._model
        with tf.GradientTape() as tape:
            lookups = {key: tables.lookup(batch, tape) for key, tables in model.tables.items()}
        values = {key: lookup.values for key, lookup in lookups.items()}
        loss, logits, norm, of_values, of_weights = self.dense_step(
            batch.get("dense"), values, *model.objective.targets(batch), batch.get("position")
        )
        if lookups:
            sources = {key: lookup.sources for key, lookup in lookups.items()}
            of_sources = tape.gradient(values, sources, output_gradients=of_values)
            for key, lookup in lookups.items():
                model.tables[key].update(lookup, of_sources[key])
        for name, weights in model.dense_weights().items():
            model.optimizers[name].apply_gradients(zip(of_weights[name], weights, strict=True))
        logger.update(*model.objective.observed(batch, logits), loss=loss, gradient_norm=norm)
        return loss + norm

    def validate(self, batch: Batch, logger: MetricsLogger) -> tf.Tensor:
        values = {key: tables.read(batch) for key, tables in self._model.tables.items()}
        logits, objective = (
            self._model.logits(batch.get("dense"), values, batch.get("position")),
            self._model.objective,
        )
        means = {"loss": objective.loss(logits, *objective.targets(batch))} if self._model.further else {}
        logger.update(*objective.observed(batch, logits), **means)
        return tf.zeros([])

    def _dense_step(
        self,
        dense: tf.Tensor | None,
        values: Values,
        labels: tf.Tensor,
        weights: tf.Tensor,
        slots: tf.Tensor | None = None,
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor, Values, dict[str, list[tf.Tensor]]]:
        """Loss, logits, gradient norm, and the gradients of the looked-up values and of the dense weights."""
        # Dropout is drawn from the step's number, so that a resumed run repeats it.
        first = next(iter(self._model.optimizers.values())).iterations * len(self._pieces)
        if len(self._pieces) == 1:
            found = self._gradients(dense, values, labels, weights, slots, first)
        else:
            found = self._in_pieces(dense, values, labels, weights, slots, first)
        squares = [found.squares, *map(tf.nn.l2_loss, tf.nest.flatten(found.of_weights))]
        return (
            self._model.objective.loss(found.logits, labels, weights),
            found.logits,
            tf.sqrt(2 * tf.add_n(squares)) / self._scale,
            {key: _times(gradient, self._factors["linear"]) for key, gradient in found.of_values.items()},
            {name: [_times(g, self._factors[name]) for g in own] for name, own in found.of_weights.items()},
        )

    def _in_pieces(
        self,
        dense: tf.Tensor | None,
        values: Values,
        labels: tf.Tensor,
        weights: tf.Tensor,
        slots: tf.Tensor | None,
        first: tf.Tensor,
    ) -> _Gradients:
        """`_gradients` of the whole batch, from pieces that TensorFlow runs side by side."""

        def split(rows: tf.Tensor | None, axis: int = 0) -> list[tf.Tensor | None]:
            return [None] * len(self._pieces) if rows is None else tf.split(rows, self._pieces, axis)

        of_piece = tf.function(self._gradients, autograph=False)
        by_table = {key: split(rows) for key, rows in values.items()}
        given = zip(split(dense), split(labels, -1), split(weights, -1), split(slots), strict=True)
        found = [
            of_piece(own, {key: rows[at] for key, rows in by_table.items()}, *others, first + at)
            for at, (own, *others) in enumerate(given)
        ]
        logits, of_values, squares, of_weights = zip(*found, strict=True)
        return _Gradients(
            tf.concat(logits, -1),
            {key: tf.concat([own[key] for own in of_values], 0) for key in values},
            tf.add_n(squares),
            tf.nest.map_structure(lambda *parts: tf.add_n(parts), *of_weights),
        )

    def _gradients(
        self,
        dense: tf.Tensor | None,
        values: Values,
        labels: tf.Tensor,
        weights: tf.Tensor,
        slots: tf.Tensor | None,
        draw: tf.Tensor,
    ) -> _Gradients:
        """These rows' share of the gradient of the global batch's mean cross-entropy, times `_scale`."""
        model, objective, seed = self._model, self._model.objective, tf.stack([self._seed, draw])
        with tf.GradientTape() as tape:
            tape.watch(values)
            drops = self._dropout and model.network
            inputs = model.drop_features(values, self._dropout, seed) if drops else values
            heads = model.heads(dense, inputs, slots, seed)
            if objective.sampling_shift:
                heads = [head + objective.sampling_shift for head in heads]
        # Weights count against their mean, so that their unit does not act as a learning rate.
        shares = weights * (self._scale / self._weight_of_a_batch)
        errors = [objective.errors(head, labels, shares) for head in heads]
        of_values, of_weights = tape.gradient(heads, (values, model.dense_weights()), output_gradients=errors)
        squares = tf.add_n([0.0, *map(tf.nn.l2_loss, of_values.values())])
        of_weights = tf.nest.map_structure(tf.convert_to_tensor, of_weights)
        return _Gradients(model.blend(heads), of_values, squares, of_weights)


def _times(gradient: tf.Tensor, factor: float) -> tf.Tensor:
    return gradient if factor == 1 else gradient * factor
