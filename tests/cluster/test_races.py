"""Racing writes and releases on real object stores."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from clickrank import storage
from clickrank.config import load_config
from clickrank.releases.ledger import Ledger, LiveChangedError
from clickrank.releases.record import Release
from clickrank.storage import store
from tests.cloud.services import Minio, SeaweedFs
from tests.command import clickrank

RIVALS = 6


@pytest.fixture
def use(monkeypatch):
    def set_variables(server):
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)

    return set_variables


@pytest.mark.parametrize(
    "start", [Minio, lambda folder: SeaweedFs(folder, "4.18")], ids=["MinIO", "SeaweedFS 4.18"]
)
def test_of_releases_that_race_exactly_one_goes_live(tmp_path, use, start):
    config, ready = load_config(workdir="s3://clickrank/work"), threading.Barrier(RIVALS)

    def push(name):
        ledger = Ledger(config)
        storage.write_bytes(f"{ledger.workdir.archives}/{name}/model/saved_model.pb", name.encode())
        store.seal(f"{ledger.workdir.archives}/{name}/model")
        previous = (live := ledger.live()) and live.version
        release = Release(version=0, created=datetime.now(UTC), run_id=name, archive=name, previous=previous)
        ready.wait(60)
        try:
            return ledger.push(release).archive
        except LiveChangedError:
            return None

    with start(tmp_path) as server, ThreadPoolExecutor(RIVALS) as pool:
        use(server)
        winners = []
        for race in range(5):
            [winner] = filter(None, pool.map(push, [f"{race}-{rival}" for rival in range(RIVALS)]))
            winners.append(winner)
        ledger = Ledger(config)
        assert [release.archive for release in ledger.releases()] == winners
        served = ledger.serving.path(ledger.live().version)
        assert storage.read_bytes(f"{served}/saved_model.pb") == winners[-1].encode()


def test_a_run_refuses_a_seaweedfs_whose_racing_writes_all_succeed(tmp_path, use):
    (log := tmp_path / "log.tsv").write_text("")
    with SeaweedFs(tmp_path, "4.09") as server:
        use(server)
        ended = clickrank("run", "--data", log, "--workdir", "s3://clickrank/work", expect=2)
        assert "SeaweedFS 4.18 or later" in ended.stderr
        assert storage.walk("s3://clickrank/work") == {}
