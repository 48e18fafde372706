"""Small training jobs on generated, already transformed rows."""

import numpy as np
import tensorflow as tf

from clickrank.config.load import validate
from clickrank.runs.training_job import STATE_DIR, Shard, TrainingJob
from clickrank.schema.batch import PADDING
from clickrank.schema.feature_spec import FILE_NAME, Feature, FeatureSpec, Table, keys_uri
from trainer.fitting.train import load_scorer

INPUTS = ("dense", "ids", "keys")
SMALL_MODEL = {"embedding_dim": 4, "bottom_mlp": [4], "top_mlp": [8, 1], "dcn": {"layers": 1, "rank": 2}}
_TABLES = {
    "site": Table(name="site", kind="vocabulary", rows=12, reserved=2),
    "ad": Table(name="ad", kind="hash", rows=41, reserved=1),
    "tags": Table(name="tags", kind="vocabulary", rows=30, reserved=2),
    "price": Table(name="price", kind="buckets", rows=5, reserved=1),
}
_KINDS = {"site": "categorical", "ad": "categorical", "tags": "multi_hot", "price": "dense"}
ONE_HOT, MULTI_HOT = ("site", "ad", "price"), ("site", "ad", "tags", "price")


def make_spec(columns=ONE_HOT, combiner="mean", buckets=True):
    tables = [_TABLES[name] for name in columns if buckets or name != "price"]
    features, start = [], 0
    for table in tables:
        length = 3 if table.name == "tags" else 1
        fields = {"length": length, "multi_hot": length > 1, "combiner": combiner}
        features.append(Feature(name=table.name, table=table.name, start=start, **fields))
        start += length
    names = ["price", "price is missing"] * ("price" in columns)
    return FeatureSpec(dense_width=len(names), dense_names=names, tables=tables, features=features)


def make_rows(spec, count, seed=0, log_odds=-1.0):
    """Clicks follow a fixed weight for each row of each table, and the first dense value."""
    random, world = np.random.default_rng(seed), np.random.default_rng(99)
    rows, logits, ids = {}, np.full(count, float(log_odds)), []
    for feature in spec.features:
        size = spec.table(feature.table).rows
        tokens = random.integers(int(feature.multi_hot), size, (count, feature.length))
        if feature.multi_hot:
            tokens[np.arange(feature.length) >= random.integers(0, feature.length + 1, (count, 1))] = PADDING
        logits += np.where(tokens == PADDING, 0, world.normal(0, 0.8, size)[tokens]).sum(axis=1)
        ids.append(tokens)
    if ids:
        rows["ids"] = np.hstack(ids).astype(np.int32)
    if spec.dense_width:
        rows["dense"] = random.normal(size=(count, spec.dense_width)).astype(np.float32)
        logits += rows["dense"][:, 0]
    rows["label"] = (random.random(count) < 1 / (1 + np.exp(-logits))).astype(np.float32)
    return rows | {"weight": np.ones(count, np.float32)}


def write_shards(path, rows, size=500):
    starts, shards = range(0, len(rows["label"]), size), []
    for at in starts:
        own = {name: values[at : at + size] for name, values in rows.items()}
        shards.append(Shard(uri=f"{path}-{at}", rows=len(own["label"])))
        shards[-1].write([own])
    return shards


def make_config(columns=ONE_HOT, model=None, training=None, **sections):
    data = [{"name": "label", "kind": "label"}, *({"name": n, "kind": _KINDS[n]} for n in columns)]
    model = SMALL_MODEL | (model or {})
    return validate({"data": {"columns": data}, "model": model, "training": training or {}, **sections})


def make_job(folder, *, columns=ONE_HOT, spec=None, rows=None, keys=None, after=None, **settings):
    """`keys` gives a vocabulary's token keys by table, and `after` the job to warm-start from."""
    spec = spec or make_spec(columns)
    features_dir = folder / "features"
    spec.save(str(features_dir / FILE_NAME))
    for at, table in enumerate(spec.tables):
        if table.kind == "vocabulary":
            usual = 1000 + np.arange(table.rows - table.reserved)
            np.save(keys_uri(str(features_dir), at), (keys or {}).get(table.name, usual))
    warm_start = after and f"{after.output_dir}/{STATE_DIR}"
    return TrainingJob(
        config=make_config(columns, **settings),
        features_dir=str(features_dir),
        shards=write_shards(folder / "rows", rows or make_rows(spec, 2000)),
        output_dir=str(folder / "out"),
        warm_start_dir=warm_start,
    )


def inputs_of(rows):
    return {name: tf.constant(rows[name]) for name in INPUTS if name in rows}


def scores(job, rows):
    return load_scorer(job)(inputs_of(rows)).numpy()
