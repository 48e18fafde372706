import os
import signal
import sys

import pytest

from clickrank.config import load_config
from clickrank.errors import ClickrankError, HeldError
from clickrank.runs.training_job import TrainingJob
from clickrank.schema.feature_spec import FILE_NAME, FeatureSpec, Table
from pipeline.platforms import open_platform
from pipeline.runners.vertex.project import services
from tests.cloud.fixtures import ACCOUNT, IMAGE, KEY, NETWORK
from tests.trainer.jobs import make_job, make_rows, make_spec
from trainer.__main__ import main

JOB = "gs://bucket/work/store/training/abc/job.json"
TPU_IMAGE = IMAGE.replace("clickrank@", "clickrank-tpu@")
V5E = f"{{machine_type: ct5lp-hightpu-4t, tpu_topology: 2x2, image: '{TPU_IMAGE}'}}"


def ending(state, message=""):
    def on_poll(job):
        job.state = state if job.state.name == "JOB_STATE_RUNNING" else "JOB_STATE_RUNNING"
        job.error = {"message": message}

    return on_poll


def states(vertex):
    return [job.state.name.removeprefix("JOB_STATE_") for job in vertex.custom_jobs.values()]


def runs_remotely(config):
    return services(config).training is not None


@pytest.fixture
def train(vertex, cloud_config):
    vertex.on_poll = ending("JOB_STATE_SUCCEEDED")

    def run(settings="{}", *sets, run_id="run-1", job=JOB, rows=10):
        config, features = cloud_config(f"vertex.training={settings}", *sets), "gs://bucket/work/features"
        table = Table(name="C1", kind="vocabulary", rows=rows, reserved=2)
        FeatureSpec(dense_width=0, tables=[table], features=[]).save(f"{features}/{FILE_NAME}")
        TrainingJob(config=config, features_dir=features, shards=[], output_dir=f"{job}.out").save(job)
        open_platform(config).train(job, run_id)
        return list(vertex.custom_jobs.values())[-1]

    return run


def test_only_a_work_folder_in_a_bucket_trains_remotely(cloud_config, tmp_path):
    assert runs_remotely(cloud_config("vertex.training={}"))
    assert not runs_remotely(cloud_config("vertex.training={}", f"workdir={tmp_path}"))
    assert not runs_remotely(cloud_config())
    assert not runs_remotely(load_config())


def test_the_job_runs_the_trainer_under_the_users_account_network_and_key(train):
    job = train("{timeout_hours: 1.5, spot: true}")
    (pool,) = job.job_spec.worker_pool_specs
    assert [*pool.container_spec.command, *pool.container_spec.args[:2]] == [
        "python",
        "-m",
        "trainer",
        "--job",
        JOB,
    ]
    assert pool.container_spec.image_uri == IMAGE
    assert (job.job_spec.service_account, job.job_spec.network) == (ACCOUNT, NETWORK)
    assert (job.encryption_spec.kms_key_name, job.labels["team"]) == (KEY, "ads")
    assert job.job_spec.scheduling.timeout.total_seconds() == 5400
    assert job.job_spec.scheduling.strategy.name == "SPOT"


def test_a_tpu_v5e_has_a_topology_one_replica_and_no_accelerator(train):
    job = train(V5E, "training.strategy=tpu", "model.embedding_layer=tpu")
    (pool,) = job.job_spec.worker_pool_specs
    machine = pool.machine_spec
    assert machine == type(machine)(machine_type="ct5lp-hightpu-4t", tpu_topology="2x2")
    assert (pool.replica_count, pool.container_spec.image_uri) == (1, TPU_IMAGE)


def test_counted_tables_that_cannot_fit_the_chips_start_no_job(vertex, train):
    with pytest.raises(ClickrankError, match="on each NVIDIA_L4, which has 24"):
        train(
            "{machine_type: g2-standard-24, accelerator_type: NVIDIA_L4, accelerator_count: 2}",
            "training.strategy=mirrored",
            rows=10**9,
        )
    assert not vertex.custom_jobs


def test_several_gpu_workers_are_a_chief_and_the_rest(train):
    job = train(
        "{machine_type: g2-standard-24, accelerator_type: NVIDIA_L4, accelerator_count: 2, workers: 4}",
        "training.strategy=multi_worker",
    )
    pools = [
        (pool.replica_count, pool.machine_spec.accelerator_type.name, pool.machine_spec.accelerator_count)
        for pool in job.job_spec.worker_pool_specs
    ]
    assert pools == [(1, "NVIDIA_L4", 2), (3, "NVIDIA_L4", 2)]


