"""Training speed: the pipeline's loop against the same step fed from memory, and that step against TFRS's."""

import argparse
import dataclasses
import functools
import json
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import tensorflow as tf
import tensorflow_recommenders as tfrs
import tf_keras as keras

from benchmarks.measure import measure
from clickrank.errors import EXIT_HELD
from clickrank.runs.training_job import TrainingJob
from clickrank.schema.feature_spec import FeatureSpec, load_spec
from clickrank_app.synth import write_logs
from trainer.cpu import choose_threads
from trainer.fitting.batches import Feed, shuffled
from trainer.fitting.metrics_logger import MetricsLogger
from trainer.fitting.plan import FitPlan, plan_fit
from trainer.fitting.runner import Runner
from trainer.fitting.step import ReplicaStep
from trainer.fitting.strategies import connect
from trainer.fitting.train import train
from trainer.models.click_model import ClickModel
from trainer.optimizers.build import build_optimizer

CACHED_BATCHES = 50
Timed = Callable[[], float]
"""Trains for a while, and gives the rows a second."""


class CachedFeed(Feed):
    def dataset(self) -> tf.data.Dataset:
        return super().dataset().take(CACHED_BATCHES).cache().repeat()


def pipeline_job(folder: Path, rows: int) -> TrainingJob:
    """The job that a default run on generated rows hands to its Trainer."""
    log = folder / "generated.tsv"
    write_logs(str(log), rows)
    command = [
        sys.executable,
        "-m",
        "clickrank_app",
        "run",
        "--data",
        str(log),
        "--workdir",
        str(folder / "work"),
    ]
    measure(command, exit_codes=(0, EXIT_HELD))
    [saved] = folder.glob("work/store/models/*/job.json")
    return TrainingJob.load(str(saved))


def in_loop(job: TrainingJob) -> float:
    with tempfile.TemporaryDirectory() as folder:
        result = train(job.model_copy(update={"output_dir": folder}))
    return result.examples / result.seconds


def feed(spec: FeatureSpec, plan: FitPlan) -> Feed:
    return CachedFeed(lambda: shuffled(plan.training[0], 500_000, (0,)), spec, plan.pace.batch_size)


def timed(run: Callable[[int], object], plan: FitPlan, steps: int) -> Timed:
    def rate() -> float:
        started = time.perf_counter()
        run(steps)
        return steps * plan.pace.batch_size / (time.perf_counter() - started)

    run(CACHED_BATCHES + 1)
    return rate


def from_memory(job: TrainingJob, spec: FeatureSpec, plan: FitPlan, steps: int) -> Timed:
    pace = dataclasses.replace(plan.pace, anneal=0)
    model = ClickModel(job.config, spec, pace)
    model.build()
    step, logger = ReplicaStep(model, job.config, plan), MetricsLogger("train", "", chief=False)
    cluster = connect(job.config.training)
    runner = Runner(cluster, lambda _: feed(spec, plan), None, lambda batch: step.train(batch, logger))
    return timed(runner, plan, steps)


def with_tfrs(job: TrainingJob, spec: FeatureSpec, plan: FitPlan, steps: int) -> Timed:
    """The deep part as Model Garden builds it: TFRS's `Ranking`, embedding layer, optimizer and `fit`."""
    model, training, batch = job.config.model, job.config.training, plan.pace.batch_size
    api = tf.tpu.experimental.embedding
    start = keras.initializers.TruncatedNormal(stddev=model.embedding_stddev)
    features = {
        table.name: api.FeatureConfig(
            api.TableConfig(table.rows, model.embedding_dim, start, name=table.name)
        )
        for table in spec.tables
    }
    sparse, dense = (
        build_optimizer(o, batch) for o in (training.embedding_optimizer, training.dense_optimizer)
    )
    crossing = tfrs.layers.feature_interaction.MultiLayerDCN(model.dcn.rank, model.dcn.layers)
    ranking = tfrs.experimental.models.Ranking(
        tfrs.experimental.layers.embedding.PartialTPUEmbedding(
            features, sparse, size_threshold=model.size_threshold
        ),
        bottom_stack=keras.layers.Identity(),
        feature_interaction=keras.Sequential([keras.layers.Concatenate(), crossing]),
        top_stack=tfrs.layers.blocks.MLP(list(model.top_mlp), final_activation="sigmoid"),
        concat_dense=model.concat_dense,
    )
    optimizer = tfrs.experimental.optimizers.CompositeOptimizer(
        [
            (sparse, lambda: ranking.embedding_trainable_variables),
            (dense, lambda: ranking.dense_trainable_variables),
        ]
    )
    ranking.compile(optimizer, steps_per_execution=steps)
    examples = []
    for rows in feed(spec, plan).dataset().take(CACHED_BATCHES):
        ids = {feature.table: rows["ids"][:, feature.start] for feature in spec.features}
        examples.append(({"dense_features": rows["dense"], "sparse_features": ids}, rows["label"]))
    dataset = tf.data.experimental.from_list(examples).cache().repeat()
    return timed(lambda _: ranking.fit(dataset, steps_per_epoch=steps, verbose=0), plan, steps)


@functools.cache
def _tfrs_trainer(job_json: str, steps: int) -> Timed:
    job = TrainingJob.model_validate_json(job_json)
    plan = plan_fit(job, connect(job.config.training), None)
    return with_tfrs(job, load_spec(job.features_dir), plan, steps)


def tfrs_rate(job_json: str, steps: int) -> float:
    """For a process of its own, in which TFRS keeps TensorFlow's default threads."""
    return _tfrs_trainer(job_json, steps)()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.training", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="30,000 generated rows, not a million")
    rows, repeats = (30_000, 1) if parser.parse_args().quick else (1_000_000, 3)
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart,
    ):
        apart.submit(int).result()  # It starts before our choice of threads enters the environment.
        job = pipeline_job(Path(folder), rows)
        choose_threads(job.config)
        spec, plan = load_spec(job.features_dir), plan_fit(job, connect(job.config.training), None)
        # TFRS's model has no linear part and no dropout, so it is compared with ours without them.
        deep_model = job.config.model.model_copy(update={"linear": False})
        deep = job.model_copy(update={"config": job.config.model_copy(update={"model": deep_model})})
        steps = min(plan.pace.steps, 200)
        contenders: dict[str, Timed] = {
            "in_loop": lambda: in_loop(job),
            "from_memory": from_memory(job, spec, plan, steps),
            "deep_part_from_memory": from_memory(
                deep, spec, dataclasses.replace(plan, feature_dropout=0), steps
            ),
            "deep_part_with_tfrs": lambda: apart.submit(tfrs_rate, deep.model_dump_json(), steps).result(),
        }
        rounds = [{name: rate() for name, rate in contenders.items()} for _ in range(repeats)]
    rates = {name: round(statistics.median(found[name] for found in rounds)) for name in contenders}
    result = {
        "rows": rows,
        "batch_size": plan.pace.batch_size,
        "rows_per_second": rates,
        "in_loop_share": round(rates["in_loop"] / rates["from_memory"], 3),
        "times_tfrs": round(rates["deep_part_from_memory"] / rates["deep_part_with_tfrs"], 2),
    }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
