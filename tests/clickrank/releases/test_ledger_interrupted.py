"""A kill, a full disk and a rival, at every file operation of a push and of a rollback."""

import errno
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from clickrank.errors import ClickrankError
from clickrank.releases.ledger import LiveChangedError
from tests.clickrank.releases.fake_releases import candidate, history, ledger_in, with_releases
from tests.clickrank.releases.file_operations import left_by_kills, with_interference


@pytest.fixture(autouse=True)
def _no_wait_for_the_disk(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)


@pytest.fixture
def work(tmp_path):
    return tmp_path / "work"


@pytest.mark.parametrize("before", ["", "a"])
def test_kill_in_a_push(work, before):
    ledger = with_releases(work, before)
    release = candidate(ledger, "x")
    seen = set()
    for left in map(ledger_in, left_by_kills(work, lambda: ledger.push(release))):
        found, claimed = history(left), bool(left.unfinished())
        left.settle()
        assert (history(left), left.unfinished()) == (before + "x" if claimed else found, [])
        assert left.push(release).version == len(before) + 1
        assert history(left) == before + "x"
        seen.add((found.removeprefix(before), claimed))
    assert seen == {("", False), ("", True), ("x", True), ("x", False)}


def test_kill_in_a_rollback(work):
    ledger = with_releases(work, "abc")
    seen = set()
    for left in map(ledger_in, left_by_kills(work, ledger.rollback)):
        seen.add(state := (history(left), bool(left.unfinished())))
        if state != ("abcb", False):
            assert left.rollback().version == 4
        assert (history(left), left.unfinished()) == ("abcb", [])
    assert seen == {("abc", False), ("abc", True), ("abcb", True), ("abcb", False)}


def test_kill_while_a_damaged_live_model_is_restored(work):
    ledger = with_releases(work, "ab")
    shutil.rmtree(f"{ledger.serving.path(2)}/variables")
    for left in map(ledger_in, left_by_kills(work, ledger.settle)):
        left.settle()
        assert history(left) == "ab"


def test_full_disk_in_a_push(work):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    release = candidate(with_releases(work, "a"), "x")
    for folder, error in with_interference(work, lambda folder: ledger_in(folder).push(release), fail):
        ledger = ledger_in(folder)
        assert isinstance(error, OSError | ClickrankError | None)
        assert history(ledger) in (["a", "ax"] if error else ["ax"])
        ledger.push(release)
        assert history(ledger) == "ax"


def test_archive_vanishes_in_a_push(work):
    release = candidate(with_releases(work, "a"), "x")
    for folder, error in with_interference(
        work,
        lambda folder: ledger_in(folder).push(release),
        lambda folder: shutil.rmtree(f"{folder}/releases/x/model/variables"),
    ):
        assert history(ledger_in(folder)) == ("a" if error else "ax")


@pytest.mark.parametrize("rival", ["pushes", "claims"])
def test_of_two_pushes_one_wins(work, rival):
    ledger = with_releases(work, "a")
    ours, theirs = candidate(ledger, "x"), candidate(ledger, "y")

    def interfere(folder):
        other = ledger_in(folder)
        try:
            other.push(theirs) if rival == "pushes" else other._claim(theirs)
        except LiveChangedError:
            assert history(other) == "ax"

    seen = set()
    for folder, error in with_interference(work, lambda folder: ledger_in(folder).push(ours), interfere):
        assert isinstance(error, LiveChangedError | None)
        ledger_in(folder).settle()
        seen.add(found := history(ledger_in(folder)))
        assert found == ("ay" if error else "ax")
    assert seen == {"ax", "ay"}


def test_push_racing_a_rollback(work):
    release = candidate(with_releases(work, "ab"), "x")
    seen = set()
    for folder, error in with_interference(
        work, lambda folder: ledger_in(folder).push(release), lambda folder: ledger_in(folder).rollback(1)
    ):
        assert isinstance(error, LiveChangedError | None)
        seen.add(found := history(ledger_in(folder)))
        assert found == ("aba" if error else "abxa")
    assert seen == {"aba", "abxa"}


def test_two_rollbacks_to_one_version_make_one_release(work):
    def roll_back(folder):
        assert ledger_in(folder).rollback(1).version == 3

    with_releases(work, "ab")
    for folder, error in with_interference(work, roll_back, roll_back):
        assert (error, history(ledger_in(folder))) == (None, "aba")


def test_of_many_threads_one_wins(work):
    ledger, ready = with_releases(work, "a"), threading.Barrier(8)

    def push(release):
        ready.wait()
        try:
            return ledger.push(release).archive
        except LiveChangedError:
            return ""

    with ThreadPoolExecutor(8) as pool:
        winners = "".join(pool.map(push, [candidate(ledger, name) for name in "stuvwxyz"]))
    assert len(winners) == 1
    assert history(ledger) == "a" + winners
