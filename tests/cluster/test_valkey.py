"""Two servers that share their live counts through a real Valkey."""

import contextlib

import pytest

from clickrank_app.server.feedback import journal, traffic
from tests.clickrank_app.server.live_site import ask, check_replay, live_server, tell
from tests.cloud.services import Valkey


@pytest.fixture
def valkey(tmp_path, monkeypatch):
    with Valkey(tmp_path) as server:
        monkeypatch.setenv(*next(iter(server.environment.items())))
        yield server


def test_a_replay_over_two_servers_gives_the_counts_and_histories_of_training(valkey):
    with contextlib.ExitStack() as stack:
        check_replay(lambda scorer: stack.enter_context(live_server(scorer, journal=valkey.url)), 2)


def test_losing_valkey_and_its_data_costs_only_freshness(valkey, monkeypatch):
    with live_server(journal=valkey.url) as first, live_server(journal=valkey.url) as second:
        ask(first, "r", "a", 0)
        tell(second, {"request_id": "r", "item": "a"})
        assert ask(first, "up", "b", 70) == [[0, 0]]
        valkey.stop()
        with monkeypatch.context() as patch:
            patch.setattr(traffic, "_STALE_SECONDS", 0)
            assert ask(first, "down", "a", 140) == [[0, 0]]
            assert tell(first, {"request_id": "down", "item": "a"}).is_success
            first.http.get("/metrics")
            assert first.metric("clickrank_live_fallback", reason="journal_unreadable") == 1
        valkey.start()
        for server in (first, second):
            assert ask(server, "again", "a", 210) == [[2, 2]]


def test_a_server_that_starts_later_catches_up(valkey):
    with live_server(journal=valkey.url) as first:
        ask(first, "r", "a", 0)
    with live_server(journal=valkey.url) as second:
        tell(second, {"request_id": "r", "item": "a"})
        assert ask(second, "next", "a", 70) == [[1, 1]]


def test_the_stream_loses_its_oldest_minutes_beyond_its_limit(valkey):
    stream = journal.RedisJournal(valkey.url, "key", 100)
    for minute in range(1, 9):
        stream._redis.xadd("key", {"lines": str(minute) * 30}, id=minute * 60_000)
    assert len(stream.read()) == 8
    assert journal.RedisJournal(valkey.url, "key", 100).read() == [b"6" * 30, b"7" * 30, b"8" * 30]
