"""Gathers one split's metrics in the step, and writes them to TensorBoard, the terminal and a history."""

import tempfile
import time
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import tensorflow as tf

from clickrank import progress, storage
from clickrank.runs.training_job import HistoryPoint
from clickrank.schema.batch import Batch
from trainer.heads.click_metrics import BatchMetric, ClickMetrics, running_sum

_LINE = {
    "loss": "loss {:.4f}",
    "log_loss": "log loss {:.4f}",
    "auc": "AUC {:.4f}",
    "calibration": "calibration {:.3f}",
    "gradient_norm": "gradient norm {:.3g}",
    "learning_rate": "rate {:.3g}",
    "examples_per_second": "{:,.0f} examples/s",
}


class MetricsLogger:
    """Call `update` in the step, on each replica, and `step_ended` after it, on every worker.

    Args:
        split: Names the stream: events go to `log_dir/split`.
        every: Log and reset after this many steps, and at `total_steps`.
        means: The names of the running means that `update` is given.
        metrics: Makes the metrics. It is called in the scope of `strategy` (by default the current one).
        gauges: Gives, for a step, values that are read and not averaged: learning rates, table sizes.
        reset_every_step: Log the last step's values alone, not those since the last log.
        chief: Off the chief nothing is written or said, but values are still read, as all workers must.
    """

    def __init__(
        self,
        split: str,
        log_dir: str,
        *,
        every: int = 100,
        total_steps: int | None = None,
        means: Sequence[str] = ("loss", "gradient_norm"),
        metrics: Callable[[], Sequence[BatchMetric]] = lambda: [ClickMetrics()],
        gauges: Callable[[int], Mapping[str, float]] = lambda step: {},
        reset_every_step: bool = False,
        strategy: tf.distribute.Strategy | None = None,
        chief: bool = True,
    ) -> None:
        self.history: list[HistoryPoint] = []
        self._split, self._every, self._total_steps = split, every, total_steps
        self._mean_names, self._gauges, self._reset_every_step = tuple(means), gauges, reset_every_step
        with (strategy or tf.distribute.get_strategy()).scope():
            self._metrics = list(metrics())
            self._means = running_sum((len(means) + 1,))
            self._examples = running_sum((), tf.int64)
        self._stream = _Stream(storage.join(log_dir, split)) if chief else None
        self.start(0)

    def start(self, step: int) -> None:
        """Counts steps and time from here: after a restore, or before an evaluation."""
        self._logged_step, self._logged_at = step, time.perf_counter()

    def update(self, batch: Batch, probabilities: tf.Tensor, **means: tf.Tensor) -> None:
        """Adds one replica's batch, with `label` and perhaps `weight`. Rows of weight 0 do not count.

        Each of `means` is a scalar, such as the mean loss of these rows; it counts by the batch's weight.
        """
        probabilities = tf.cast(probabilities, tf.float32)
        weights = batch["weight"] if "weight" in batch else tf.ones_like(probabilities)
        scalars = tf.stack([*(tf.cast(means[name], tf.float32) for name in self._mean_names), 1.0])
        self._add(self._means, tf.math.multiply_no_nan(scalars, tf.reduce_sum(weights)))
        for metric in self._metrics:
            self._add(metric.sums, metric.measure(batch, probabilities, weights))
        self._examples.assign_add(tf.math.count_nonzero(weights))

    def step_ended(self, step: int, *, last: bool = False) -> dict[str, float] | None:
        """Logs if it is time to, and then returns the values. `step` may jump by several."""
        due = step // self._every > self._logged_step // self._every
        if due or (step > self._logged_step and (last or step == self._total_steps)):
            return self.log(step)
        return None

    def log(self, step: int) -> dict[str, float]:
        """Writes, returns and resets the values since the last log."""
        *sums, weight = _take(self._means)
        values = {n: float(s / weight) for n, s in zip(self._mean_names, sums, strict=True) if weight}
        images: dict[str, np.ndarray] = {}
        for metric in self._metrics:
            gathered = _take(metric.sums)
            values |= metric.values(gathered)
            images |= metric.images(gathered) if self._stream else {}
        seconds = time.perf_counter() - self._logged_at
        if step > self._logged_step:
            values["steps_per_second"] = (step - self._logged_step) / seconds
        values["examples_per_second"] = float(_take(self._examples)) / seconds
        values |= {name: float(value) for name, value in self._gauges(step).items()}
        self.history.append(HistoryPoint(split=self._split, step=step, values=values))
        if self._stream:
            self._stream.write(step, values, images)
            progress.current().message(self._line(step, values))
        self.start(step)
        return values

    def close(self) -> None:
        if self._stream:
            self._stream.close()

    def _add(self, total: tf.Variable, part: tf.Tensor) -> None:
        if self._reset_every_step:
            total.assign(part)
        else:
            total.assign_add(part)

    def _line(self, step: int, values: Mapping[str, float]) -> str:
        of = f" of {self._total_steps:,}" if self._total_steps else ""
        shown = ", ".join(form.format(values[name]) for name, form in _LINE.items() if name in values)
        return f"{self._split} step {step:,}{of}: {shown}"


class _Stream:
    """One folder of TensorBoard events. TensorFlow cannot write to a bucket, so those are copied there."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._local = (
            None if storage.can(folder).open_by_path else tempfile.TemporaryDirectory(prefix="clickrank-")
        )
        self._writer = tf.summary.create_file_writer(self._local.name if self._local else folder)

    def write(self, step: int, values: Mapping[str, float], images: Mapping[str, np.ndarray]) -> None:
        with self._writer.as_default(step):
            for name, value in values.items():
                tf.summary.scalar(name, value)
            for name, image in images.items():
                tf.summary.image(name, image[None])
        self._writer.flush()
        if self._local:
            storage.copy_tree(self._local.name, self._folder)

    def close(self) -> None:
        self._writer.close()
        if self._local:
            self._local.cleanup()


def _take(total: tf.Variable) -> np.ndarray:
    value = np.asarray(total.read_value(), np.float64)
    total.assign(tf.zeros(total.shape, total.dtype))
    return value
