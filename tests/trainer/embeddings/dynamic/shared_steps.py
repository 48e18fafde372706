"""Steps capped tables under a strategy. As a program: one worker of TF_CONFIG, or else two mirrored CPUs."""

import json
import os

import numpy as np

import clickrank  # noqa: F401  (selects Keras 2)

# isort: split
import tensorflow as tf

from clickrank.schema.batch import PADDING
from tests.trainer.embeddings.dynamic.rig import SHARED, build, read

KEYS = np.random.default_rng(0).integers(0, 30, (6, 8, 5))
KEYS[:, ::3, 2:] = PADDING
TARGETS = np.random.default_rng(1).normal(size=(8, 6)).astype(np.float32)


def trained_under(strategy):
    with strategy.scope():
        tables = build(
            SHARED, {"name": "adam", "learning_rate": 0.1}, admit_after=2, max_rows=20, initial_size=1
        )

    def step(keys):
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        keys, targets = (
            tf.stack(tf.split(t, strategy.num_replicas_in_sync))[replica] for t in (keys, TARGETS)
        )
        with tf.GradientTape() as tape:
            lookup = tables.lookup({"keys": keys}, tape)
            loss = tf.nn.l2_loss(lookup.values - targets)
        tables.update(lookup, tape.gradient(loss, lookup.sources))

    run = tf.function(lambda keys: strategy.run(step, (keys,)), autograph=False)
    for keys in KEYS:
        run(keys)
        tables.maintain()
    return {"values": read(tables, KEYS.reshape(-1, 5)).tolist(), "statistics": tables.statistics()}


def two_cpus():
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


if __name__ == "__main__":
    chosen = tf.distribute.MultiWorkerMirroredStrategy() if "TF_CONFIG" in os.environ else two_cpus()
    print(json.dumps(trained_under(chosen)))
