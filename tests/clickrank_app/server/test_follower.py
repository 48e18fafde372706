import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from clickrank import storage
from clickrank.config.load import load_config
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release
from clickrank.storage import store
from clickrank_app.server.follower import Follower
from tests.clickrank_app.server.fakes import (
    COLUMNS,
    PREDICT,
    FakeScorer,
    fake_server,
    new_service,
    wait_until,
)
from tests.clickrank_app.server.grpc_client import channel_to, predict, predict_request

LAYOUTS = {"all": COLUMNS, "price only": {"price": COLUMNS["price"]}}


def load(model_dir, version, _archive):
    return FakeScorer(LAYOUTS[Path(model_dir, "saved_model.pb").read_text()]).model(version)


def release(ledger, layout, **fields):
    live = ledger.live()
    archive = f"after-{live and live.version}"
    model = Path(ledger.workdir.archives, archive, "model")
    model.mkdir(parents=True)
    (model / "saved_model.pb").write_text(layout)
    store.seal(str(model))
    record = Release(version=0, created=datetime.now(UTC), run_id="r", archive=archive, **fields)
    ledger.push(record.model_copy(update={"previous": live and live.version}))


@pytest.fixture
def ledger(tmp_path):
    ledger = Ledger(load_config(workdir=str(tmp_path)))
    release(ledger, "all")
    return ledger


@pytest.fixture
def service():
    service = new_service(poll_seconds=0.01)
    service.swap(FakeScorer().model(1))
    return service


def test_a_release_with_other_columns_and_a_rollback_lose_no_request(ledger, service):
    done, versions = threading.Event(), set()

    def client(server, price):
        seen = []
        while not done.is_set():
            answer = server.http.post(PREDICT, json={"instances": [{"price": price}]}).json()
            assert answer["predictions"] == [price / 1024]
            seen.append(answer["model_version"])
            versions.add(seen[-1])
        assert seen == sorted(seen)

    with (
        fake_server(service, follower=Follower(ledger, load, service)) as server,
        ThreadPoolExecutor(4) as pool,
    ):
        clients = [pool.submit(client, server, price) for price in (64, 128, 256, 512)]
        try:
            wait_until(lambda: 1 in versions)
            release(ledger, "price only")
            wait_until(lambda: 2 in versions)
            ledger.rollback()
            wait_until(lambda: 3 in versions)
        finally:
            done.set()
        for finished in clients:
            finished.result()


def test_a_queued_request_is_scored_by_the_version_that_parsed_it(service):
    new = FakeScorer(LAYOUTS["price only"])
    with fake_server(service) as server, ThreadPoolExecutor(3) as pool:
        server.scorer.may_score.clear()
        answers = [pool.submit(server.http.post, PREDICT, json={"instances": [{}]})]
        wait_until(lambda: server.scorer.batches)
        for queued in (1, 2):
            answers.append(pool.submit(server.http.post, PREDICT, json={"instances": [{}]}))
            wait_until(lambda queued=queued: server.metric("clickrank_queued_rows") == queued)
            service.swap(new.model(2))
        server.scorer.may_score.set()
        assert [answer.result().json()["model_version"] for answer in answers] == [1, 1, 2]
        assert (len(server.scorer.batches), len(new.batches)) == (2, 1)


def test_a_release_that_will_not_load_leaves_the_old_one_and_is_tried_again_later(ledger, service, caplog):
    follower = Follower(ledger, load, service)
    release(ledger, "damaged")
    assert not any(follower.poll() for _ in range(40))
    assert service.lineup().live.version == 1
    assert service.metrics.registry.get_sample_value("clickrank_load_failures_total") == 2
    assert caplog.messages == ["Version 2 did not load, so version 1 goes on serving: 'damaged'"]
    release(ledger, "all")
    assert follower.poll()
    assert service.lineup().live.version == 3


