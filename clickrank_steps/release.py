"""Release: archives an approved model, and makes it live through the ledger."""

import posixpath

from clickrank import storage
from clickrank.config.remembered import remember
from clickrank.errors import ClickrankError
from clickrank.releases.record import Release
from clickrank.runs import lifecycle
from clickrank.runs.dataset import Dataset
from clickrank.runs.gating import Approval, new_release
from clickrank.runs.release_profile import store_release_profile
from clickrank.runs.training_job import STATE_DIR
from clickrank.storage import store
from clickrank_steps.env import Env, Stop
from clickrank_steps.train import Candidate


def release(dataset: Dataset, candidate: Candidate, approval: Approval, env: Env) -> Release:
    config, job = dataset.plan.config, candidate.job
    if approval.vetoes and not config.gate.override:
        raise Stop("held", *approval.vetoes, "To release it anyway, run again with --override REASON.")
    record = new_release(dataset, approval, env.clock())
    archive = env.ledger.archive(record)
    archive.fill(candidate.model_dir, job.features_dir, storage.join(job.output_dir, STATE_DIR), job.config)
    for source in (candidate.model_dir, job.output_dir, posixpath.dirname(job.features_dir)):
        if not store.is_whole(source):
            raise ClickrankError(f"{source} was damaged during the run. Run the same command again.")
    store_release_profile(
        dataset, archive, lambda rows: env.learner.load(candidate.model_dir).predict(rows)[0]
    )
    if lifecycle.was_stopped(env.workdir, env.run_id):
        raise ClickrankError("The run was stopped.")
    record = env.ledger.push(record)
    env.report(status="released", version=record.version, trained_through=record.last_training_day)
    env.report(remark=f"version {record.version}")
    try:
        remember(config)
    except OSError as error:
        env.report(exit_code=1, notes=[f"After the verdict: {error}"])
    return record
