import os
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from clickrank.config import Config
from clickrank.runs.pruning import prune
from clickrank.runs.summary import RunSummary
from tests.clickrank.releases.fake_releases import candidate, history, ledger_in, with_releases
from tests.clickrank.releases.file_operations import left_by_kills


def pruned(ledger, keep=1, **options):
    return prune(Config(workdir=ledger.workdir.root, release={"keep": keep}), ledger, **options)


def archives(ledger):
    return "".join(sorted(os.listdir(ledger.workdir.archives)))


@pytest.mark.parametrize(("keep", "left"), [(1, "de"), (3, "bcde"), (9, "abcde")])
def test_keeps_the_live_release_and_those_before_it(tmp_path, keep, left):
    ledger = with_releases(tmp_path, "abcde")
    candidate(ledger, "x")
    pruned(ledger, keep)
    assert (archives(ledger), history(ledger)) == (left, "abcde")
    assert ledger.serving.versions() == list(range(6 - len(left), 6))
    assert pruned(ledger, keep).paths == []
    assert ledger.rollback().archive == "d"


def test_keeps_an_old_model_that_is_live_again_and_the_one_before_it(tmp_path):
    ledger = with_releases(tmp_path, "abcde")
    ledger.rollback(2)
    pruned(ledger)
    assert archives(ledger) == "abe"
    ledger.rollback()
    assert history(ledger) == "abcdeba"


def test_dry_run_lists_what_would_go(tmp_path):
    ledger = with_releases(tmp_path, "abc")
    before = sorted(tmp_path.rglob("*"))
    listed = pruned(ledger, dry_run=True)
    assert sorted(tmp_path.rglob("*")) == before
    assert listed.paths == [ledger.serving.path(1), f"{tmp_path}/releases/a"]
    assert listed.size > 0
    assert pruned(ledger) == listed


def test_keeps_what_the_last_run_and_the_last_release_used(tmp_path):
    ledger = with_releases(tmp_path, "a")
    old, live, older, new = (digit * 24 for digit in "0123")
    made = {
        "0": ("released", [old]),
        "a": ("released", [live]),
        "2": ("held", [older]),
        "3": ("held", [new]),
        "4": ("failed", []),
    }
    for number, (run_id, (status, keys)) in enumerate(made.items()):
        started = datetime.now(UTC) + timedelta(seconds=number)
        summary = RunSummary(run_id=run_id, started=started, status=status, store_keys=keys)
        summary.save(ledger.workdir.summary(summary.run_id))
        for key in keys:
            for entry in (f"days/{key}", f"counts/{key}.columns", f"models/{key}"):
                (tmp_path / "store" / entry).mkdir(parents=True)
    pruned(ledger)
    assert sorted(path.stem for path in tmp_path.glob("store/*/*")) == [live] * 3 + [new] * 3
    assert len(os.listdir(ledger.workdir.runs)) == len(made)


def test_spares_an_interrupted_rollback_and_clears_its_drafts(tmp_path):
    ledger = with_releases(tmp_path / "work", "abcd")
    unfinished = 0
    for left in map(ledger_in, left_by_kills(tmp_path / "work", lambda: ledger.rollback(1))):
        before, claimed = history(left), bool(left.unfinished())
        pruned(left)
        assert (history(left), left.serving.drafts()) == (before, [])
        left.settle()
        assert history(left) == ("abcda" if claimed else before)
        unfinished += claimed
    assert unfinished > 10


def test_kill_in_a_prune(tmp_path):
    ledger = with_releases(tmp_path / "work", "abc")
    for left in map(ledger_in, left_by_kills(tmp_path / "work", lambda: pruned(ledger))):
        assert history(left) == "abc"
        pruned(left)
        assert (archives(left), left.serving.versions(), left.serving.drafts()) == ("bc", [2, 3], [])


def test_keeps_the_only_copy_of_the_live_model(tmp_path):
    ledger = with_releases(tmp_path, "abc")
    shutil.rmtree(tmp_path / "serving")
    pruned(ledger)
    ledger.settle()
    assert history(ledger) == "abc"


def test_clears_the_parts_of_a_score_that_was_killed_long_ago(tmp_path):
    old, recent = "0" * 32, "f" * 32
    for job in (old, recent, "mine"):
        (tmp_path / "scoring" / job).mkdir(parents=True)
        for part in "12":
            (tmp_path / "scoring" / job / part).touch()
    for part in (f"{old}/1", f"{old}/2", f"{recent}/1", "mine/1", "mine/2"):
        os.utime(tmp_path / "scoring" / part, (0, 0))
    pruned(with_releases(tmp_path, "a"))
    assert sorted(os.listdir(tmp_path / "scoring")) == [recent, "mine"]


def test_leaves_a_users_files_beside_its_own(tmp_path):
    ledger = with_releases(tmp_path, "abc")
    theirs = ["pipeline/etl.py", "pipeline/jobs/a.py", "releases/notes.md", "releases/2025/a", "store/days/a"]
    for name in [*theirs, "pipeline/Trainer/.system/a", "pipeline/123/job/ExampleGen_-45/a"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    pruned(ledger)
    assert [(tmp_path / name).read_text() for name in theirs] == theirs
    assert sorted(os.listdir(tmp_path / "pipeline")) == ["etl.py", "jobs"]
    assert not (tmp_path / "releases/a").exists()
