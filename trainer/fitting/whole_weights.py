"""What is done to all weights at once, between steps: L2 on the embeddings, and weight averaging.

A step touches only the rows in its batch. These touch every row, so they are done only every few steps.
"""

import math

import numpy as np
import tensorflow as tf

from trainer.fitting.plan import FitPlan
from trainer.models.click_model import ClickModel

_TIMES_A_PASS, _FEWEST_TIMES = 10, 40


class WholeWeights:
    def __init__(self, model: ClickModel, plan: FitPlan) -> None:
        self._model, self._plan = model, plan
        steps = min(plan.rows_seen / plan.pace.batch_size / _TIMES_A_PASS, plan.pace.steps / _FEWEST_TIMES)
        self.interval = max(int(steps), 10) if plan.embedding_l2 or plan.averaged_share else None
        """Steps between two calls that do something."""
        self.means: list[np.ndarray] = []
        """Of each weight so far, and then how many values they are the means of. A checkpoint holds them."""

    def step_ended(self, step: int) -> None:
        plan, pace = self._plan, self._plan.pace
        if not self.interval or (step % self.interval and step < pace.steps):
            return
        if plan.embedding_l2 and step < pace.steps:
            # It fades with the learning rate, or the last steps would only shrink the rows.
            annealing = min((pace.steps - step) / (pace.anneal * pace.steps or 1), 1)
            passes = self.interval * pace.batch_size / plan.rows_seen
            for tables in self._model.tables_of("embeddings"):
                tables.rows_alone().shrink(math.exp(-plan.embedding_l2 * passes * annealing))
        if plan.averaged_share and step > (1 - plan.averaged_share) * pace.steps:
            self._average(last=step >= pace.steps)

    def _average(self, last: bool) -> None:
        model = self._model
        weights = [*tf.nest.flatten(model.dense_weights()), *model.batch_statistics]
        weights += [weight for tables in model.tables.values() for weight in tables.trained()]
        values = [tf.identity(weight).numpy() for weight in weights]
        *means, count = self.means or [*values, np.zeros((), np.float32)]
        means = [mean + (value - mean) / (count + 1) for mean, value in zip(means, values, strict=True)]
        self.means = [*means, count + 1]
        for weight, mean in zip(weights, means, strict=True) if last else ():
            weight.assign(mean)
