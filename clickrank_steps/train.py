"""Train: fits the model on the encoded rows, and exports it."""

from clickrank import storage
from clickrank.config import Config
from clickrank.config.recipes import with_values
from clickrank.runs import keys
from clickrank.runs.dataset import Dataset
from clickrank.runs.training_job import RESULT_FILE, Shard, TrainingJob, TrainingResult
from clickrank.storage import store
from clickrank.storage.documents import Document
from clickrank.tuning.study import Study
from clickrank_steps.env import Env
from clickrank_steps.transform import Features


class Candidate(Document):
    job: TrainingJob
    training: TrainingResult

    @property
    def model_dir(self) -> str:
        return self.job.output_dir.removesuffix("training") + "model"


def train(dataset: Dataset, features: Features, study: Study | None, env: Env) -> Candidate:
    """With a `study`, its winner's settings replace the config's."""
    config = with_values(dataset.plan.config, study.winner.values) if study else dataset.plan.config
    job = training_job(dataset, features, config, env)
    folder = job.output_dir.removesuffix("/training")
    job.save(job_uri := storage.join(folder, "job.json"))
    if not (reused := store.is_whole(job.output_dir)):
        if storage.is_file(storage.join(job.output_dir, store.SEAL)):  # Finished once, damaged since.
            storage.remove(job.output_dir)
        storage.remove(storage.join(folder, "model"))
        env.learner.train(job_uri)
        store.seal(job.output_dir)
    candidate = Candidate(job=job, training=TrainingResult.load(storage.join(job.output_dir, RESULT_FILE)))
    if not store.can_reuse(candidate.model_dir):
        env.learner.export(job, dataset, features.folder(env.workdir), candidate.model_dir)
    result = candidate.training
    remark = f"{result.steps:,} steps of {result.batch_size:,} rows"
    if result.carried_over is not None:
        remark += f", {result.carried_over:.0%} of table rows carried over"
    env.report(training=result, store_keys=[folder.rpartition("/")[2]], reused=reused, remark=remark)
    return candidate


def training_job(dataset: Dataset, features: Features, config: Config, env: Env) -> TrainingJob:
    plan, folder = dataset.plan, features.folder(env.workdir)
    settings = keys.recipe(config), config.training  # The entry also holds logs and checkpoints.
    key = store.digest(features.key, settings, plan.exported_side_tables, keys.code("models"))
    return TrainingJob(
        config=config,
        features_dir=storage.join(folder, "features"),
        shards=[Shard(uri=storage.join(folder, shard.uri), rows=shard.rows) for shard in features.shards],
        output_dir=storage.join(env.workdir.store, "models", key, "training"),
        warm_start_dir=env.ledger.archive(plan.parent).state if plan.parent else None,
    )
