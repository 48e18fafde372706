"""A second version in shadow, or on a sticky share."""

import pytest

from clickrank.errors import ConfigError
from clickrank.schema.columns import Column
from clickrank_app.server import shadow
from tests.clickrank_app.server.fakes import COLUMNS, POISON, PREDICT, FakeScorer, fake_server, new_service
from tests.clickrank_app.server.test_log_writer import logged

NEWER = {name: COLUMNS[name] for name in ("price", "site")} | {"new": Column(name="new", kind="dense")}


def two_versions(folder, second=None, live=None, **settings):
    service = new_service(request_log={"path": str(folder)}, second={"version": 2, **settings})
    return fake_server(service, scorer=live, second=second or FakeScorer(NEWER, scale=512))


def versions_of(server, users):
    bodies = [
        {"context": {"site": user}, "instances": [{"price": 256, "age": 1, "new": 2}]} for user in users
    ]
    answers = [server.http.post(PREDICT, json=body).json() for body in bodies]
    assert all(answer["predictions"] == [0.25 * answer["model_version"]] for answer in answers)
    return [answer["model_version"] for answer in answers]


def test_a_share_sticks_to_its_key_and_the_log_says_who_answered(tmp_path):
    with two_versions(tmp_path / "a", share=0.2, key="site") as server:
        versions = versions_of(server, range(150))
        assert 15 <= versions.count(2) <= 45
        assert versions_of(server, [f" {user}" for user in range(50)]) == versions[:50]
        assert versions_of(server, [None, ""]) == [1, 1]
    rows = {row["site"]: row for row in logged(tmp_path / "a")}
    assert [rows[str(user)]["_version"] for user in range(150)] == versions
    assert {(r["_live_version"], r["_second_version"], r["age"], r["new"]) for r in rows.values()} == {
        (1, 2, 1, 2)
    }
    with two_versions(tmp_path / "b", share=0.5, key="site") as server:
        assert set(versions_of(server, [user for user in range(150) if versions[user] == 2])) == {2}


def test_a_client_can_pin_either_version(tmp_path):
    with two_versions(tmp_path) as server:
        answer = server.http.post("/v1/models/ads/versions/2:predict", json={"instances": [{"price": 256}]})
        assert answer.json()["predictions"] == [0.5]
        statuses = server.http.get("/v1/models/ads").json()["model_version_status"]
        assert [status["version"] for status in statuses] == ["1", "2"]


def test_a_shadow_scores_every_request_and_neither_its_delay_nor_its_fault_reaches_a_client(tmp_path):
    second = FakeScorer(NEWER, scale=512)
    second.may_score.clear()
    with two_versions(
        tmp_path, second, FakeScorer({"price": COLUMNS["price"], "age": COLUMNS["age"]})
    ) as server:
        assert versions_of(server, ["a", "b", POISON, "c"]) == [1] * 4
        second.may_score.set()
    scores = {row["site"]: (row["_score"], row["_shadow_score"]) for row in logged(tmp_path)}
    assert scores == {**dict.fromkeys("abc", (0.25, 0.5)), POISON: (0.25, None)}
    assert server.metric("clickrank_shadow_skipped_rows_total") == 1


def test_a_shadow_that_falls_behind_skips_requests_which_are_still_logged(tmp_path, monkeypatch):
    monkeypatch.setattr(shadow, "_MOST_BYTES", 1)
    second = FakeScorer(NEWER, scale=512)
    second.may_score.clear()
    with two_versions(tmp_path, second) as server:
        versions_of(server, "abc")
        second.may_score.set()
    assert {row["site"]: row["_shadow_score"] for row in logged(tmp_path)} == {"a": 0.5, "b": None, "c": None}


@pytest.mark.parametrize("key", ["user", "tags", "price"])
def test_the_key_must_be_a_column_of_single_tokens(tmp_path, key):
    with pytest.raises(ConfigError, match=r"second\.key"), two_versions(tmp_path, share=0.1, key=key):
        pass


def test_the_log_alone_says_which_requests_share_a_key_even_if_the_key_is_excluded(tmp_path):
    log, second = {"path": str(tmp_path), "exclude": ["site"]}, {"version": 2, "share": 0.5, "key": "site"}
    for _ in range(2):
        with fake_server(new_service(request_log=log, second=second), second=FakeScorer()) as server:
            for user in ("a", "b", None):
                server.http.post(PREDICT, json={"request_id": str(user), "instances": [{"site": user}]})
    clusters = {(row["_request_id"], row["_cluster"]) for row in logged(tmp_path)}
    assert len(clusters) == len(set(dict(clusters).values())) == 3 and dict(clusters)["None"] is None
