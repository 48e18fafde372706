"""`releases`, `rollback` and `prune`, and a `run` that cannot begin."""

import json
import sys

import pytest

from clickrank.config import Config
from clickrank.config.recipes import with_values
from clickrank.config.remembered import remember, remembered_config
from clickrank.releases.ledger import Ledger
from clickrank.storage.locks import exclusive
from clickrank_app.cli import main
from tests.clickrank.releases.fake_releases import candidate, history


@pytest.fixture
def ledger(tmp_path):
    config = Config(workdir=f"{tmp_path}/work", release={"serving_dir": f"{tmp_path}/served"})
    remember(config)
    ledger = Ledger(config)
    for name in "abc":
        ledger.push(candidate(ledger, name).model_copy(update={"metrics": {"auc": 0.75}}))
    return ledger


@pytest.fixture
def clickrank(tmp_path, monkeypatch, capsys):
    def call(*arguments, expect=0, workdir="work"):
        monkeypatch.setattr(sys, "argv", ["clickrank", *arguments, "--workdir", f"{tmp_path}/{workdir}"])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == expect, printed.err
        return printed

    return call


def test_releases_lists_the_versions(ledger, clickrank):
    rows = json.loads(clickrank("releases", "--json").out)
    assert [(row["version"], row["live"]) for row in rows] == [(1, False), (2, False), (3, True)]
    assert (rows[-1]["model_dir"], rows[-1]["metrics"]) == (ledger.serving.path(3), {"auc": 0.75})


def test_rollback_finds_the_remembered_serving_folder_and_records_its_reason(ledger, clickrank):
    assert ledger.serving.path(4) in clickrank("rollback", "--reason", "[red]bad[/red] :smile:").out
    assert history(ledger) == "abcb"
    last = clickrank("releases").out.splitlines()[-1]
    assert "4 live" in last
    assert "rollback to 2; [red]bad[/red] :smile:" in last


def test_rollback_does_not_wait_for_a_run_but_prune_is_refused(ledger, clickrank):
    with exclusive(ledger.workdir.root):
        assert json.loads(clickrank("rollback", "1", "--json").out)["restores"] == 1
        assert "Another run" in clickrank("prune", expect=1).err


def test_prune_and_what_it_leaves(ledger, clickrank):
    assert "Would remove 2 folders" in clickrank("prune", "--keep", "1", "--dry-run").out
    assert len(json.loads(clickrank("prune", "--keep", "1", "--json").out)["removed"]) == 2
    assert [row["pruned"] for row in json.loads(clickrank("releases", "--json").out)] == [True, False, False]
    assert "was pruned" in clickrank("rollback", "1", expect=2).err
    assert history(ledger) == "abc"


@pytest.mark.parametrize("command", ["releases", "rollback", "prune"])
def test_folder_in_which_nothing_has_run(tmp_path, clickrank, command):
    assert "is no work folder" in clickrank(command, expect=2).err
    assert not (tmp_path / "work").exists()


def test_run_that_cannot_begin_prints_one_json_value(tmp_path, clickrank):
    (tmp_path / "file").touch()
    with exclusive(f"{tmp_path}/work"):
        failures = {
            "no logs are named": clickrank("run", "--json", expect=2),
            "Another run": clickrank("run", "--data", "logs", "--json", expect=1),
            "Cannot write": clickrank("run", "--data", "logs", "--json", expect=1, workdir="file/work"),
        }
    for words, printed in failures.items():
        result = json.loads(printed.out)
        assert (result["status"], result["report"]) == ("failed", None)
        assert words in result["reasons"][0]
        assert words in printed.err


def test_rollback_restores_the_recipe_and_keeps_how_runs_operate(ledger, clickrank, tmp_path):
    (tmp_path / "empty").mkdir()
    archive, empty = ledger.archive(ledger.get(2)), str(tmp_path / "empty")
    archive.fill(empty, empty, empty, Config(workdir="/moved", once=True, training={"seed": 2}))
    now = remembered_config(ledger.workdir.root)
    remember(with_values(now, {"training.epochs": 9, "release.webhook": "http://localhost/new"}))
    assert "training.epochs: 9.0 -> null" in clickrank("rollback", "--set", "gate.min_auc=0.9").err
    expected = with_values(now, {"training.seed": 2, "release.webhook": "http://localhost/new"})
    assert remembered_config(ledger.workdir.root) == expected
    assert "could not be restored" in clickrank("rollback", "1").err
    assert history(ledger) == "abcba"
