"""Builds Keras's optimizers from config.

They are the `legacy` ones: TFRS's TPU embedding layers and `CompositeOptimizer` accept no others, and they
run TensorFlow's fused and sparse kernels.
"""

import tf_keras as keras

from clickrank.config.optimizer import OptimizerConfig
from trainer.optimizers.keras_private import Adam, Optimizer
from trainer.optimizers.schedule import REFERENCE_BATCH, WarmupPolynomialDecay

_CLASSES = {
    "sgd": keras.optimizers.legacy.SGD,
    "adagrad": keras.optimizers.legacy.Adagrad,
    "adam": Adam,
    "ftrl": keras.optimizers.legacy.Ftrl,
    "rmsprop": keras.optimizers.legacy.RMSprop,
    "adadelta": keras.optimizers.legacy.Adadelta,
    "adamax": keras.optimizers.legacy.Adamax,
    "nadam": keras.optimizers.legacy.Nadam,
}
_KERAS_KEYS = {
    "l1": "l1_regularization_strength",
    "l2": "l2_regularization_strength",
    "l2_shrinkage": "l2_shrinkage_regularization_strength",
    "initial_accumulator": "initial_accumulator_value",
}


def learning_rate(config: OptimizerConfig, batch_size: int) -> float | WarmupPolynomialDecay:
    """The constant rate, or the schedule for this global batch size."""
    if config.schedule is None:
        return config.learning_rate
    peak = config.learning_rate * batch_size / REFERENCE_BATCH
    return WarmupPolynomialDecay(peak, **config.schedule.model_dump())


def rate_at(config: OptimizerConfig, batch_size: int, step: int) -> float:
    rate = learning_rate(config, batch_size)
    return float(rate(step) if callable(rate) else rate)


def build_optimizer(config: OptimizerConfig, batch_size: int) -> Optimizer:
    rate = learning_rate(config, batch_size)
    settings = {_KERAS_KEYS.get(key, key): value for key, value in config.own_settings().items()}
    if config.name == "nadam" and callable(rate):
        # Keras's Nadam refuses a schedule, but takes a function.
        nadam: Optimizer = _CLASSES["nadam"](lambda: rate(nadam.iterations), **settings)
        return nadam
    return _CLASSES[config.name](rate, **settings)
