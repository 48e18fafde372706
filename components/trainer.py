"""Trainer: fits the model on the platform that it is handed, and exports it behind the transform graph."""

import posixpath

from tfx.types import standard_artifacts

from clickrank import storage
from clickrank.runs import keys
from clickrank.runs.summary import StepResult
from clickrank.runs.training_job import (
    RESULT_FILE,
    TENSORBOARD_DIR,
    Shard,
    TrainingJob,
    TrainingResult,
    WarmStart,
)
from clickrank.storage import store
from clickrank.storage.parquet import read_table
from components.counters import FOLDER
from components.side_tables import snapshot_uri
from components.step import PLAN, Step, StepComponent
from components.transform import Transformed
from trainer.export import export
from transforms.graph.served_counters import ServedCounters
from transforms.graph.served_side_tables import ServedSideTable
from transforms.loaded import load_shared

JOB_FILE = "job.json"


class TrainerStep(Step):
    NAME = "Trainer"
    INPUTS = {
        **PLAN,
        "examples": standard_artifacts.Examples,
        "transformed_examples": standard_artifacts.Examples,
        "transform_graph": standard_artifacts.TransformGraph,
    }
    OUTPUTS = {"model": standard_artifacts.Model, "model_run": standard_artifacts.ModelRun}

    def work(self) -> StepResult:
        job = self._job()
        folder = posixpath.dirname(job.output_dir)
        job_uri, model_dir = storage.join(folder, JOB_FILE), storage.join(folder, "model")
        if not (reused := store.is_whole(job.output_dir)):
            if storage.is_file(storage.join(job.output_dir, store.SEAL)):  # Finished once, damaged since.
                storage.remove(job.output_dir)
            storage.remove(model_dir)
        job.save(job_uri)
        if not reused:
            self.platform.train(job_uri, self.run_id)
            store.seal(job.output_dir)
        result = TrainingResult.load(storage.join(job.output_dir, RESULT_FILE))
        if not store.can_reuse(model_dir):
            layout, entry = job.config.counter_layout, posixpath.dirname(job.features_dir)
            counters = ServedCounters(layout, storage.join(entry, FOLDER)) if layout else None
            # Saving copies the graph's vocabulary file, and says nothing if a download has gone by then.
            with storage.downloaded(storage.join(self.stored("transform_graph"), "transform_fn")) as graph:
                export(job, load_shared(graph), model_dir, counters, self._side_tables())
        self.expose("model", model_dir, below="Format-Serving")
        self.expose("model_run", storage.join(job.output_dir, TENSORBOARD_DIR))
        note = f"{result.steps:,} steps of {result.batch_size:,} rows"
        if result.carried_over is not None:
            note += f", {result.carried_over:.0%} of table rows carried over"
        return StepResult(
            training=result, store_keys=[posixpath.basename(folder)], reused=reused, remark=note
        )

    def _side_tables(self) -> list[ServedSideTable]:
        tables = self.config.data.side_tables
        return [
            ServedSideTable(tables[snapshot.table], read_table(snapshot_uri(self.config, snapshot)))
            for snapshot in self.plan.carried
        ]

    def _job(self) -> TrainingJob:
        plan, config = self.plan, self.config
        transformed = posixpath.dirname(self.stored("transformed_examples"))
        parent = plan.parent
        settings = plan.fingerprints["config"], config.training  # The entry also holds logs and checkpoints.
        carried = [snapshot.key for snapshot in plan.carried]
        key = store.digest(
            posixpath.basename(transformed), settings, carried, parent and parent.archive, keys.code("models")
        )
        shards = Transformed.load(storage.join(transformed, "transformed.json")).shards
        return TrainingJob(
            config=config,
            features_dir=storage.join(transformed, "features"),
            shards=[Shard(uri=storage.join(transformed, shard.uri), rows=shard.rows) for shard in shards],
            output_dir=storage.join(plan.workdir.store, "models", key, "training"),
            warm_start=WarmStart(state_dir=self.platform.ledger().archive(parent).state) if parent else None,
        )


class Trainer(StepComponent, step=TrainerStep):
    pass
