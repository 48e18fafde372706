"""Fits the configured optimizers to one run."""

import dataclasses
from typing import Any

import tensorflow as tf
import tf_keras as keras

from clickrank.config import Config
from clickrank.config.optimizer import OptimizerConfig, SparseOptimizerConfig
from trainer.optimizers.build import build_optimizer, rate_at
from trainer.optimizers.keras_private import Optimizer

_POSITION = SparseOptimizerConfig(name="adagrad", learning_rate=0.1, initial_accumulator=10)


@dataclasses.dataclass(frozen=True)
class Pace:
    """The size of a run, on which its learning rates depend."""

    batch_size: int
    replica_batch: int
    steps: int
    anneal: float
    earlier_steps: int = 0
    """Taken by the models that this one continues. Every optimizer's counter starts here."""
    dense_rate: float = 1
    """Scales the rate of the dense layers."""
    table_rate: float = 1
    """Scales that of the embeddings and the linear part."""


# TFRS's TPU embedding layer rebuilds a schedule from its serialized form.
@keras.utils.register_keras_serializable("clickrank")
@dataclasses.dataclass(eq=False)
class Annealed(keras.optimizers.schedules.LearningRateSchedule):
    """Holds `rate`, and falls in a line to zero over the `steps` before `end`."""

    rate: float
    end: int
    steps: float

    def __call__(self, step: tf.Tensor | int) -> tf.Tensor:
        left = tf.cast(self.end - step, tf.float32)
        return tf.minimum(left * (self.rate / self.steps), self.rate)

    def get_config(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def optimizer_settings(config: Config) -> dict[str, Any]:
    """By the part that each trains, the main one first, with `training.learning_rate` applied to it."""
    training, settings = config.training, dict[str, OptimizerConfig]()
    if config.model.deep:
        settings |= {"dense": training.dense_optimizer, "embeddings": training.embedding_optimizer}
    if config.model.linear:
        settings["linear"] = training.linear_optimizer
    if config.task.position:
        settings["position"] = _POSITION
    if training.learning_rate:
        main = next(iter(settings))
        settings[main] = settings[main].model_copy(update={"learning_rate": training.learning_rate})
    return settings


def new_optimizer(settings: OptimizerConfig, pace: Pace) -> Optimizer:
    settings = _slowed(settings, pace)
    optimizer = build_optimizer(settings, pace.batch_size)
    if annealed := _annealed(settings, pace):
        # As a function, because Keras's Nadam cannot follow a schedule.
        is_nadam = settings.name == "nadam"
        optimizer.learning_rate = (lambda: annealed(optimizer.iterations)) if is_nadam else annealed
    return optimizer


def rate_in_run(settings: OptimizerConfig, pace: Pace, step: int) -> float:
    settings, step = _slowed(settings, pace), step + pace.earlier_steps
    annealed = _annealed(settings, pace)
    return float(annealed(step)) if annealed else rate_at(settings, pace.batch_size, step)


def _slowed(settings: OptimizerConfig, pace: Pace) -> OptimizerConfig:
    # Adagrad slows down unaided, and FTRL derives each weight from the current rate.
    dense_rate = 1 if settings.name == "adagrad" else pace.dense_rate
    factor = pace.table_rate if isinstance(settings, SparseOptimizerConfig) else dense_rate
    rate = settings.learning_rate * factor
    return settings if settings.name == "ftrl" else settings.model_copy(update={"learning_rate": rate})


def _annealed(settings: OptimizerConfig, pace: Pace) -> Annealed | None:
    # FTRL derives each weight from the current rate, so annealing would shrink the weights themselves.
    if settings.schedule or settings.name == "ftrl" or not pace.anneal * pace.steps:
        return None
    return Annealed(settings.learning_rate, pace.earlier_steps + pace.steps, pace.anneal * pace.steps)
