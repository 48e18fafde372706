"""Runs the commands of docs/experiments.md in their order, in this process, with the least budgets."""

import contextlib
import json
import re
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from clickrank.config import load_config
from clickrank.config.recipes import differences
from clickrank.config.remembered import remembered_config
from clickrank.storage.locks import exclusive
from clickrank_app.cli import main

PAGE = Path(__file__).parents[3] / "docs/experiments.md"
BUDGETS = {"--periods 4": "--periods 1", "--trials 30": "--trials 2"}
CONFIG = """
workdir: work
data:
  path: logs
  columns:
    - {name: click, kind: label}
    - {name: site, kind: categorical}
    - {name: tab, kind: ignore}
window: {learn_newest: true}
model: {deep: false}
training: {linear_optimizer: {learning_rate: 0.02}}
tuning: {default_space: false, space: {training.linear_optimizer.learning_rate: [0.2]}}
gate: {calibration: [0.7, 1.4], max_possible_miscalibration: 3}
"""
ADDS_TAB = {"data.columns.tab.kind": {"from": "ignore", "to": "categorical"}}


def deliver(day, rows=5000):
    random = np.random.default_rng(day)
    site, tab = random.integers(0, 30, rows), random.integers(0, 3, rows)
    click = random.random(rows) < 1 / (1 + np.exp(0.5 - (site % 3 - 1) - 0.8 * (tab - 1)))
    columns = {"click": click.astype(int), "site": site, "tab": np.array(["home", "<b>", "shop"])[tab]}
    pd.DataFrame(columns).to_csv(f"logs/day_{day}.csv", index=False)


def files():
    paths = (path for path in Path("work").rglob("*") if "clickrank-experiments" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


def clickrank(line, patch):
    """The command's JSON."""
    patch.setattr(sys, "argv", [*shlex.split(line), "--json"])
    patch.setattr("clickrank_app.terminal.quiet.leave", sys.exit)
    with open("out.json", "w") as out, contextlib.redirect_stdout(out), pytest.raises(SystemExit) as ended:
        main()
    assert ended.value.code == 0, (line, Path("out.json").read_text())
    return json.loads(Path("out.json").read_text())


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """What each command printed, by its name. A day arrives before each run."""
    text = "".join(re.findall(r"^```sh\n(.*?)^```", PAGE.read_text(), re.S | re.M))
    for budget, least in BUDGETS.items():
        text = text.replace(budget, least)
    found = SimpleNamespace(folder=tmp_path_factory.mktemp("manual"), runs=[], touched=[], recipes=[])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(found.folder)
        Path("logs").mkdir()
        Path("config.yaml").write_text(CONFIG)
        for day in range(3):
            deliver(day)
        for line in text.splitlines():
            if (name := line.split()[1]) == "run":
                deliver(3 + len(found.runs))
                found.runs.append(clickrank(line, patch))
            elif name in ("experiment", "backtest", "tune"):
                with exclusive("work"):  # As a scheduled run holds it.
                    before = files()
                    setattr(found, name, clickrank(line, patch))
                    found.touched += [name] * (files() != before)
            else:
                setattr(found, name, clickrank(line, patch))
            found.recipes.append(remembered_config("work"))
    return found


def test_judging_waits_for_no_run_and_changes_no_byte_of_the_work_folder(story):
    assert story.touched == []


def test_an_experiment_finds_what_the_column_is_worth(story):
    found = story.experiment
    assert (found["id"], found["verdict"], found["baseline"]) == (1, "better", "version 1")
    assert (found["changes"], found["periods"], found["rows"]) == (ADDS_TAB, ["day_3"], 5000)
    gain = found["metrics"]["auc"] - found["baseline_metrics"]["auc"]
    assert 0.02 < found["difference"]["auc"]["low"] < gain < found["difference"]["auc"]["high"]
    assert {piece["value"] for piece in found["slices"]} == {"home", "<b>", "shop"}
    assert found["cost"]["candidate"]["parameters"] > found["cost"]["baseline"]["parameters"]


def test_a_backtest_agrees(story):
    found = story.backtest
    assert (found["verdict"], found["comparison"]["changes"]) == ("better", ADDS_TAB)
    gain = found["metrics"]["auc"] - found["against"]["metrics"]["auc"]
    assert found["comparison"]["difference"]["auc"]["value"] == pytest.approx(gain)
    assert "Experiment 2" in (story.folder / "backtest.html").read_text()


def test_tune_writes_the_config_with_its_winner(story):
    before, after = (load_config(str(story.folder / name)) for name in ("config.yaml", "tuned.yaml"))
    changes = list(map(str, differences(before, after)))
    assert changes == ["training.linear_optimizer.learning_rate: 0.02 -> 0.2"]
    assert re.search(r"learning_rate: 0.2 +# was 0.02", (story.folder / "tuned.yaml").read_text())
    assert (len(story.tune["trials"]), story.tune["experiment"]["periods"]) == (2, ["day_3"])


def test_all_three_are_listed_and_on_the_page(story):
    assert [one["kind"] for one in story.experiments] == ["experiment", "backtest", "tune"]
    page = (story.folder / "experiments.html").read_text()
    assert re.findall(r'id="experiment-(\d)"', page) == ["3", "2", "1"]
    assert "tab = &lt;b&gt;" in page


def test_the_adopted_recipe_passes_the_gate_and_a_rollback_takes_it_back(story):
    assert story.adopt["changes"].items() >= ADDS_TAB.items()
    first, second = story.runs
    assert (second["status"], second["version"], second["baseline_version"]) == ("released", 2, 1)
    assert second["metrics"]["auc"] > first["metrics"]["auc"] + 0.02
    assert story.recipes[-2] != story.recipes[-1] == story.recipes[0]
