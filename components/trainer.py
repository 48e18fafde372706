"""Trainer: fits the model, here or as a Vertex CustomJob, and exports it behind the transform graph."""

import posixpath

from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types import ComponentSpec, standard_artifacts
from tfx.types.component_spec import ChannelParameter

from clickrank import storage
from clickrank.logs.periods.fingerprint import all_code
from clickrank.runs.training_job import RESULT_FILE, TENSORBOARD_DIR, Shard, TrainingJob, TrainingResult
from clickrank.schema.signature import ModelInputs
from clickrank.storage import store
from components.ledger import open_ledger
from components.step import Step, StepComponent
from components.transform import Transformed
from pipeline.runners.vertex import custom_job
from trainer.export import export
from trainer.fitting.train import train
from transforms.loaded import load
from transforms.tensors import raw_specs

JOB_FILE = "job.json"


class Executor(Step):
    NAME = "Trainer"

    def work(self) -> str:
        job = self._job()
        folder = posixpath.dirname(job.output_dir)
        self.summary.store_keys.append(posixpath.basename(folder))
        job_uri, model_dir = storage.join(folder, JOB_FILE), storage.join(folder, "model")
        if not store.is_whole(job.output_dir):
            if storage.is_file(storage.join(job.output_dir, store.SEAL)):  # Finished once, damaged since.
                storage.remove(job.output_dir)
            storage.remove(model_dir)
        job.save(job_uri)
        if store.is_whole(job.output_dir):
            self.summary.reused.append(self.NAME)
        else:
            if custom_job.runs_remotely(job.config):
                custom_job.run_training(job.config, job_uri, self.plan.run_id)
            else:
                train(job)
            store.seal(job.output_dir)
        self.summary.training = result = TrainingResult.load(storage.join(job.output_dir, RESULT_FILE))
        if not store.reuse_or_clear(model_dir):
            specs = raw_specs(ModelInputs(columns=job.config.data.inputs))
            # Saving copies the graph's vocabulary file, and says nothing if a download has gone by then.
            with storage.downloaded(storage.join(self.stored("transform_graph"), "transform_fn")) as graph:
                export(job, load(graph), specs, model_dir)
        self.expose("model", model_dir, below="Format-Serving")
        self.expose("model_run", storage.join(job.output_dir, TENSORBOARD_DIR))
        note = f"{result.steps:,} steps of {result.batch_size:,} rows"
        if result.carried_over is not None:
            note += f", {result.carried_over:.0%} of table rows carried over"
        return note + " (reused)" * (self.NAME in self.summary.reused)

    def _job(self) -> TrainingJob:
        plan, config = self.plan, self.plan.config
        transformed = posixpath.dirname(self.stored("transformed_examples"))
        parent = plan.baseline if plan.warm_start else None
        key = store.digest(
            posixpath.basename(transformed),
            plan.fingerprints["config"],
            parent.archive if parent else None,
            all_code(),
        )
        shards = Transformed.load(storage.join(transformed, "transformed.json")).shards
        return TrainingJob(
            config=config,
            features_dir=storage.join(transformed, "features"),
            shards=[Shard(uri=storage.join(transformed, shard.uri), rows=shard.rows) for shard in shards],
            output_dir=storage.join(plan.workdir.store, "models", key, "training"),
            warm_start=open_ledger(config).archive(parent).warm_start() if parent else None,
        )


class TrainerSpec(ComponentSpec):
    PARAMETERS: dict[str, object] = {}
    INPUTS = {
        "examples": ChannelParameter(type=standard_artifacts.Examples),
        "transformed_examples": ChannelParameter(type=standard_artifacts.Examples),
        "transform_graph": ChannelParameter(type=standard_artifacts.TransformGraph),
    }
    OUTPUTS = {
        "model": ChannelParameter(type=standard_artifacts.Model),
        "model_run": ChannelParameter(type=standard_artifacts.ModelRun),
    }


class Trainer(StepComponent):
    SPEC_CLASS = TrainerSpec
    EXECUTOR_SPEC = ExecutorClassSpec(Executor)