def test_a_ledger_that_cannot_be_read_leaves_the_old_one(ledger, service, caplog):
    for record in Path(ledger.workdir.ledger).iterdir():
        record.write_text("{")
    assert not Follower(ledger, load, service).poll()
    assert "version 1 goes on serving" in caplog.text


def test_a_model_that_gives_no_probability_fails_its_warm_up():
    scorer = FakeScorer()
    scorer.model().warm_up()
    scorer.score = lambda rows: rows.numbers[0]
    with pytest.raises(ValueError, match="no probability"):
        scorer.model().warm_up()


def test_the_previous_release_stays_beside_the_live_one_and_is_not_loaded_again(ledger):
    service, loaded = new_service(second={"version": "previous"}), []

    def counting(model_dir, version, archive):
        loaded.append(version)
        return load(model_dir, version, archive)

    def versions_after(change):
        change()
        follower.poll()
        return [model.version for model in service.lineup().models]

    follower = Follower(ledger, counting, service)
    assert versions_after(follower.start) == [1]
    assert versions_after(lambda: release(ledger, "all")) == [2, 1]
    assert versions_after(lambda: release(ledger, "all")) == [3, 2]
    assert loaded == [1, 2, 3]
    assert versions_after(ledger.rollback) == [4, 1], "the withdrawn version must get no traffic"
    service.close()


def test_any_column_that_the_log_has_had_is_accepted_across_releases_and_rollbacks(tmp_path):
    def ledger_with(**kinds):
        columns = [{"name": name, "kind": kind} for name, kind in (kinds | {"price": "dense"}).items()]
        return Ledger(load_config(workdir=str(tmp_path), sets=[f"data.columns={columns}"]))

    release(ledger_with(click="label", dropped="dense", note="ignore"), "price only")
    release(ledger_with(click="label", added="dense"), "price only")
    ledger = ledger_with(bought="label")
    ledger.rollback()
    service = new_service(ignored_columns=["listed"])
    row = {"price": 256, "click": 1, "dropped": 2, "note": {"any": "thing"}, "added": 3, "listed": 4}
    with fake_server(service) as server, channel_to(server.grpc) as channel:
        assert Follower(ledger, load, service).poll()
        for body in ({"instances": [row]}, {"context": row, "instances": [{}]}):
            assert server.http.post(PREDICT, json=body).json()["predictions"] == [0.25]
        call = predict_request({"price": [256.0], "dropped": [2.0], "context/note": ["a"]})
        assert predict(channel, call) == ([0.25], 3)
        assert server.http.post(PREDICT, json={"instances": [{"prize": 1}]}).status_code == 400


def test_a_poll_does_not_list_the_ledger_until_there_is_a_new_record(ledger, service, monkeypatch):
    follower, listed, children = Follower(ledger, load, service), [], storage.children
    follower.poll()
    monkeypatch.setattr(storage, "children", lambda uri: listed.append(uri) or children(uri))
    Path(ledger.workdir.ledger, "000002.abandoned.json").write_text("{}")
    assert not any(follower.poll() for _ in range(100)) and not listed
    release(ledger, "all")
    assert follower.poll() and service.lineup().live.version == 3


def test_the_metrics_give_the_age_of_the_serving_model_which_a_rollback_does_not_renew(tmp_path, service):
    then = datetime.now(UTC) - timedelta(days=10)
    ledger = Ledger(load_config(workdir=str(tmp_path)), clock=lambda: then)
    release(ledger, "all", eval_day=f"{then:%Y-%m-%d}", train_days=[f"{then - timedelta(days=1):%Y-%m-%d}"])
    then = datetime.now(UTC)
    release(ledger, "all")
    ledger.rollback()
    Follower(ledger, load, service).start()
    days = {
        name: service.metrics.registry.get_sample_value(f"clickrank_{name}_seconds") / 86400
        for name in ("model_age", "model_age_limit", "data_age", "data_age_limit")
    }
    assert 10 <= days.pop("data_age") <= 11.01
    assert days == pytest.approx({"model_age": 10, "model_age_limit": 3, "data_age_limit": 5}, abs=0.01)
