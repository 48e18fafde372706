"""Dynamic tables: speed against static ones, AUC against hashing at equal memory, and memory under a cap."""

import argparse
import json
import statistics
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import tensorflow as tf
from sklearn.metrics import roc_auc_score

from benchmarks.dynamic_jobs import Columns, Log, write_job
from clickrank import storage
from clickrank.config import Config, load_config
from clickrank.config.optimizer import SLOTS
from clickrank.runs.training_job import STATE_DIR
from clickrank.schema.feature_spec import Feature, FeatureSpec, Table
from clickrank_app.profile.document import Profile
from clickrank_app.synth import write_logs
from trainer.embeddings.dynamic.embeddings import DynamicEmbeddings
from trainer.embeddings.parts import plan_parts
from trainer.fitting.train import load_scorer, train
from trainer.optimizers.pace import Pace

ID_COLUMNS = ("ad", "user", "page")
NEW_IDS_A_DAY = 0.2


def speed(folder: Path, rows: int, repeats: int) -> dict[str, Any]:
    """The default model on Criteo's 26 columns, with about the same tokens given a row on both sides."""
    [path] = write_logs(str(folder / "criteo.tsv"), rows).files
    log, result = Log.read(path, load_config()), {}
    for batch in (256, 4096):
        sets = [f"training.batch_size={batch}", "training.epochs=1"]
        static, dynamic = load_config(sets=sets), load_config(preset="dynamic", sets=sets)
        sides = {
            "static": (static, *log.encoded("identity", dynamic.dynamic.admit_after)),
            "dynamic": (dynamic, *log.encoded("dynamic")),
        }
        rates: dict[str, list[float]] = {side: [] for side in sides}
        for repeat in range(repeats):
            for side, inputs in sides.items():
                done = train(write_job(folder / f"{side}-{batch}-{repeat}", *inputs))
                rates[side].append(done.examples / done.seconds)
        medians = {f"{side}_rows_per_second": round(statistics.median(rates[side])) for side in sides}
        share = medians["dynamic_rows_per_second"] / medians["static_rows_per_second"]
        result[f"batch_{batch}"] = medians | {"share_of_static": round(share, 3)}
    return {"rows": rows, **result}


def against_hashing(folder: Path, rows: int, days: int) -> dict[str, Any]:
    """Warm-starts day after day, and scores each next day. Hashing gets the dynamic state's peak size."""
    columns: dict[str, Any] = {"click": {"kind": "label"}, "price": {"kind": "dense"}}
    columns |= {name: {"kind": "categorical", "cardinality": rows // 2, "skew": 0.9} for name in ID_COLUMNS}
    profile = Profile.model_validate({"columns": columns, "planted": {"new_tokens": NEW_IDS_A_DAY}})
    paths = write_logs(str(folder / "days"), rows, days=days + 1, profile=profile).files
    layout = json.dumps([{"name": name, "kind": column["kind"]} for name, column in columns.items()])
    sets, cap = [f"data.columns={layout}", "training.batch_size=512"], rows // 25
    hashed = load_config(sets=[*sets, "features.categorical.encoding=hash"])
    capped = load_config(preset="dynamic", sets=[*sets, f"dynamic.max_rows={cap}"])
    logs = [Log.read(path, hashed) for path in paths]

    dynamic = _replay(folder / "dynamic", capped, [log.encoded("dynamic") for log in logs])
    buckets = max(dynamic["state_bytes"]) // (len(ID_COLUMNS) * _row_bytes(hashed))
    hashing = _replay(folder / "hash", hashed, [log.encoded("hash", buckets) for log in logs])
    return {
        "rows_a_day": rows,
        "new_ids_a_day": NEW_IDS_A_DAY,
        "dynamic": {"max_rows": cap} | dynamic,
        "hashing": {"hash_buckets": buckets} | hashing,
    }


def _row_bytes(config: Config) -> int:
    assert isinstance(config.model.embedding_dim, int)
    deep = config.model.embedding_dim * (1 + SLOTS[config.training.embedding_optimizer.name])
    return 4 * (deep + config.model.linear * (1 + SLOTS[config.training.linear_optimizer.name]))


def _replay(folder: Path, config: Config, days: list[tuple[FeatureSpec, Columns]]) -> dict[str, Any]:
    job, aucs, sizes = None, [], []
    for day, (_, following) in enumerate(days[1:]):
        job = write_job(folder / str(day), config, *days[day], after=job)
        train(job)
        scores = load_scorer(job)({name: tf.constant(array) for name, array in following.items()})
        aucs.append(round(float(roc_auc_score(following["label"], scores)), 4))
        sizes.append(sum(storage.walk(storage.join(job.output_dir, STATE_DIR)).values()))
    return {"next_day_auc": aucs, "state_bytes": sizes}


def memory(cap: int, steps: int) -> dict[str, Any]:
    """Feeds one capped table an endless stream of new ids, half of which are seen often enough for a row."""
    config, batch = (
        load_config(preset="dynamic", sets=[f"dynamic.max_rows={cap}", "dynamic.admit_after=2"]),
        4096,
    )
    names = [column.name for column in config.data.of_kind("categorical")]
    tables = [Table(name=name, kind="dynamic") for name in names]
    spec = FeatureSpec(dense_width=0, tables=tables, features=[Feature(name="id", table=names[0], start=0)])
    embeddings = DynamicEmbeddings(
        plan_parts(config, spec, Pace(batch, batch, steps, 0))["dynamic_embeddings"]
    )

    @tf.function(autograph=False)
    def step(keys: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            lookup = embeddings.lookup({"keys": keys}, tape)
        embeddings.update(lookup, tape.gradient(lookup.values, lookup.sources))

    random, samples = np.random.default_rng(0), []
    for done in range(1, steps + 1):
        keys = random.integers(0, 1 << 63, (batch * 2 // 3, 1))
        step(tf.constant(np.resize(keys, (batch, 1))))
        if done % 10 == 0:
            embeddings.maintain()
        if done % (steps // 10) == 0:
            resident = round(psutil.Process().memory_info().rss / 1e6)
            samples.append(
                {"ids_seen": done * len(keys), "process_mb": resident} | embeddings.statistics()[names[0]]
            )
    return {"max_rows": cap, "samples": samples}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dynamic", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it works")
    quick = parser.parse_args().quick
    with tempfile.TemporaryDirectory() as name:
        result = {
            # First, while the process holds nothing else.
            "memory": memory(20_000, 100) if quick else memory(200_000, 3000),
            "speed": speed(Path(name), 20_000, 1) if quick else speed(Path(name), 200_000, 3),
            "against_hashing": against_hashing(Path(name), *((10_000, 2) if quick else (100_000, 6))),
        }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
