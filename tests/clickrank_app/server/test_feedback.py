"""`:feedback`, and the live counts that it makes, through the real server."""

import contextlib
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from tensorflow_serving.apis import prediction_service_pb2_grpc

from clickrank.config.load import validate
from clickrank.errors import ConfigError
from clickrank.live.counts import tally
from clickrank.live.keys import live_keys
from clickrank.live.shipped import Shipped
from clickrank.live.state import LiveState
from clickrank_app.joining.job import run_join
from clickrank_app.joining.plan import plan_join
from clickrank_app.server.access import Access
from clickrank_app.server.feedback import journal
from clickrank_app.server.feedback.trust import judge_feedback
from clickrank_app.server.request import Request
from tests.clickrank_app.server.fakes import PREDICT, fake_server
from tests.clickrank_app.server.grpc_client import channel_to, predict_request
from tests.clickrank_app.server.live_site import (
    FEEDBACK,
    SETTINGS,
    START,
    LiveScorer,
    ask,
    check_replay,
    live_server,
    outcomes,
    tell,
)


@pytest.fixture
def server(tmp_path):
    with live_server(workdir=tmp_path) as server:
        yield server


@pytest.fixture
def wall(monkeypatch):
    """Moves the wall clock on."""
    ahead, real = [0], time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: real() + sum(ahead) * 10**9)
    return ahead.append


def event(name, item, second=None, **more):
    return {"request_id": name, "item": item, "time": second and START + second, **more}


@pytest.mark.parametrize("workers", [1, 2])
def test_a_replay_gives_the_counts_and_histories_of_training(tmp_path, workers):
    shared = {"journal": str(tmp_path)} if workers > 1 else {}
    with contextlib.ExitStack() as stack:
        check_replay(lambda scorer: stack.enter_context(live_server(scorer, **shared)), workers)


def test_every_event_has_one_outcome_and_retries_count_once(server):
    for _ in range(2):
        ask(server, "r", "abc", 0)
    ask(server, "top", "ab", 1, top_k=1)
    good = [event("r", "a"), event("r", "a"), event("r", "a", label="buy"), event("r", "b", label="buy")]
    assert tell(server, *good).json() == {"accepted": 4}
    tell(server, event("other", "a"), event("top", "b"), {"request_id": "r", "user": "u"})
    refused = tell(server, event("top", "a"), 7, event("r", ["a"]), {"item": "a"}, event("r", "a", label="x"))
    assert refused.status_code == 400 and "events[1]" in refused.text and "1 were taken" in refused.text
    tell(server, event("r", "c", 3601))
    assert ask(server, "next", "abc", 3700) == [[2, 2], [1, 1], [1, 0]]
    expected = {"counted": 4, "repeated": 1, "unknown": 2, "ambiguous": 1, "malformed": 4, "late": 1}
    assert outcomes(server) == expected


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"events": [event("r", "a", items=1)]}, "Did you mean 'item'"),
        ({"events": [event("r", "a", click=0)]}, "no column 'click'"),
        ({"events": [event("r", "a") | {"time": "noon"}]}, "takes a time"),
        ({"event": []}, "The body is an object such as"),
        ({"events": [], "label": "shown"}, "Unknown key 'label'"),
    ],
)
def test_a_malformed_call_says_what_is_wrong(server, body, words):
    answer = server.http.post(FEEDBACK, json=body)
    assert answer.status_code == 400 and words in answer.json()["error"]


def test_the_logs_own_group_column_names_a_request_also_in_a_call_with_several(server):
    rows = [{"visit": visit, "item": "a", "at": START} for visit in ("v1", "v2")]
    server.http.post(PREDICT, json={"instances": rows})
    assert server.http.post(PREDICT, json={"instances": [rows[0] | {"visit": 3}]}).json()["request_id"] == "3"
    tell(server, {"visit": "v2", "item": "a"}, {"request_id": 3})
    assert ask(server, "next", "a", 70) == [[3, 2]]


def test_once_a_client_reports_what_was_shown_only_those_rows_count(server):
    ask(server, "r", "abc", 0)
    ask(server, "never drawn", "abc", 61)
    tell(server, event("r", "a"), event("r", "c"), *(event("r", item, label="shown") for item in "abb"))
    assert ask(server, "next", "abc", 200) == [[1, 1], [1, 0], [0, 0]]


