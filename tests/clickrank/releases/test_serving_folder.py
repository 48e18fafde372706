"""A serving folder that also holds the user's own numbered entries."""

import os
import shutil
from pathlib import Path

import pytest

from clickrank.config import Config
from clickrank.errors import InputError
from clickrank.runs.pruning import prune
from pipeline.local import run
from tests.clickrank.releases.fake_releases import candidate, history, ledger_in, with_releases


def snapshot(path):
    return {file: file.read_bytes() for file in (path, *path.rglob("*")) if file.is_file()}


@pytest.fixture(params=["file", "notes", "own model", "model of another work folder"])
def put(request, tmp_path):
    """Puts something of the user's in place of a version. Returns a check that it is still the same."""

    def put(ledger, name):
        path = Path(ledger.serving.root, str(name))
        shutil.rmtree(path, ignore_errors=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        if request.param == "file":
            path.write_text("mine")
        elif request.param == "notes":
            path.mkdir()
            (path / "notes.md").write_text("mine")
        else:
            shutil.copytree(with_releases(tmp_path / "other", "z").serving.path(1), path)
            if request.param == "own model":
                (path / "sealed.json").unlink()
        before = snapshot(path)
        return lambda: snapshot(path) == before

    return put


@pytest.mark.parametrize(("before", "name"), [("", 1), ("ab", 2), ("ab", "02"), ("ab", 3), ("ab", 2026)])
def test_an_entry_that_a_server_would_prefer_is_refused_before_any_write(tmp_path, put, before, name):
    ledger = with_releases(tmp_path / "work", before)
    release = candidate(ledger, "x")
    ledger.check_serving_folder()
    put(ledger, name)
    everything = snapshot(tmp_path)
    for action in (ledger.check_serving_folder, ledger.settle, lambda: ledger.push(release)):
        with pytest.raises(InputError, match=rf"clickrank/{name} is not in .* release\.serving_dir"):
            action()
    assert snapshot(tmp_path) == everything


def test_an_entry_below_the_live_version_is_left_alone(tmp_path, put):
    ledger = with_releases(tmp_path / "work", "abc")
    is_intact = put(ledger, 1)
    assert ledger.model_dir(ledger.get(1)) == ledger.archive(ledger.get(1)).model
    for name in "de":
        ledger.push(candidate(ledger, name))
    prune(Config(workdir=ledger.workdir.root, release={"keep": 1}), ledger)
    assert sorted(os.listdir(ledger.serving.root)) == ["1", "4", "5"]
    assert is_intact()


def test_an_entry_does_not_make_an_open_claim_live(tmp_path, put):
    ledger = with_releases(tmp_path / "work", "a")
    candidate(ledger, "b").model_copy(update={"version": 2}).save(f"{ledger.workdir.ledger}/000002.json")
    put(ledger, 2)
    assert ledger.live().version == 1


def test_an_entry_that_appears_during_a_deployment_is_not_replaced(tmp_path, put):
    checks = []
    ledger = ledger_in(tmp_path / "work", lambda release, _: checks.append(put(ledger, release.version)))
    with pytest.raises(InputError, match="clickrank/1 is not in"):
        ledger.push(candidate(ledger, "a"))
    assert checks[0]() and ledger.live() is None


@pytest.mark.parametrize("name", ["sealed.json", "variables/variables.index"])
@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 0)])
def test_a_damaged_release_is_still_known_as_ours(tmp_path, name, damage):
    ledger = with_releases(tmp_path, "ab")
    damage(f"{ledger.serving.path(2)}/{name}")
    ledger.settle()
    assert history(ledger) == "ab" and ledger.serving.is_whole(2)


def test_a_run_is_refused_before_it_makes_its_work_folder(tmp_path):
    (tmp_path / "models" / "7").mkdir(parents=True)
    with pytest.raises(InputError, match="models/7 is not in"):
        run(Config(workdir=f"{tmp_path}/work", release={"serving_dir": f"{tmp_path}/models"}))
    assert os.listdir(tmp_path) == ["models"]
