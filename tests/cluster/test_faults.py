"""The fault suite on a real MinIO: a kill at each write, the server down mid-run, and two runs at once."""

import itertools
import json
import os
import signal
import uuid

import pytest
import yaml

from clickrank import storage
from clickrank.config import load_config
from clickrank.errors import InputError
from clickrank.releases.ledger import Ledger
from clickrank.storage import store
from clickrank.storage.s3 import S3Bucket
from clickrank_app.profile.document import Profile
from clickrank_app.synth import write_logs
from pipeline.local import run
from tests.faults.launcher import forks, wait_until
from tests.faults.setting import COLUMNS, SETTINGS

WRITES = ("upload", "create", "copy", "remove")


def be_the_run(environment, file, workdir, result, stop_at, how):
    """Sends itself the signal `how` before its write number `stop_at`."""
    os.environ.update(environment)
    count, written = itertools.count(), []

    def counted(write):
        def wrapper(self, *arguments):
            written.append(arguments[1] if write.__name__ in ("upload", "copy") else arguments[0])
            if next(count) == stop_at:
                os.kill(os.getpid(), how)
            return write(self, *arguments)

        return wrapper

    for name in WRITES:
        setattr(S3Bucket, name, counted(getattr(S3Bucket, name)))
    summary = run(load_config(file, workdir=workdir))
    result.write_text(json.dumps({"status": summary.status, "reasons": summary.reasons, "written": written}))


class Site:
    """Version 1 is live, and a new day has arrived."""

    def __init__(self, minio, folder, source):
        self.minio, self.folder, self.file = minio, folder, str(folder / "config.yaml")
        self.workdir = f"s3://clickrank/{uuid.uuid4().hex}"
        storage.copy_tree(source, self.workdir)
        self.ledger = Ledger(load_config(self.file, workdir=self.workdir))

    def start(self, stop_at=None, how=signal.SIGKILL):
        result, environment = (
            self.folder / uuid.uuid4().hex,
            self.minio.environment | {"AWS_MAX_ATTEMPTS": "1"},
        )
        process = forks().Process(
            target=be_the_run, args=(environment, self.file, self.workdir, result, stop_at, how)
        )
        process.start()

        def wait():
            process.join(300)
            return json.loads(result.read_text()) if result.exists() else process.exitcode

        return process, wait

    def live(self):
        """No server could find half a model, or another one than the ledger names."""
        serving = self.ledger.serving
        visible = [version for version in serving.versions() if serving.has(version)]
        assert all(store.is_whole(serving.path(version)) for version in visible)
        assert max(visible) == self.ledger.live().version
        return max(visible)

    def finish(self):
        ended = self.start()[1]()
        assert (ended["status"] in ("released", "unchanged"), self.live()) == (True, 2), ended["reasons"]
        return ended


@pytest.fixture(scope="module")
def site(minio, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    write_logs(folder / "logs", 3000, days=3, profile=Profile(columns=COLUMNS))
    (folder / "config.yaml").write_text(yaml.safe_dump(SETTINGS))
    assert (
        run(load_config(str(folder / "config.yaml"), workdir="s3://clickrank/first", as_of="1")).version == 1
    )

    def make():
        return Site(minio, folder, "s3://clickrank/first")

    make.written = make().finish()["written"]
    make.claim = next(at for at, uri in enumerate(make.written) if uri.endswith("ledger/000002.json"))
    return make


def test_a_kill_at_each_write(site, request):
    """Without --all-faults: just after the claim, and in the middle of the copy to the serving folder."""
    copies = [at for at, uri in enumerate(site.written) if "/serving/" in uri]
    every = range(0, len(site.written), int(os.environ.get("CLICKRANK_KILL_STRIDE", 1)))
    for write in every if request.config.getoption("--all-faults") else (site.claim + 1, copies[-1]):
        own = site()
        assert own.start(write)[1]() == -signal.SIGKILL, write
        assert own.live() in (1, 2)
        own.finish()


def frozen(process):
    import psutil

    wait_until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)


def test_the_server_goes_down_in_the_middle_of_a_run(site):
    process, wait = (own := site()).start(site.claim // 2, signal.SIGSTOP)
    frozen(process)
    own.minio.stop()
    os.kill(process.pid, signal.SIGCONT)
    ended = wait()
    own.minio.start()
    assert ended["status"] == "failed" and "cannot be reached" in ended["reasons"][0]
    assert own.live() == 1
    own.finish()


def test_of_two_runs_at_once_one_releases(site):
    process, wait = (own := site()).start(site.claim, signal.SIGSTOP)
    frozen(process)
    assert own.finish()["status"] == "released"
    os.kill(process.pid, signal.SIGCONT)
    assert "live release changed meanwhile" in wait()["reasons"][0]
    assert own.live() == 2


def test_a_store_that_ignores_the_condition_is_refused(minio, monkeypatch):
    bucket = S3Bucket()
    write = bucket.files.pipe_file
    monkeypatch.setattr(bucket.files, "pipe_file", lambda *given, mode, **more: write(*given, **more))
    with pytest.raises(InputError, match="ignores `If-None-Match`"):
        bucket.require_sound("s3://clickrank/careless")
