"""A run with its work folder on MinIO and its Beam steps on two Dask workers, one of which is killed."""

import os
import threading
from types import SimpleNamespace

import httpx
import pandas as pd
import pytest

from benchmarks.server_process import serving
from clickrank import progress, storage
from clickrank.config import load_config
from clickrank.errors import ClickrankError
from clickrank.releases.ledger import Ledger
from clickrank.storage.parquet import read_table
from clickrank_app.scoring.job import plan_job, run_job
from clickrank_app.synth import write_logs
from components import dask_cluster
from pipeline.local import run
from tests.clickrank_app.server.fakes import wait_until
from tests.cloud.services import Dask
from tests.command import clickrank


@pytest.fixture(scope="module")
def cluster(minio, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    log = f"{os.environ.get('CLICKRANK_TEST_DATA')}/criteo_kaggle_137k.tsv.gz"
    if not os.path.exists(log):
        write_logs(log := str(folder / "log.tsv.gz"), 60_000)
    storage.copy(log, data := "s3://clickrank/logs/log.tsv.gz")
    with Dask(folder, minio.environment) as dask:

        class Killer(progress.Listener):
            def step_started(self, name):
                if name == "Transform":
                    threading.Timer(1.5, dask.workers[0].kill).start()

        config = load_config(data=data, workdir="s3://clickrank/work", sets=[f"beam.dask={dask.address}"])
        with progress.listening(Killer()):
            summary = run(config)
        assert summary.status == "released", summary.reasons
        assert dask.workers[0].poll() is not None
        local = load_config(data=log, workdir=str(folder / "work"))
        yield SimpleNamespace(
            config=config, summary=summary, local=local, local_summary=run(local), dask=dask
        )


def vocabularies(config):
    features = Ledger(config).archive(Ledger(config).live()).features
    names = [name for name in storage.children(features) if name.startswith("vocabulary-")]
    return {name: read_table(storage.join(features, name)) for name in names}


def test_a_lost_worker_changes_no_result(cluster):
    assert len(found := vocabularies(cluster.config)) == 26 and found == vocabularies(cluster.local)
    assert cluster.summary.rows == cluster.local_summary.rows
    assert cluster.summary.metrics["auc"] == pytest.approx(cluster.local_summary.metrics["auc"], abs=0.002)


def test_score_runs_on_the_workers(cluster, tmp_path):
    def scores(config):
        model_dir, out = Ledger(config).serving.path(1), str(tmp_path / "scores.parquet")
        run_job(plan_job(config, model_dir, config.data.path, out))
        return pd.read_parquet(out).probability.to_numpy()

    assert scores(cluster.config) == pytest.approx(scores(cluster.local), abs=1e-4)


def test_a_worker_with_another_version_is_a_clear_error(cluster, monkeypatch):
    monkeypatch.setattr(dask_cluster, "build", lambda: "9.0")
    with pytest.raises(ClickrankError, match=r"The Dask worker tcp://.* has clickrank .*this run has 9.0"):
        dask_cluster.connect(cluster.dask.address).__enter__()


def test_the_server_follows_a_release_and_a_rollback_in_the_bucket(cluster):
    sets = ["training.seed=1", "gate.override=test"]
    with serving("--workdir=s3://clickrank/work", "--port=0", "--set=serving.poll_seconds=0.2") as server:

        def wait_for_version(version):
            def answering():
                return httpx.post(f"{server.rest}:predict", json={"instances": [{}]}, trust_env=False).json()

            wait_until(lambda: answering()["model_version"] == version)

        wait_for_version(1)
        assert run(load_config(workdir="s3://clickrank/work", remembered=True, sets=sets)).version == 2
        wait_for_version(2)
        clickrank("rollback", "--workdir", "s3://clickrank/work")
        wait_for_version(3)
