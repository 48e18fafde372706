"""Finds the devices that the config asks for. One that is absent is an error, never a quiet CPU run."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from clickrank.config.training import TrainingConfig
from clickrank.errors import ConfigError


@dataclasses.dataclass(frozen=True)
class Cluster:
    strategy: tf.distribute.Strategy
    workers: int = 1
    """Processes that read input."""
    chief: bool = True
    """Whether this process writes checkpoints, logs and the result."""

    @property
    def replicas(self) -> int:
        return self.strategy.num_replicas_in_sync

    @property
    def is_plain(self) -> bool:
        """Whether variables are ordinary ones, with no copies on other devices."""
        return self.strategy is tf.distribute.get_strategy()

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        with (
            contextlib.nullcontext() if self.is_plain else self.strategy.scope(),
            tf.variable_creator_scope(_read_locally) if self.workers > 1 else contextlib.nullcontext(),
        ):
            yield


def _read_locally(create: Callable[..., tf.Variable], **options: Any) -> tf.Variable:
    """Makes batch norm's moving statistics read as the first local replica's, not as the mean of all.

    That mean is an all-reduce, which would hang the chief whenever it saves alone.
    """
    on_read = options.get("synchronization") == tf.VariableSynchronization.ON_READ
    if on_read and options.get("aggregation") == tf.VariableAggregation.MEAN:
        options["aggregation"] = tf.VariableAggregation.ONLY_FIRST_REPLICA
    return create(**options)


def connect(training: TrainingConfig) -> Cluster:
    if training.strategy == "tpu":
        return _tpu(training.tpu)
    if training.strategy == "multi_worker":
        cluster = _multi_worker()
        _require(training.devices)
        return cluster
    _require(training.devices)
    if training.strategy == "mirrored":
        devices = training.devices or [name for name in _present() if name.startswith("GPU")]
        if not devices:
            raise ConfigError(
                "training.strategy: mirrored needs GPUs, and TensorFlow sees none. "
                "Install its CUDA libraries, or use one_device."
            )
        return Cluster(_mirrored(tuple(devices)))
    # TensorFlow places work on the first device of the best kind by itself, and with less overhead.
    default = "GPU:0" if "GPU:0" in _present() else "CPU:0"
    if training.devices in ((), (default,)):
        return Cluster(tf.distribute.get_strategy())
    return Cluster(tf.distribute.OneDeviceStrategy(f"/{training.devices[0]}"))


def require_gpus(count: int) -> None:
    """For a job that has paid for GPUs, which would otherwise train on its CPU without a word."""
    if count and (found := len(tf.config.list_physical_devices("GPU"))) < count:
        raise ConfigError(
            f"The job asked for {count} GPU(s), and TensorFlow sees {found}. Name an image that is built "
            "from the Dockerfile's `gpu` target in vertex.training.image."
        )


@functools.cache
def _mirrored(devices: tuple[str, ...]) -> tf.distribute.Strategy:
    """A second strategy in one process would number its collective ops as the first did, and clash."""
    return tf.distribute.MirroredStrategy([f"/{name}" for name in devices])


def _present() -> list[str]:
    return [device.name.rpartition("device:")[2] for device in tf.config.list_logical_devices()]


def _require(devices: tuple[str, ...]) -> None:
    present = _present()
    for name in devices:
        if name not in present:
            raise ConfigError(
                f"training.devices: there is no {name} here. TensorFlow sees: {', '.join(present)}."
            )


def _multi_worker() -> Cluster:
    remedy = "Set it on each worker and run `python -m trainer --job URI` there, or use one_device."
    if not os.environ.get("TF_CONFIG"):
        raise ConfigError(f"training.strategy: multi_worker needs the TF_CONFIG variable. {remedy}")
    try:
        resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
        tasks = resolver.cluster_spec().as_dict()
        if resolver.task_type not in ("chief", "worker") or resolver.task_type not in tasks:
            raise ValueError("its task must be a chief or a worker of its cluster")
        strategy = tf.distribute.MultiWorkerMirroredStrategy(resolver)
    except (ValueError, TypeError, AttributeError, RuntimeError) as error:
        raise ConfigError(
            f"training.strategy: cannot join the workers in TF_CONFIG: {error}. {remedy}"
        ) from None
    chief = resolver.task_type == ("chief" if "chief" in tasks else "worker") and resolver.task_id == 0
    return Cluster(strategy, len(tasks.get("chief", [])) + len(tasks.get("worker", [])), chief)


def _tpu(address: str) -> Cluster:
    try:
        if address == "local" and not tf.config.list_physical_devices("TPU"):
            raise ValueError("TensorFlow sees no TPU on this machine")
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver.connect(address)
        return Cluster(tf.distribute.TPUStrategy(resolver))
    except (ValueError, RuntimeError, ImportError, tf.errors.OpError) as error:
        raise ConfigError(
            f"training.strategy: cannot use the TPU {address!r}: {error}. Train on a TPU VM, or set "
            "training.strategy to one_device."
        ) from None
