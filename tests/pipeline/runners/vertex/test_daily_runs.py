"""What `compile` emits is run: two days, task by task, with logs, work folder and endpoint on loopback."""

import csv
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import requests
import yaml

from clickrank import storage
from clickrank.config import load_config
from clickrank.releases.ledger import Ledger
from clickrank.runs.summary import RunSummary
from clickrank.storage.workdir import Workdir
from clickrank_app.synth import write_logs
from pipeline.local import run
from pipeline.runners.vertex import api
from pipeline.runners.vertex.compiler import compile_spec
from tests.cloud.fixtures import IMAGE, WORKDIR
from tests.cloud.prediction import predict, replica
from tests.cloud.storage_server import StorageServer
from tests.cloud.task_runner import run_spec
from tests.cloud.vertex_server import VertexServer
from tests.command import clickrank_json

ROWS = 6000
LOGS = "gs://bucket/logs"
DAYS = ("2", None)


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cloud")
    write_logs(str(folder / "logs"), ROWS, days=4)
    with StorageServer() as bucket, VertexServer() as vertex, pytest.MonkeyPatch.context() as patch:
        vertex.delay = 0
        patch.setenv("STORAGE_EMULATOR_HOST", bucket.url)
        # TensorFlow's own gs:// client knows no emulator. Should a step use it, it fails on loopback.
        patch.setenv("NO_GCE_CHECK", "true")
        patch.setenv("https_proxy", bucket.url)
        storage.copy_tree(str(folder / "logs"), LOGS)
        services = {"project": "my-project", "image": IMAGE, "api_endpoint": vertex.url, "endpoint": {}}
        settings = {"workdir": WORKDIR, "data": {"path": "gs://bucket/elsewhere"}, "vertex": services}
        settings |= {"window": {"learn_newest": True}, "counters": {"enabled": True, "columns": ["C1", "C2"]}}
        (folder / "ctr.yaml").write_text(yaml.safe_dump(settings))
        config = load_config(str(folder / "ctr.yaml"))
        with ThreadPoolExecutor(1) as pool:  # The tasks keep only one core busy.
            tasks = pool.submit(two_days_task_by_task, compile_spec(config), folder)
            here = [
                run_here(folder, day, data=str(folder / "logs"), workdir=str(folder / "work")) for day in DAYS
            ]
            remote = run_with_a_custom_job(folder, vertex, patch)
        outputs, releases = tasks.result(), Ledger(config).releases()
        yield SimpleNamespace(
            vertex=vertex,
            outputs=outputs,
            releases=releases,
            traffic=vertex.traffic(),
            here=here,
            remote=remote,
        )


def two_days_task_by_task(spec, folder):
    run_spec(spec, "monday", folder, cold="ExampleGen", data=LOGS, as_of=DAYS[0])
    return run_spec(spec, "tuesday", folder, data=LOGS)


def run_here(folder, day, **settings):
    return run(load_config(str(folder / "ctr.yaml"), as_of=day, **settings))


def start(container):
    environment = os.environ | {"PATH": os.path.dirname(sys.executable) + os.pathsep + os.defpath}
    command = [*container.command, *container.args]
    return subprocess.Popen(command, cwd="/", env=environment, stdout=subprocess.PIPE, text=True)


def run_with_a_custom_job(folder, vertex, patch):
    def on_poll(job):
        if not workers:
            workers.append(start(job.job_spec.worker_pool_specs[0].container_spec))
        job.state = {None: "JOB_STATE_RUNNING", 0: "JOB_STATE_SUCCEEDED"}.get(
            workers[0].poll(), "JOB_STATE_FAILED"
        )

    workers, vertex.on_poll = [], on_poll
    patch.setattr(api, "POLL_SECONDS", 0.2)
    sets = ["vertex.training={}", "vertex.endpoint=null"]
    return run_here(folder, DAYS[0], data=LOGS, workdir=f"{WORKDIR}-2", sets=sets)


def clickrank(*arguments):
    return clickrank_json(*arguments, "--workdir", WORKDIR)


def test_two_days_in_a_row_release_models_that_match_a_local_runs(cloud):
    assert [(release.run_id, release.previous) for release in cloud.releases] == [
        ("monday", None),
        ("tuesday", 1),
    ]
    for release, here, warm in zip(cloud.releases, cloud.here, (False, True), strict=True):
        there = RunSummary.load(Workdir(WORKDIR).summary(release.run_id))
        assert (there.status, there.rows, there.warm_start) == ("released", here.rows, warm)
        assert release.metrics == pytest.approx(here.metrics, abs=1e-6)


def test_the_pusher_deploys_and_says_so_in_its_artifact(cloud):
    assert cloud.traffic == {"tuesday": 100}
    pushed = cloud.outputs["Pusher"]["pushed_model"].metadata
    assert (pushed["pushed"], pushed["pushed_destination"]) == (1, f"{WORKDIR}/serving/clickrank/2")


def test_a_laptop_works_from_the_clouds_work_folder_alone(cloud, tmp_path):
    def scores():
        clickrank("score", f"{LOGS}/{day}", "--out", tmp_path / "scores.csv")
        with open(tmp_path / "scores.csv") as stream:
            return [float(row["probability"]) for row in csv.DictReader(stream)]

    day = storage.children(LOGS)[3]
    assert [(entry["version"], entry["live"]) for entry in clickrank("releases")] == [(1, False), (2, True)]
    assert clickrank("report", "--out", tmp_path / "report.html")["run_id"] == "tuesday"
    assert "<html" in (tmp_path / "report.html").read_text()

    assert clickrank("rollback")["version"] == 3
    assert cloud.vertex.traffic() == {"monday": 100}
    clicks = sum(line[0] == "1" for line in storage.read_bytes(f"{LOGS}/{day}").decode().splitlines())
    [served] = RunSummary.load(Workdir(WORKDIR).summary("tuesday")).served
    assert sum(scores()) / clicks == pytest.approx(served.overall.candidate.calibration.value, abs=1e-4)


def test_a_local_run_in_a_bucket_trains_by_the_custom_jobs_own_command(cloud):
    assert (cloud.remote.status, cloud.remote.reasons, len(cloud.vertex.custom_jobs)) == ("released", [], 1)
    assert cloud.remote.metrics == pytest.approx(cloud.here[0].metrics, abs=1e-6)


def test_the_uploaded_versions_own_command_serves_in_an_empty_folder(cloud, tmp_path):
    context = {f"I{n}": 1 for n in range(1, 14)} | {f"C{n}": "68fd1e64" for n in range(2, 27)}
    body = {"instances": [{"C1": "68fd1e64"}] * 3, "parameters": {"context": context, "top_k": 2}}
    model = cloud.vertex.versions[1]
    with replica(model, tmp_path / "container") as url:
        answer = predict(
            lambda sent: requests.post(url + model.container_spec.predict_route, json=sent), body
        )
    first, second = answer["predictions"]
    assert 0 < first == second < 1
    assert answer["metadata"] == {"model_version": 2, "indices": [0, 1]}
