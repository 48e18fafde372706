"""Rollbacks and damaged archives, through the real steps with the quick learner."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from clickrank.config.remembered import open_config
from clickrank.releases.ledger import Ledger
from clickrank_app.cli import main
from clickrank_app.terminal.outcome import show
from tests.simulation.quick import quick_run

CONFIG = """
workdir: work
data: {path: logs, columns: [{name: click, kind: label}, {name: ad, kind: categorical}]}
window: {learn_newest: true}
"""


class Site:
    def __init__(self, monkeypatch, capsys):
        self._monkeypatch, self._capsys, self._day = monkeypatch, capsys, -1
        Path("logs").mkdir()
        Path("config.yaml").write_text(CONFIG)

    def deliver(self):
        self._day += 1
        random = np.random.default_rng(self._day)
        ad = random.integers(0, 20, 4000)
        rows = pd.DataFrame({"click": (random.random(4000) < 0.05 + ad / 40).astype(int), "ad": ad})
        rows.to_csv(f"logs/day_{self._day}.csv", index=False)

    def release(self):
        self.deliver()
        summary = quick_run(open_config("config.yaml"))
        assert summary.status == "released", summary.reasons
        return summary

    def command(self, *words):
        self._monkeypatch.setattr(sys, "argv", ["clickrank", *map(str, words), "config.yaml"])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = self._capsys.readouterr()
        assert ended.value.code == 0, printed
        return json.loads(printed.out) if "--json" in words else printed.out + printed.err

    def learnt(self):
        return [int(item.day[4:]) for item in Ledger(open_config("config.yaml")).live().trained_on]


@pytest.fixture
def site(tmp_path, monkeypatch, capsys):
    """Version 1 has learnt day 0 and day 1, and versions 2 and 3 a day more each."""
    monkeypatch.chdir(tmp_path)
    site = Site(monkeypatch, capsys)
    site.deliver()
    for _ in range(3):
        site.release()
    return site


def test_what_only_the_withdrawn_releases_learnt_stays_out_until_it_is_accepted(site):
    assert "Quarantined day_2, day_3, which only" in site.command("rollback", 1, "--reason", "bots")
    status = site.command("status", "--json")
    assert status["quarantined"] == ["day_2", "day_3"]
    assert status["rollback"] == {"from": 3, "to": 1, "reason": "bots"}
    assert "from version 3 to the model of version 1" in site.command("status")
    assert site.release().warm_start and site.learnt() == [0, 1, 4]
    site.command("accept", "day_3", "--reason", "only day_2 had bots")
    site.release()
    assert site.learnt() == [0, 1, 3, 4, 5]


def test_a_fault_in_the_config_is_taken_back_with_the_data_kept(site):
    Path("config.yaml").write_text(CONFIG + "training: {seed: 9}")
    site.release()
    assert site.command("rollback", "--keep-data", "--json")["quarantined"] == []
    assert site.command("status", "--json")["overridden"] == {"training.seed": "the rollback to version 3"}
    assert site.release().config["training"]["seed"] == 0
    assert site.learnt() == [0, 1, 2, 3, 4, 5]


def test_taking_a_rollback_back_ends_its_quarantine_but_not_a_persons(site):
    site.command("quarantine", "day_1", "--reason", "bots")
    site.command("rollback")
    assert "quarantine of day_3 has ended" in site.command("rollback", 3)
    assert site.command("status", "--json")["quarantined"] == ["day_1"]


def test_a_run_repairs_the_live_model_and_goes_around_a_damaged_state(site):
    ledger = Ledger(open_config("config.yaml"))
    for folder in (ledger.serving.path(3), ledger.archive(ledger.live()).state):
        file = max(
            (path for path in Path(folder).rglob("*") if path.is_file()), key=lambda p: p.stat().st_size
        )
        file.write_bytes(bytes(16) + file.read_bytes()[16:])
    summary = site.release()
    assert "is repaired from" in summary.notes[0] and summary.warm_start
    assert "warm-starts from version 2, since the files of version 3 are damaged" in " ".join(summary.notes)
    assert site.learnt() == [0, 1, 2, 3, 4]


def test_a_runs_last_lines_say_what_happened_and_leave_out_noise(site, capsys):
    summary, config = site.release(), open_config("config.yaml")
    assert summary.ages.model_age_limit_hours == 72
    show(summary, config, as_json=False)
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("Released version 4") and lines[-1].startswith("Nothing to do")
    assert any("served" in line and "+/-" in line for line in lines) and " 0 " not in "".join(lines[1:])
    summary.served[-1].overall.candidate.auc.low -= 0.2
    show(summary, config, as_json=False)
    assert "  served " not in capsys.readouterr().out