def test_a_failed_job_gives_its_reason_and_a_retry_starts_another(vertex, train):
    vertex.on_poll = ending("JOB_STATE_FAILED", "The replica ran out of memory.")
    for _ in range(3):
        with pytest.raises(
            ClickrankError, match=r"failed: The replica ran out of memory.\n.*https://console"
        ):
            train()
    vertex.on_poll = ending("JOB_STATE_SUCCEEDED")
    train()
    train()  # Its success is on the list's second page.
    assert states(vertex) == ["FAILED"] * 3 + ["SUCCEEDED"]


def test_no_tpu_is_started_to_train_on_its_cpu(vertex, train):
    with pytest.raises(ClickrankError, match=r"training\.strategy: must be tpu"):
        train(V5E)
    assert not vertex.custom_jobs


def test_divergence_is_a_hold_and_no_failure_that_vertex_would_retry(
    vertex, cloud_config, tmp_path, monkeypatch
):
    def run_the_container(job):
        monkeypatch.setattr(sys, "argv", ["trainer", *job.job_spec.worker_pool_specs[0].container_spec.args])
        job.state = "JOB_STATE_FAILED" if main() else "JOB_STATE_SUCCEEDED"

    vertex.on_poll = run_the_container
    rows = make_rows(make_spec(), 200)
    rows["dense"][:] = float("inf")
    make_job(tmp_path, rows=rows).save(uri := str(tmp_path / "job.json"))
    with pytest.raises(HeldError, match="NaN or infinite"):
        open_platform(cloud_config("vertex.training={}")).train(uri, "run-1")
    assert states(vertex) == ["SUCCEEDED"]


def test_a_job_that_a_killed_step_left_running_is_adopted(vertex, train):
    train().state = "JOB_STATE_RUNNING"
    train(run_id="run-2")
    assert states(vertex) == ["SUCCEEDED"]


def test_another_run_or_other_work_gets_its_own_job(vertex, train):
    train()
    train(run_id="run-2")
    train(job=JOB.replace("abc", "def"))
    assert len(vertex.custom_jobs) == 3


@pytest.mark.parametrize("code", [429, 503])
def test_passing_faults_and_a_lost_answer_make_one_job(vertex, train, code):
    vertex.fail("create_custom_job", code, times=1)
    vertex.fail("create_custom_job", code, times=1, after=True)
    vertex.fail("get_custom_job", code, times=2)
    train()
    assert states(vertex) == ["SUCCEEDED"]


@pytest.mark.parametrize(
    ("code", "message", "remedy"),
    [
        (403, "Permission 'aiplatform.customJobs.create' denied.", "roles/aiplatform.user in my-project"),
        (429, "Quota exceeded for custom_model_training_tpu_v5e.", "more quota in us-central1"),
    ],
)
def test_a_refusal_says_what_to_do(vertex, train, code, message, remedy):
    vertex.fail("create_custom_job", code, message)
    with pytest.raises(ClickrankError, match=f"training job: {message}\n.*{remedy}"):
        train()


def test_a_job_that_waits_for_machines_too_long_is_cancelled(vertex, train):
    vertex.on_poll = lambda job: None
    with pytest.raises(ClickrankError, match=r"Raise vertex.training.timeout_hours"):
        train("{timeout_hours: 0.00001}")
    assert states(vertex) == ["CANCELLED"]


@pytest.mark.parametrize(
    ("number", "stop"), [(signal.SIGTERM, SystemExit), (signal.SIGINT, KeyboardInterrupt)]
)
def test_the_job_is_cancelled_with_its_step(vertex, train, number, stop):
    def interrupt_once(job):
        vertex.on_poll = lambda job: None
        os.kill(os.getpid(), number)

    vertex.on_poll = interrupt_once
    before = signal.signal(signal.SIGINT, signal.default_int_handler), signal.getsignal(signal.SIGTERM)
    try:
        with pytest.raises(stop):
            train()
    finally:
        signal.signal(signal.SIGINT, before[0])
    assert states(vertex) == ["CANCELLED"]
    assert signal.getsignal(signal.SIGTERM) == before[1]