def test_a_history_in_the_request_wins(server):
    ask(server, "r", "a", 0)
    tell(server, event("r", "a"))
    rows = [{"item": "b", "item_history": ["z"]}, {"item": "b"}, {"item": "b", "user": "other"}]
    server.http.post(PREDICT, json={"instances": [{"at": START + 70, "user": "u"} | row for row in rows]})
    assert server.scorer.histories[-3:] == [["z"], ["a"], []]


def test_when_clicks_stop_the_export_takes_over_and_those_minutes_never_count(server, tmp_path):
    def minutes(numbers, clicks):
        for minute in numbers:
            counts = ask(server, f"r{minute}", range(40), 60 * minute + 30)
            tell(server, *(event(f"r{minute}", item) for item in range(clicks)))
        server.http.get("/metrics")
        return counts[0], server.metric("clickrank_live_counts"), LiveState.read(str(tmp_path))

    counts, is_live, state = minutes(range(5), 10)
    assert (counts, is_live, state.mode, state.alerts) == ([4, 4], 1, "live", [])
    _, is_live, state = minutes(range(5, 15), 0)
    assert not (is_live or server.scorer.blocks[-1].any() or server.scorer.histories[-1])
    assert server.metric("clickrank_live_fallback", reason="clicks_stopped") == 1
    assert state.mode == "export" and "Check what sends them" in state.alerts[0]
    assert minutes(range(15, 20), 10)[:2] == ([9, 9], 1)


@pytest.mark.parametrize(("share", "alive"), [(1, True), (0.7, True), (3, True), (0.15, False)])
def test_honest_noise_is_trusted_and_a_tracker_that_loses_most_clicks_is_not(share, alive):
    for expected in (0.3, 300):
        clicks = np.random.default_rng(0).poisson(share * expected, 1440)
        lost, found = judge_feedback({minute: (expected, n) for minute, n in enumerate(clicks)}, True)
        assert found == alive and (not lost if alive else len(lost) > 1400)


def test_by_the_wall_clock_the_first_click_ends_the_fallback_whatever_time_it_claims(tmp_path, wall):
    with live_server(workdir=tmp_path, clock="wall") as server:
        assert ask(server, "r", "ab") == [[0, 0], [0, 0]] and not outcomes(server)
        state = LiveState.read(str(tmp_path))
        assert (state.reason, state.alerts) == ("no_feedback", [])
        tell(server, event("r", "a") | {"time": "2099-01-01T00:00:00"})
        wall(70)
        assert outcomes(server) == {"counted": 1}
        assert ask(server, "next", "ab") == [[1, 1], [1, 0]]


def test_an_event_waits_for_a_request_that_another_worker_has_not_written_yet(tmp_path):
    shared = {"clock": "wall", "journal": str(tmp_path)}
    with live_server(**shared) as first, live_server(**shared) as second:
        tell(second, event("r", "a"))
        assert outcomes(second) == {}
        ask(first, "r", "ab")
        assert (outcomes(first), outcomes(second)) == ({}, {"counted": 1})


