"""`run`, as far as it gets without the frameworks."""

import json

import pytest

from clickrank.config import load_config
from clickrank.config.remembered import remember, remembered_config
from clickrank.storage.workdir import Workdir
from clickrank_app.commands.run import _what_is_remembered
from tests.command import clickrank
from tests.upgrade.user import webhook


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    "name", ["pipeline/etl.py", "config.yaml", "releases/notes.md", "runs/a/summary.json"]
)
def test_a_folder_whose_names_would_clash_is_refused_untouched(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("{}")
    before = contents(tmp_path)
    done = clickrank("run", "--data", "log.tsv", "--workdir", tmp_path, expect=2)
    assert f"holds {name.split('/')[0]}" in done.stderr
    clickrank("prune", "--workdir", tmp_path, expect=2)
    assert contents(tmp_path) == before


def test_a_folder_with_other_names_serves_and_a_users_config_is_never_replaced(tmp_path):
    (tmp_path / "notes.md").write_text("mine")
    Workdir(str(tmp_path)).require_own()
    remember(load_config(workdir=str(tmp_path), sets=["name=first"]))
    remember(load_config(workdir=str(tmp_path), sets=["name=second"]))
    assert load_config(workdir=str(tmp_path), remembered=True).name == "second"
    (tmp_path / "config.yaml").write_text("name: mine")
    remember(load_config(workdir=str(tmp_path)))
    assert (tmp_path / "config.yaml").read_text() == "name: mine"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--set", "trainin.seed=1"], "trainin"),
        (["--no-such"], "no-such"),
        (["--data", "absent"], "no log file"),
    ],
)
def test_json_is_one_line_whatever_is_wrong(tmp_path, arguments, cause):
    [line] = clickrank("run", *arguments, "--json", expect=2, cwd=tmp_path).stdout.splitlines()
    result = json.loads(line)
    assert result["status"] == "failed"
    assert cause in result["reasons"][0]


def test_a_run_names_what_it_remembers_and_once_remembers_nothing(tmp_path):
    def notes(*sets):
        before, config = remembered_config(str(tmp_path)), load_config(workdir=str(tmp_path), sets=sets)
        remember(config)
        return " ".join(_what_is_remembered(config, before, list(sets)))

    assert "CONFIG: training.seed." in notes("training.seed=1", "gate.override=why")
    assert "training.seed: 1 -> 2." in notes("training.seed=2")
    kept = contents(tmp_path)
    assert notes("training.seed=2") == notes("training.seed=3", "once=true") == ""
    assert contents(tmp_path) == kept


def test_a_config_whose_sections_disagree_still_reaches_the_webhook(tmp_path):
    with webhook() as (address, heard):
        sets = [f"--set=release.webhook={address}", "--set=gate.slices=[absent]"]
        clickrank("run", "--data", "logs", *sets, expect=2, cwd=tmp_path)
    [(_, body)] = heard
    assert body["status"] == "failed" and "gate.slices" in body["text"]
