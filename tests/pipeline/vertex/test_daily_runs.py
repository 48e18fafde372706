"""What `compile` emits is run: two days, task by task, with logs, work folder and endpoint on loopback."""

import csv
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import yaml

from clickrank import storage
from clickrank.config import load_config
from clickrank.releases.ledger import Ledger
from clickrank.summary import RunSummary
from clickrank.synth import write_logs
from clickrank.workdir import Workdir
from components.vertex import api
from pipeline import local
from pipeline.vertex.compiler import compile_spec
from tests.cloud.fixtures import IMAGE, WORKDIR
from tests.cloud.storage_server import StorageServer
from tests.cloud.task_runner import run_spec
from tests.cloud.vertex_server import VertexServer
from tests.command import clickrank_json

ROWS = 6000
LOGS = "gs://bucket/logs"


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
        (folder / "ctr.yaml").write_text(yaml.safe_dump(settings))
        config = load_config(str(folder / "ctr.yaml"))
        spec = compile_spec(config)
        run_spec(spec, "monday", folder, data=LOGS, as_of="2")
        outputs = run_spec(spec, "tuesday", folder, data=LOGS)
        yield SimpleNamespace(
            folder=folder,
            vertex=vertex,
            outputs=outputs,
            releases=Ledger(config).releases(),
            traffic=vertex.traffic(),
        )


def clickrank(*arguments):
    return clickrank_json(*arguments, "--workdir", WORKDIR)


def test_two_days_in_a_row_release_models_that_match_a_local_runs(cloud, tmp_path):
    assert [(release.run_id, release.previous) for release in cloud.releases] == [
        ("monday", None),
        ("tuesday", 1),
    ]
    for release, day in zip(cloud.releases, ("2", None), strict=True):
        paths = {"data": str(cloud.folder / "logs"), "workdir": str(tmp_path)}
        here = local.run(load_config(str(cloud.folder / "ctr.yaml"), as_of=day, **paths))
        there = RunSummary.load(Workdir(WORKDIR).summary(release.run_id))
        assert (there.status, there.rows, there.warm_start) == ("released", here.rows, day is None)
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

    day = storage.children(LOGS)[2]
    assert [(entry["version"], entry["live"]) for entry in clickrank("releases")] == [(1, False), (2, True)]
    assert clickrank("report", "--out", tmp_path / "report.html")["run_id"] == "tuesday"
    assert "<html" in (tmp_path / "report.html").read_text()

    assert clickrank("rollback")["version"] == 3
    assert cloud.vertex.traffic() == {"monday": 100}
    clicks = sum(line[0] == "1" for line in storage.read_bytes(f"{LOGS}/{day}").decode().splitlines())
    assert sum(scores()) / clicks == pytest.approx(cloud.releases[0].metrics["calibration"], abs=1e-4)


def test_a_local_run_in_a_bucket_trains_by_the_custom_jobs_own_command(cloud, monkeypatch):
    def on_poll(job):
        container = job.job_spec.worker_pool_specs[0].container_spec
        if not workers:
            path = os.path.dirname(sys.executable) + os.pathsep + os.defpath
            command = [*container.command, *container.args]
            workers.append(subprocess.Popen(command, cwd=cloud.folder, env=os.environ | {"PATH": path}))
        job.state = {None: "JOB_STATE_RUNNING", 0: "JOB_STATE_SUCCEEDED"}.get(
            workers[0].poll(), "JOB_STATE_FAILED"
        )

    workers, cloud.vertex.on_poll = [], on_poll
    monkeypatch.setattr(api, "POLL_SECONDS", 0.2)
    sets = ["vertex.training={}", "vertex.endpoint=null"]
    config = load_config(
        str(cloud.folder / "ctr.yaml"), data=LOGS, workdir=f"{WORKDIR}-2", as_of="2", sets=sets
    )
    summary = local.run(config)
    assert (summary.status, summary.reasons, len(workers)) == ("released", [], 1)
    assert summary.metrics == pytest.approx(cloud.releases[0].metrics, abs=1e-6)
