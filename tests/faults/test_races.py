"""Two commands in one work folder, and a log that changes under a run."""

import os

import pytest

from tests.faults.launcher import Moment


@pytest.mark.quick
def test_two_runs_at_once(due):
    site = due()
    first = site.freeze(Moment("Evaluator"))
    second = site.start().wait()
    assert (second.code, second.result["status"]) == (1, "failed")
    assert f"Another run is using {site.work} (process {first.pid})" in second.stderr
    assert site.command("prune", "--workdir", site.work).wait().code == 1
    assert first.resume().wait().result["version"] == site.check() == 2
    assert site.finish(2)["status"] == "unchanged"


@pytest.mark.quick
def test_stale_lock(done):
    (done.work / "run.lock").write_text(str(os.getpid()))
    assert done.finish(2)["status"] == "unchanged"


@pytest.mark.parametrize("moment", [Moment("blessed"), Moment("push", 6, ".draft-")], ids=["blessed", "push"])
def test_run_racing_a_rollback(done, moment):
    """The run makes a third model, since another seed gives it work to do."""
    seed = ("--set", "training.seed=1")
    run = done.freeze(moment, *seed)
    rollback = done.command("rollback", "--workdir", done.work, "--json").wait()
    assert (rollback.code, rollback.result["restores"]) == (0, 1)
    ended = run.resume().wait()
    assert done.check() == rollback.result["version"]
    if moment.phase == "push":  # It had claimed version 3, so the rollback comes after it.
        assert (ended.code, ended.result["version"], rollback.result["version"]) == (0, 3, 4)
        again = done.start(*seed).wait()
        assert (again.code, done.check()) == (3, 4)
        assert "which was rolled back" in again.stderr
    else:
        assert (ended.code, ended.result["failed_step"]) == (1, "Pusher")
        assert "The live release changed" in ended.stderr
        assert done.finish(4, *seed)["baseline_version"] == 3


@pytest.mark.parametrize("change", ["grows", "is cut"])
def test_log_changes_while_it_is_read(due, change):
    site = due("ExampleGen")
    log = site.logs / "day_2"
    lines = log.read_bytes().splitlines(keepends=True)
    run = site.freeze(Moment("ExampleGen", 1, str(log)))
    kept = lines + lines[1:501] if change == "grows" else lines[:2501]
    log.write_bytes(b"".join(kept))
    site.note_inputs()
    ended = run.resume().wait()
    assert (ended.code, site.check()) == (2, 1)
    assert f"{log} changed while it was read" in ended.stderr
    assert site.finish(2)["rows"]["eval"] == len(kept) - 1
