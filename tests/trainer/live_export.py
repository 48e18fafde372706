"""A small real export with live counts, a history and a side table, made without a pipeline run."""

import numpy as np
import pyarrow as pa

from clickrank.config.load import validate
from clickrank.live.counts import counts_at, tally
from clickrank.live.keys import live_keys
from clickrank.live.shipped import Shipped
from clickrank.runs.training_job import TrainingJob
from clickrank.schema.counters import NO_HISTORY
from clickrank.schema.feature_spec import FILE_NAME
from tests.clickrank.logs.periods.stored_days import piece_of
from tests.trainer.jobs import write_shards
from trainer.export import export
from trainer.fitting.train import train
from transforms.counting.counters import CountedPart, CountedPeriod, Counting
from transforms.encoders import dense
from transforms.graph.preprocessing import Preprocessing
from transforms.graph.served_counters import ServedCounters
from transforms.graph.served_side_tables import ServedSideTable
from transforms.graph.transform_graph import apply_graph, write_graph
from transforms.keys import keys_of
from transforms.loaded import load

START = 1_772_323_200_000
KINDS = {"click": "label", "time": "time", "user": "categorical", "item": "categorical"}
SIDE = {
    "price": {"kind": "dense"},
    "brand": {"kind": "categorical"},
    "tags": {"kind": "multi_hot", "padding": "0"},
}
CATALOGUE = pa.table(
    {
        "item": ["i0", "i1", None],
        "price": pa.array([1, 9, None], pa.float32()),
        "brand": ["a", "b", None],
        "tags": [["x", "y"], ["z"], []],
    }
)
CONFIG = validate(
    {
        "data": {
            "columns": [{"name": name, "kind": kind} for name, kind in KINDS.items()],
            "side_tables": {
                "items": {
                    "path": "items.csv",
                    "key": "item",
                    "columns": [{"name": name, **fields} for name, fields in SIDE.items()],
                }
            },
        },
        "features": {"categorical": {"encoding": "hash", "hash_buckets": 100}},
        "window": {"learn_newest": True},
        "counters": {"enabled": True, "columns": ["item"], "live": True, "user": "user", "item": "item"},
    }
)


def write_live_export(folder):
    """Gives the model's folder. In each hour of its log, one of eight items is clicked far more."""
    random, count, layout = np.random.default_rng(0), 6000, CONFIG.live_layout
    times, items = START + np.sort(random.integers(0, 86_400_000, count)), random.integers(0, 8, count)
    clicks = random.random(count) < np.where(items == times // 3_600_000 * 3 % 8, 0.8, 0.05)
    described = CATALOGUE.take(np.minimum(items, 2)).combine_chunks().to_batches()[0]
    rows = pa.record_batch(
        {
            "click": clicks.astype(np.int8),
            "time": pa.array(times, pa.timestamp("ms")),
            "user": [f"u{n}" for n in random.integers(0, 50, count)],
            "item": [f"i{n}" for n in items],
            "item_history": [[f"i{n}"] for n in random.integers(0, 8, count)],
        }
        | {name: described[name] for name in SIDE}
    )
    keys = live_keys({name: rows[name] for name in layout.columns}, layout.counters, count)
    buckets = tally(keys, times // 60_000, np.ones(count), clicks)
    block = counts_at([buckets], keys.ravel(), np.repeat(layout.cutoff(times), keys.shape[1]))
    block = block.reshape(count, -1) * (random.random((count, 1)) < 0.8)
    Shipped(buckets, end=START // 60_000 + 1440).save(f"{folder}/live")

    part = CountedPart(piece_of(pa.table(rows), f"{folder}/part"), True, True)
    periods = [CountedPeriod(0, START / 3.6e6 + 24, [part], False)]
    counting = Counting(
        CONFIG.task, CONFIG.counter_layout, 99, 24, periods, keys_of, 0, None, 1, *[folder] * 3
    )
    counting.tally(0, 0)
    counting.advance(0)

    preprocessing = Preprocessing(CONFIG, {}, "", dense.fit(CONFIG, [pa.table(rows)]))
    preprocessing.spec.save(f"{folder}/{FILE_NAME}")
    write_graph(preprocessing, f"{folder}/graph")
    counts = np.full((count, CONFIG.counter_layout.width), NO_HISTORY, np.float32)
    features = apply_graph(f"{folder}/graph", rows, CONFIG, counts, block) | CONFIG.task.targets(rows)
    shards = write_shards(f"{folder}/rows", features)
    train(job := TrainingJob(config=CONFIG, features_dir=folder, shards=shards, output_dir=f"{folder}/out"))
    counters = ServedCounters(CONFIG.counter_layout, folder)
    tables = [ServedSideTable(CONFIG.data.side_tables["items"], CATALOGUE)]
    export(job, load(f"{folder}/graph/transform_fn"), f"{folder}/model", counters, tables, f"{folder}/live")
    return f"{folder}/model"
