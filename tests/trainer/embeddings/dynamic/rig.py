"""Builds and steps dynamic tables without the rest of the model."""

import functools

import numpy as np
import tensorflow as tf

from clickrank.config import Config
from clickrank.config.dynamic import DynamicConfig
from clickrank.config.optimizer import SparseOptimizerConfig
from clickrank.schema.feature_spec import Feature, FeatureSpec, Table
from trainer.embeddings.dynamic.embeddings import DynamicEmbeddings
from trainer.embeddings.interface import TableGroup
from trainer.optimizers.build import build_optimizer

WIDTH = 3
ONE = [Feature(name="ad", table="ad", start=0)]
TWO = [*ONE, Feature(name="user", table="user", start=1)]
SHARED = [
    Feature(name="item", table="items", start=0),
    Feature(name="history", table="items", start=1, length=4, multi_hot=True),
]


def part(features=ONE, optimizer=None, *, name="embeddings", trains=True, **dynamic):
    config = Config().model_copy(update={"dynamic": DynamicConfig(**dynamic)})
    names = list(dict.fromkeys(feature.table for feature in features))
    spec = FeatureSpec(
        dense_width=0, tables=[Table(name=n, kind="dynamic") for n in names], features=features
    )
    settings = SparseOptimizerConfig(**optimizer or {"name": "adagrad"})
    widths = {n: 1 if name == "linear" else config.dynamic.for_table(n).width or WIDTH for n in names}
    new_optimizer = functools.partial(build_optimizer, settings, 2048) if trains else None
    return TableGroup(
        name, config, spec, features, widths, dict.fromkeys(names, 0.1), settings, new_optimizer, 1
    )


def build(*args, initializers=None, **settings):
    return DynamicEmbeddings(part(*args, **settings), initializers)


def batch(keys):
    keys = np.asarray(keys, np.int64)
    return {"keys": tf.constant(keys[:, None] if keys.ndim == 1 else keys)}


def loss(values):
    """Gives each row and entry another gradient."""
    spread = tf.reshape(tf.range(tf.size(values), dtype=tf.float32), tf.shape(values))
    return tf.reduce_sum(tf.square(values - tf.sin(spread + 1)))


def step(tables, batch):
    with tf.GradientTape() as tape:
        lookup = tables.lookup(batch, tape)
        total = loss(lookup.values)
    tables.update(lookup, tape.gradient(total, lookup.sources))
    return lookup.values


def train(tables, *batches):
    for keys in batches:
        step(tables, batch(keys))
        tables.maintain()
    return tables


def read(tables, keys):
    return tables.read(batch(keys)).numpy()


def admitted(tables, keys):
    """Those of a single column's keys that have a row."""
    return [key for key, row in zip(keys, read(tables, keys), strict=True) if row.any()]
