"""Google Cloud on loopback. A conftest.py imports the fixtures that its folder needs."""

import asyncio
import sys

import pytest
import yaml

from clickrank.config import load_config
from tests.cloud.storage_server import StorageServer

IMAGE = "us-central1-docker.pkg.dev/my-project/images/clickrank@sha256:" + "ab" * 32
KEY = "projects/my-project/locations/us-central1/keyRings/ring/cryptoKeys/key"
ACCOUNT = "clickrank@my-project.iam.gserviceaccount.com"
NETWORK = "projects/123456/global/networks/private"
WORKDIR = "gs://bucket/work"


class _Impatient:
    """`asyncio`, without the waits between retries."""

    def __getattr__(self, name):
        return getattr(asyncio, name)

    def sleep(self, _seconds):
        return asyncio.sleep(0)


@pytest.fixture
def bucket(monkeypatch):
    monkeypatch.setattr("gcsfs.retry.asyncio", _Impatient())
    with StorageServer() as server:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        yield server


@pytest.fixture
def vertex(monkeypatch):
    from pipeline.runners.vertex import api
    from tests.cloud.vertex_server import VertexServer

    monkeypatch.setattr(api, "POLL_SECONDS", 0.001)
    monkeypatch.setattr(api, "RETRY", api.RETRY.with_delay(0.001, 0.01).with_timeout(1))
    with VertexServer() as server:
        yield server


@pytest.fixture
def config_file(vertex, bucket, tmp_path):
    """A config whose every service is on loopback."""
    settings = {
        "name": "Ads_CTR",
        "workdir": WORKDIR,
        "data": {"path": "gs://bucket/logs"},
        "vertex": {
            "project": "my-project",
            "image": IMAGE,
            "service_account": ACCOUNT,
            "network": NETWORK,
            "encryption_key": KEY,
            "labels": {"team": "ads"},
            "api_endpoint": vertex.url,
            "schedule": {"cron": "30 4 * * *", "time_zone": "Europe/Paris"},
        },
    }
    path = tmp_path / "cloud.yaml"
    path.write_text(yaml.safe_dump(settings))
    return str(path)


@pytest.fixture
def cloud_config(config_file):
    return lambda *sets: load_config(config_file, sets=sets)


@pytest.fixture
def cli(monkeypatch, capfd):
    """Runs a command in this process, which imports TFX only once. Gives (exit code, stdout, stderr)."""
    from clickrank_app.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["clickrank", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return (stop.value.code or 0, *capfd.readouterr())

    return run
