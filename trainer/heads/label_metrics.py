"""The streaming metrics of a label after the first, named `LABEL/METRIC`."""

import numpy as np
import tensorflow as tf

from clickrank.schema.batch import Batch
from clickrank.schema.task import Task
from trainer.heads.click_metrics import BatchMetric, ClickMetrics


class RegressionMetrics(BatchMetric):
    """`rmse` and `mae`."""

    def __init__(self) -> None:
        super().__init__((3,))

    def measure(self, batch: Batch, probabilities: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        errors = probabilities - batch["label"]
        return tf.reduce_sum(tf.stack([tf.square(errors), tf.abs(errors), tf.ones_like(errors)]) * weights, 1)

    def values(self, sums: np.ndarray) -> dict[str, float]:
        squared, absolute, weight = sums
        return {"rmse": float(np.sqrt(squared / weight)), "mae": float(absolute / weight)} if weight else {}


class OfFurtherLabel(BatchMetric):
    """Applies a metric to one column of the batch's `further_labels`, weights and predictions."""

    def __init__(self, metric: BatchMetric, name: str, column: int) -> None:
        self.sums = metric.sums
        self._metric, self._name, self._column = metric, name, column

    def measure(self, batch: Batch, probabilities: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        labels, predictions, own_weights = (
            batch[f"further_{name}"][:, self._column] for name in ("labels", "predictions", "weights")
        )
        return self._metric.measure({"label": labels}, predictions, own_weights)

    def values(self, sums: np.ndarray) -> dict[str, float]:
        return {f"{self._name}/{key}": value for key, value in self._metric.values(sums).items()}

    def images(self, sums: np.ndarray) -> dict[str, np.ndarray]:
        return {f"{self._name}/{key}": image for key, image in self._metric.images(sums).items()}


def further_metrics(task: Task) -> list[BatchMetric]:
    return [
        OfFurtherLabel(RegressionMetrics() if label.numeric else ClickMetrics(), label.name, column)
        for column, label in enumerate(task.further)
    ]
