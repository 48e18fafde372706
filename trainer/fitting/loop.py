"""The training loop: steps, logs, validation, early stopping and checkpoints."""

import contextlib
import functools
import math
import time

import tensorflow as tf

from clickrank import progress, storage
from clickrank.errors import HeldError
from clickrank.runs.training_job import TENSORBOARD_DIR, TrainingJob
from clickrank.schema.feature_spec import FeatureSpec
from trainer.fitting.batches import Feed, padded, shuffled
from trainer.fitting.checkpoints import Checkpoints, Progress
from trainer.fitting.metrics_logger import MetricsLogger
from trainer.fitting.plan import FitPlan
from trainer.fitting.runner import Runner
from trainer.fitting.step import ReplicaStep
from trainer.fitting.strategies import Cluster
from trainer.fitting.whole_weights import WholeWeights
from trainer.heads.click_metrics import BatchMetric, ClickMetrics, GroupAuc
from trainer.heads.label_metrics import further_metrics
from trainer.models.click_model import ClickModel
from trainer.optimizers.pace import optimizer_settings, rate_in_run

_CHECKPOINT_SECONDS = 60.0
_LINE_SECONDS = 10.0
_MOST_GROUPS = 256


class Loop:
    """Trains `model` from where `state` stands, and keeps `state` up to date."""

    def __init__(
        self,
        job: TrainingJob,
        spec: FeatureSpec,
        cluster: Cluster,
        plan: FitPlan,
        model: ClickModel,
        state: Progress,
    ) -> None:
        self._job, self._spec, self._cluster, self._plan = job, spec, cluster, plan
        self._model, self._state, self._settings = model, state, job.config.training
        self._checkpoints = Checkpoints(job.output_dir, self._settings.keep_checkpoints)
        self._step = ReplicaStep(model, job.config, plan)
        self._whole = WholeWeights(model, plan)
        self._whole.means = self._checkpoints.means(state.step)
        self._checkpoint_due = time.monotonic() + _CHECKPOINT_SECONDS
        self._line_due = time.monotonic() + _LINE_SECONDS

    def run(self) -> None:
        plan, state = self._plan, self._state
        if self._finished():
            return
        with contextlib.ExitStack() as stack:
            logger, train = self._stream(stack, "train")
            validation = self._stream(stack, "validation") if plan.validation_steps else None
            logger.start(state.step)
            while not self._finished():
                self._train(train)
                is_best = False
                with self._few_lines():
                    if validation and (state.step % plan.validation_interval == 0 or self._finished()):
                        is_best = self._validate(*validation)
                    if logger.step_ended(state.step, last=self._finished()):
                        state.history.append(logger.history[-1])
                self._checkpoint(is_best and self._settings.validation.keep_best)

    def _few_lines(self) -> contextlib.AbstractContextManager[None]:
        """Unless the config sets an interval, most of a short run's logs skip the terminal."""
        state, now = self._state, time.monotonic()
        if self._settings.log_interval or self._settings.validation.interval or self._finished():
            return contextlib.nullcontext()
        if now >= self._line_due and state.step % self._plan.log_interval == 0:
            self._line_due = now + _LINE_SECONDS
            return contextlib.nullcontext()
        return progress.listening(progress.Listener())

    def _finished(self) -> bool:
        patience = self._settings.validation.patience or math.inf
        return self._state.step >= self._plan.pace.steps or self._state.validations_since_best >= patience

    def _train(self, runner: Runner) -> None:
        """Takes steps up to the next one after which something is due."""
        plan, state = self._plan, self._state
        validation_interval = plan.validation_interval if plan.validation_steps else None
        intervals = filter(
            None,
            (
                plan.log_interval,
                validation_interval,
                self._settings.checkpoint_interval,
                self._whole.interval,
            ),
        )
        ahead = [interval - state.step % interval for interval in intervals]
        steps = min(*ahead, plan.pace.steps - state.step, self._settings.steps_per_execution)
        started = time.perf_counter()
        if not math.isfinite(runner(steps)):
            raise self._diverged(state.step + 1, state.step + steps)
        for tables in self._model.tables.values():
            tables.maintain()
        state.step += steps
        self._whole.step_ended(state.step)
        state.seconds += time.perf_counter() - started
        if self._finished() and not self._weights_are_finite():
            raise self._diverged(state.step, state.step)
        if self._cluster.chief:
            progress.current().advanced(state.step, plan.pace.steps, "steps")

    def _validate(self, logger: MetricsLogger, runner: Runner) -> bool:
        """Whether these are the best weights so far."""
        state = self._state
        logger.start(state.step)
        runner(self._plan.validation_steps)
        log_loss = logger.log(state.step).get("loss" if self._model.further else "log_loss")
        state.history.append(logger.history[-1])
        if log_loss is None:  # The held-out rows all have weight zero.
            return False
        if not log_loss < state.best_log_loss:
            state.validations_since_best += 1
            return False
        state.best_step, state.best_log_loss, state.validations_since_best = state.step, log_loss, 0
        return True

    def _checkpoint(self, is_best: bool) -> None:
        interval, started = self._settings.checkpoint_interval, time.monotonic()
        due = self._state.step % interval == 0 if interval else started >= self._checkpoint_due
        if self._cluster.chief and (due or is_best) and not self._finished():
            self._checkpoints.save(self._model, self._state, self._whole.means)
            # However large the tables, saving takes no more than a twentieth of the time.
            now = time.monotonic()
            self._checkpoint_due = now + max(_CHECKPOINT_SECONDS, 20 * (now - started))

    def _stream(self, stack: contextlib.ExitStack, split: str) -> tuple[MetricsLogger, Runner]:
        training = split == "train"
        logger = MetricsLogger(
            split,
            storage.join(self._job.output_dir, TENSORBOARD_DIR),
            every=self._plan.log_interval,
            total_steps=self._plan.pace.steps,
            means=("loss", "gradient_norm") if training else ("loss",) * bool(self._model.further),
            metrics=self._metrics,
            gauges=self._gauges if training else lambda step: {},
            reset_every_step=training and self._settings.reset_metrics_every_step,
            strategy=self._cluster.strategy,
            chief=self._cluster.chief,
        )
        stack.callback(logger.close)
        step = functools.partial(self._step.train if training else self._step.validate, logger=logger)
        prepare = None if self._job.config.model.embedding_layer == "fused" else self._model.prepare
        runner = Runner(self._cluster, functools.partial(self._feed, training), prepare, step)
        stack.callback(runner.close)
        return logger, runner

    def _feed(self, training: bool, worker: int) -> Feed:
        plan, settings, task = self._plan, self._settings, self._job.config.task
        rows = plan.pace.batch_size // self._cluster.workers
        if training:
            seed, skip = (settings.seed, plan.pace.earlier_steps, worker), self._state.step * rows
            stream = functools.partial(shuffled, plan.training[worker], settings.shuffle_rows, seed, skip)
        else:
            stream = functools.partial(
                padded, plan.validation[worker], plan.validation_steps * rows, self._spec, task
            )
        return Feed(stream, self._spec, plan.pace.replica_batch, task)

    def _metrics(self) -> list[BatchMetric]:
        metrics: list[BatchMetric] = [ClickMetrics(), *further_metrics(self._job.config.task)]
        for feature in self._spec.features:
            if feature.name in self._settings.auc_by:
                groups = min(self._spec.table(feature.table).rows, _MOST_GROUPS)
                group_of = functools.partial(lambda slot, batch: batch["ids"][:, slot], feature.start)
                metrics.append(GroupAuc(f"auc_by/{feature.name}", group_of, groups))
        return metrics

    def _gauges(self, step: int) -> dict[str, float]:
        gauges: dict[str, float] = {}
        for name, settings in optimizer_settings(self._job.config).items():
            gauges[f"learning_rate/{name}" if gauges else "learning_rate"] = rate_in_run(
                settings, self._plan.pace, step - 1
            )
        for table, sizes in self._model.statistics().items():
            gauges |= {f"dynamic/{table}/{name}": size for name, size in sizes.items()}
        return gauges

    def _weights_are_finite(self) -> bool:
        """No later loss will show what the last step did."""
        weights = tf.nest.flatten(self._model.dense_weights())
        return all(math.isfinite(weight.numpy().sum()) for weight in weights)

    def _diverged(self, first: int, last: int) -> HeldError:
        where = f"at step {last:,}" if first == last else f"between steps {first:,} and {last:,}"
        return HeldError(
            f"Training stopped: the loss or its gradient became NaN or infinite {where}. Lower "
            "training.learning_rate or the other optimizers' rates, and scale dense values that are very "
            "large (features.dense.scaling)."
        )
