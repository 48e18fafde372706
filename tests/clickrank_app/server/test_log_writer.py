"""The request log, through the server."""

import threading
import time

import pytest

from clickrank import storage
from clickrank.errors import ConfigError, DataError
from clickrank.logs import request_log
from clickrank.storage.documents import NewerFormatError
from tests.clickrank_app.server.fakes import PREDICT, fake_server, new_service, wait_until
from tests.clickrank_app.server.grpc_client import channel_to, predict, predict_request
from tests.cloud.storage_server import StorageServer

DROPPED = "clickrank_log_dropped_rows_total"
ONE_ROW = {"instances": [{"price": 256}]}


def logging_server(folder, **settings):
    return fake_server(new_service(request_log={"path": str(folder), **settings}))


def logged(folder):
    files = reversed(list(request_log.newest_files(str(folder))))
    return [row for uri in files for rows in request_log.read_part(uri) for row in rows.to_pylist()]


def test_a_row_holds_its_features_score_version_time_and_id(tmp_path):
    context = {"site": 17, "place": [1, 2], "tags": ["a"], "ad id": "private"}
    rows = [{"price": 128, "impression": 5, "slot": "top"}, {"price": 512, "impression": "006"}]
    with logging_server(tmp_path, exclude=["ad id"], keys=["slot"]) as server:
        body = {"context": context, "instances": rows, "top_k": 1, "request_id": 41}
        assert server.http.post(PREDICT, json=body).json()["request_id"] == "41"
    first, second = logged(tmp_path)
    assert abs(first.pop("_time").timestamp() - time.time()) < 60
    assert first == {
        **{"_request_id": "41", "_index": 0, "_returned": False, "_version": 1, "_score": 0.125},
        **{
            "_live_version": 1,
            "_second_version": None,
            "_shadow_score": None,
            "_rank": None,
            "_cluster": None,
        },
        **{"site": "17", "price": 128, "age": None, "place": [1, 2], "tags": ["a"]},
        **{"impression": "5", "slot": "top"},
    }
    assert [second[name] for name in ("_index", "_returned", "site", "impression")] == [1, True, "17", "006"]
    assert second["_rank"] == 0
    assert [path.suffix for path in tmp_path.rglob("*") if path.is_file()] == [".parquet"]
    assert b"private" not in next(tmp_path.rglob("*.parquet")).read_bytes()


def test_an_id_comes_from_a_header_or_is_made_and_grpc_is_logged_too(tmp_path):
    with logging_server(tmp_path, flush_seconds=0.01) as server, channel_to(server.grpc) as channel:
        server.http.post(PREDICT, json=ONE_ROW, headers={"X-Request-Id": "theirs"})
        made = server.http.post(PREDICT, json=ONE_ROW).json()["request_id"]
        predict(channel, predict_request({"price": [1.0]}))
        server.http.post(PREDICT, json={"signature_name": "serving_examples", "inputs": [{"b64": ""}]})
        wait_until(lambda: server.metric("clickrank_logged_rows_total") == 3)
        ids = [row["_request_id"] for row in logged(tmp_path)]
        assert server.metric(DROPPED, reason="examples") == 1
    assert ids[:2] == ["theirs", made] and len(set(ids)) == 3


def test_a_sample_keeps_whole_requests_and_the_same_ones_each_time(tmp_path):
    for folder in "ab":
        with logging_server(tmp_path / folder, sample=0.25) as server:
            for number in range(100):
                server.http.post(PREDICT, json={"instances": [{}, {}], "request_id": number})
    ids = [row["_request_id"] for row in logged(tmp_path / "a")]
    assert 15 <= len(set(ids)) <= 35 and len(ids) == 2 * len(set(ids))
    assert ids == [row["_request_id"] for row in logged(tmp_path / "b")]


def test_a_stalled_store_blocks_no_request_and_what_does_not_fit_is_counted(tmp_path, monkeypatch):
    store_answers, create = threading.Event(), storage.create_if_absent
    monkeypatch.setattr(storage, "create_if_absent", lambda *file: store_answers.wait(60) and create(*file))
    with logging_server(tmp_path, max_bytes=20_000) as server:
        assert all(server.http.post(PREDICT, json=ONE_ROW).is_success for _ in range(50))
        dropped = server.metric(DROPPED, reason="full")
        store_answers.set()
    assert 40 <= dropped < 50 and len(logged(tmp_path)) == 50 - dropped


def test_a_store_that_fails_costs_rows_and_no_request_and_then_recovers(tmp_path, caplog):
    (tmp_path / "log").write_text("in the way")
    with logging_server(tmp_path / "log", flush_seconds=0.01) as server:
        for count in (1, 2):
            assert server.http.post(PREDICT, json=ONE_ROW).is_success
            wait_until(lambda count=count: server.metric(DROPPED, reason="write_failed") == count)
        (tmp_path / "log").unlink()
        server.http.post(PREDICT, json=ONE_ROW)
    assert len(logged(tmp_path / "log")) == 1
    assert caplog.text.count("cannot be written") == 1


def test_the_log_can_be_in_a_bucket(monkeypatch):
    with StorageServer() as bucket:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", bucket.url)
        with logging_server("gs://bucket/requests") as server:
            server.http.post(PREDICT, json=ONE_ROW)
        assert [row["price"] for row in logged("gs://bucket/requests")] == [256]


def test_a_misspelt_exclusion_stops_the_start(tmp_path):
    with pytest.raises(ConfigError, match="'Site' is not one of"), logging_server(tmp_path, exclude=["Site"]):
        pass


def test_a_damaged_or_newer_file_is_named(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(request_log, "FORMAT", 2)
        with logging_server(tmp_path) as server:
            server.http.post(PREDICT, json=ONE_ROW)
    with pytest.raises(NewerFormatError):
        logged(tmp_path)
    file = next(tmp_path.rglob("*.parquet"))
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(DataError, match=f"{file.name} is damaged"):
        logged(tmp_path)


def test_the_log_is_private_and_its_old_hours_expire_but_for_files_of_others(tmp_path):
    folder, ours = tmp_path / "requests", "part-0000-0123456789ab-000001.parquet"
    with logging_server(folder) as server:
        server.http.post(PREDICT, json=ONE_ROW)
    assert {path.stat().st_mode & 0o077 for path in [folder, *folder.rglob("*")]} == {0}

    ages = {
        days: time.strftime("%Y-%m-%dT%H", time.gmtime(time.time() - days * 86_400)) for days in (29, 31, 32)
    }
    for hour in ages.values():
        (folder / hour).mkdir(0o755)
        (folder / hour / ours).touch()
    (folder / ages[32] / "part-mine.parquet").touch()
    with logging_server(folder) as server:
        server.http.post(PREDICT, json=ONE_ROW)
    assert (folder / ages[29] / ours).exists() and (folder / ages[29]).stat().st_mode & 0o077 == 0
    assert not (folder / ages[31]).exists()
    assert [path.name for path in (folder / ages[32]).iterdir()] == ["part-mine.parquet"]
