"""Two real worker processes with batch norm, through checkpoints, a kill, a resume and the scorer."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from clickrank.runs.training_job import TrainingResult
from tests.cloud.services import HOST, free_port
from tests.faults.launcher import wait_until
from tests.trainer.jobs import make_job, make_rows, make_spec, scores

STEPS = 200
TRAINING = {
    "strategy": "multi_worker",
    "batch_size": 64,
    "epochs": 20,
    "max_steps": STEPS,
    "checkpoint_interval": 20,
    "validation": {"fraction": 0.1, "interval": 80, "keep_best": True},
}


@contextlib.contextmanager
def workers(job):
    """The chief and one worker, each started as a Vertex AI CustomJob starts it."""
    job.save(uri := f"{job.features_dir}/job.json")
    cluster = {kind: [f"{HOST}:{free_port()}"] for kind in ("chief", "worker")}
    started = [
        subprocess.Popen(
            [sys.executable, "-m", "trainer", "--job", uri],
            env=os.environ
            | {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": kind, "index": 0}})},
        )
        for kind in cluster
    ]
    try:
        yield started
    finally:
        for process in started:
            process.kill()
            process.wait()


def finish(job):
    with workers(job) as both:
        assert [process.wait(600) for process in both] == [0, 0]
    return TrainingResult.load(f"{job.output_dir}/result.json")


def test_a_killed_job_resumes_to_the_model_of_an_undisturbed_one(tmp_path):
    calm, killed = (
        make_job(tmp_path / name, model={"batch_norm": True}, training=TRAINING)
        for name in ("calm", "killed")
    )
    assert finish(calm).steps == STEPS

    with workers(killed):
        wait_until(Path(killed.output_dir, "checkpoints/40/progress.json").exists)
    assert 40 <= finish(killed).resumed_from_step < STEPS

    rows = make_rows(make_spec(), 2000, seed=1)
    found = scores(killed, rows)
    np.testing.assert_allclose(found, scores(calm, rows), atol=1e-5)
    assert found[rows["label"] == 1].mean() > found[rows["label"] == 0].mean() + 0.1
