"""One replica's share of a training step, and of a validation step."""

import tensorflow as tf

from clickrank.config.training import TrainingConfig
from clickrank.schema.batch import Batch
from trainer.fitting.metrics_logger import MetricsLogger
from trainer.fitting.plan import FitPlan
from trainer.models.click_model import ClickModel, Values

# Keeps small gradients from rounding to zero in float16.
_FLOAT16_LOSS_SCALE = 512.0


class ReplicaStep:
    def __init__(self, model: ClickModel, training: TrainingConfig, plan: FitPlan) -> None:
        self._model, self._training, self._dropout = model, training, plan.feature_dropout
        self._batch = plan.pace.batch_size
        self._weight_of_a_batch = plan.pace.batch_size * plan.mean_weight
        self._table_scale = plan.pace.batch_size if training.table_gradients == "sum" else 1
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
        model, objective = self._model, self._model.objective
        with tf.GradientTape() as tape:
            tape.watch(values)
            # Drawn from the step's number, so that a resumed run repeats it.
            seed = tf.stack([self._training.seed, next(iter(model.optimizers.values())).iterations])
            inputs = (
                model.drop_features(values, self._dropout, seed)
                if self._dropout and model.network
                else values
            )
            heads = model.heads(dense, inputs, slots, seed)
            if objective.sampling_shift:
                heads = [head + objective.sampling_shift for head in heads]
        logits = model.blend(heads)
        loss = objective.loss(logits, labels, weights)
        # The gradient of the global batch's mean cross-entropy. Weights count against their mean, so
        # that their unit does not act as a learning rate.
        # Scaled as the tables need it, since theirs are by far the larger gradients to scale afterwards.
        scale = _FLOAT16_LOSS_SCALE if self._training.precision == "mixed_float16" else self._table_scale
        shares = weights * (scale / self._weight_of_a_batch)
        errors = [objective.errors(head, labels, shares) for head in heads]
        of_values, of_weights = tape.gradient(heads, (values, model.dense_weights()), output_gradients=errors)
        of_weights = tf.nest.map_structure(tf.convert_to_tensor, of_weights)
        squares = [tf.nn.l2_loss(gradient) for gradient in tf.nest.flatten((of_values, of_weights))]
        norm = tf.sqrt(2 * tf.add_n(squares)) / scale
        factors = {"dense": 1 / scale, "linear": self._table_scale / scale, "position": self._batch / scale}
        of_values = {key: _times(gradient, factors["linear"]) for key, gradient in of_values.items()}
        of_weights = {name: [_times(g, factors[name]) for g in group] for name, group in of_weights.items()}
        return loss, logits, norm, of_values, of_weights


def _times(gradient: tf.Tensor, factor: float) -> tf.Tensor:
    return gradient if factor == 1 else gradient * factor