def test_a_release_keeps_the_servers_counts_and_supplies_the_minutes_before_them(server):
    ask(server, "r", "a", 0)
    tell(server, event("r", "a"))
    keys = live_keys({"item": pa.array(["a", "a"])}, [("item",)], 2)
    server.scorer.shipped = Shipped(tally(keys, START // 60 + np.array([-5, 0]), np.full(2, 7), np.ones(2)))
    server.service.swap(server.scorer.model(2))
    assert ask(server, "next", "a", 70) == [[8, 2]]


def test_memory_stays_under_its_cap_in_a_flood_of_new_ids_and_busy_ids_keep_their_counts():
    with live_server(max_bytes=1 << 20) as server:
        for at in range(50):
            ask(server, f"r{at}", ["busy", *(f"{at}-{n}" for n in range(999))], 50 * at, user=at)
            tell(server, event(f"r{at}", "busy"), *(event(f"r{at}", f"{at}-{n}") for n in range(90)))
            if at % 10 == 0:
                server.http.get("/metrics")
                assert 0 < server.metric("clickrank_live_bytes") < 1 << 20
        assert ask(server, "next", ["busy"], 2600) == [[50, 50]]


def test_counts_that_are_far_from_those_of_training_raise_an_alert(tmp_path):
    minutes = START // 60 - 1 - np.arange(1440)
    trained = tally(live_keys({}, [()], 1440), minutes, np.full(1440, 4), np.ones(1440))
    with live_server(LiveScorer(Shipped(trained, end=START // 60)), workdir=tmp_path) as server:
        for at, (rows, skewed) in enumerate([(40, 0), (400, 1)]):
            for minute in range(80 * at, 80 * at + 80, 10):
                ask(server, minute, range(rows), 60 * minute)
                tell(server, *(event(minute, item) for item in range(rows // 4)))
            server.http.get("/metrics")
            assert server.metric("clickrank_live_skew") == skewed
    assert "impressions in an hour, and training had 240" in LiveState.read(str(tmp_path)).alerts[0]


def test_feedback_needs_the_token_and_also_comes_over_grpc_and_vertex_ais_one_route():
    with live_server(access=Access("secret")) as server, channel_to(server.grpc) as channel:
        assert tell(server, event("r", "a")).status_code == 401
        server.http.headers["Authorization"] = "Bearer secret"
        ask(server, "r", [1, 2, 3], 0)
        call = predict_request({"request_id": "r", "item": [1, 3]}, signature_name="feedback")
        stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        answer = stub.Predict(call, metadata=[("authorization", "Bearer secret")])
        assert answer.outputs["accepted"].int64_val == [2]
        assert ask(server, "next", [1, 2, 3], 70) == [[1, 1], [1, 0], [1, 1]]
    with fake_server(predict_route="/predict") as server:
        body = {"instances": [{"request_id": 7.0, "site": "a"}], "parameters": {"feedback": True}}
        assert server.http.post("/predict", json=body).json() == {"predictions": [{"accepted": 1}]}
        assert outcomes(server) == {"unused": 1}


def test_serve_and_join_close_the_loop_without_a_click_log(tmp_path):
    serving = {"request_log": {"path": str(tmp_path / "requests")}}
    with live_server(serving=serving) as server:
        for name in ("r", "s"):
            ask(server, name, "abc", 0)
        tell(server, *(event(r, item, label="shown", slot=at) for r in "rs" for at, item in enumerate("ba")))
        tell(server, event("r", "a", 5), event("s", "b", 9, label="buy", user="u"))
    config = validate(SETTINGS | {"workdir": str(tmp_path / "work"), "serving": serving})
    run_join(
        plan_join(config, None, str(tmp_path / "out"), until=datetime.now(UTC)), ["--runner=FnApiRunner"]
    )
    rows = pd.read_parquet(tmp_path / "out/2026-03-01.parquet")[["visit", "item", "pos", "click", "buy"]]
    expected = [["r", "a", "1", 1, 0], ["r", "b", "0", 0, 0], ["s", "a", "1", 0, 0], ["s", "b", "0", 1, 1]]
    assert rows.to_numpy().tolist() == expected


def test_a_file_journal_outlives_a_torn_line_and_drops_its_oldest_minutes(tmp_path, monkeypatch):
    writer, reader = (journal.FileJournal(str(tmp_path), 100) for _ in range(2))
    for minute in range(1, 9):
        monkeypatch.setattr(time, "time", lambda minute=minute: 60 * minute)
        Path(tmp_path, f"{minute}.journal").write_text("[1, tor")
        writer.append([b"x" * 20])
        assert [line.strip() for line in reader.read()] == [b"[1, tor", b"x" * 20] and not reader.read()
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["6", "7", "8"]


@pytest.mark.parametrize("url", ["redis://:hunter2@host", "redis://host?password=hunter2", "host:6379"])
def test_a_journal_is_a_url_without_a_password_or_a_folder(url):
    with pytest.raises(ConfigError, match="journal") as raised:
        validate({"serving": {"feedback": {"journal": url}}})
    assert "hunter2" not in str(raised.value)


def test_precomputed_answers_are_those_that_a_replay_computes_for_each_request():
    with contextlib.ExitStack() as stack:
        (server,) = check_replay(lambda scorer: stack.enter_context(live_server(scorer)), 1, requests=20)
        view, model = server.service.traffic.view(), server.service.lineup().live
    quick = view.precomputed(model.live.history, 1 << 20)
    assert quick.counts and not view.precomputed(model.live.history, 100).counts
    for users in (["1"], ["0", "new", None]):
        request = Request("serving_default", {"user": users, "item": ["3", "4", "new"]}, 3)
        first, second = (model.pack(request._replace(counts=own)) for own in (view, quick))
        assert np.array_equal(first.live, second.live) and first.others == second.others
        assert first.live.any() and first.columns()["item_history"][0].as_py()


def test_an_item_that_stands_twice_in_a_request_takes_two_clicks_as_in_a_log(server):
    ask(server, "r", "aab", 0)
    tell(server, *[event("r", "a")] * 3)
    assert ask(server, "next", "a", 70) == [[2, 2]]
