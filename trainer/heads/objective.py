"""Turns the model's logits into losses and predictions. They are [B] for one label, and [K, B] for K."""

import math
from collections.abc import Sequence

import tensorflow as tf

from clickrank.config import Config
from clickrank.schema.batch import Batch
from trainer.heads.click import click_gradient, click_loss
from trainer.heads.further import FurtherLabel

_NEARLY_SURE = -1e-7
"""The log of the largest probability."""


class ClickObjective:
    """The loss of a single click label. `labels` and `weights` are what `targets` gives."""

    def __init__(self, config: Config) -> None:
        self._smoothing = config.training.label_smoothing
        rate = 1 if config.task.reweighs_samples else config.training.negative_sampling_rate
        self.sampling_shift = -math.log(rate)
        """The model's logit is that of the whole log. The sampled rows' is higher by this constant, which
        only the loss sees, so validation, export and a warm start at another rate need no further care."""

    def targets(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
        """Labels and weights, in the shape of the logits."""
        return batch["label"], batch["weight"]

    def loss(self, logits: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        """The mean, for the logs."""
        return click_loss(logits, self._smoothed(labels), weights)

    def errors(self, logits: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        """The gradient of the weighted sum of the rows' losses with respect to the logits."""
        return click_gradient(logits, self._smoothed(labels)) * weights

    def predictions(self, logits: tf.Tensor) -> tf.Tensor:
        return tf.sigmoid(logits)

    def observed(self, batch: Batch, logits: tf.Tensor) -> tuple[Batch, tf.Tensor]:
        """For the metrics logger: the batch, and the first label's probabilities."""
        return batch, self.predictions(logits)

    def _smoothed(self, labels: tf.Tensor) -> tf.Tensor:
        return labels * (1 - self._smoothing) + self._smoothing / 2 if self._smoothing else labels


class SeveralLabels(ClickObjective):
    """The sum of the labels' losses, by `labels.loss_weights`.

    The logit of a label that is given another is conditional on that one. Its loss is that of the product
    of their probabilities, over all impressions (ESMM: Ma and others, SIGIR 2018).

    A numeric label has half the squared error, in units of its deviation. That gives its gradient the size
    of a label of clicks, so that one learning rate suits both. If it is given another, it learns from the
    rows that have that one, and its prediction is multiplied by that one's.
    """

    def __init__(self, config: Config, further: Sequence[FurtherLabel]) -> None:
        super().__init__(config)
        self._labels, self._further = config.task.labels, tuple(further)
        self._parents = config.task.parents
        self._loss_weights = [[config.labels.loss_weights.get(label.name, 1.0)] for label in self._labels]

    def targets(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
        labels, weights = (
            tf.concat([batch[name][None], tf.transpose(batch[f"further_{name}s"])], axis=0)
            for name in ("label", "weight")
        )
        return labels, weights

    def loss(self, logits: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        sums = tf.reduce_sum(self._losses(logits, labels, weights), axis=1)
        return tf.reduce_sum(tf.math.divide_no_nan(sums, tf.reduce_sum(weights, axis=1)))

    def errors(self, logits: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(logits)
            losses = self._losses(logits, labels, weights)
        return tape.gradient(losses, logits)

    def predictions(self, logits: tf.Tensor) -> tf.Tensor:
        """For one impression, whether or not it has the label that a label is given."""
        own = tf.unstack(logits, len(self._labels))

        def predicted(at: int) -> tf.Tensor:
            value = tf.sigmoid(own[at])
            if self._labels[at].numeric:
                _, unit, lowest = tf.unstack(self._further[at - 1].start)
                value = tf.maximum(own[at] * unit, lowest)
            return value if (parent := self._parents[at]) is None else value * predicted(parent)

        return tf.stack([predicted(at) for at in range(len(own))])

    def observed(self, batch: Batch, logits: tf.Tensor) -> tuple[Batch, tf.Tensor]:
        """The batch gains `further_predictions` [B, K - 1]."""
        predictions = self.predictions(logits)
        return {**batch, "further_predictions": tf.transpose(predictions[1:])}, predictions[0]

    def _losses(self, logits: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        """Each row's, weighted: [K, B]."""
        own, values = (tf.unstack(x, len(self._labels)) for x in (logits, labels))

        def log_probability(at: int | None) -> tf.Tensor:
            return 0.0 if at is None else tf.math.log_sigmoid(own[at]) + log_probability(self._parents[at])

        losses = []
        for at, (label, parent) in enumerate(zip(self._labels, self._parents, strict=True)):
            if label.numeric:
                had = 1.0 if parent is None else values[parent]
                wanted = tf.math.divide_no_nan(values[at], had * self._further[at - 1].start[1])
                losses.append(had * tf.square(own[at] - wanted) / 8)
                continue
            logit = own[at]
            if parent is not None:
                joint = tf.minimum(log_probability(at), _NEARLY_SURE)
                logit = joint - tf.math.log(-tf.math.expm1(joint))
            losses.append(tf.nn.softplus(logit) - self._smoothed(values[at]) * logit)
        return tf.stack(losses) * weights * self._loss_weights


def objective_of(config: Config, further: Sequence[FurtherLabel]) -> ClickObjective:
    return SeveralLabels(config, further) if further else ClickObjective(config)
