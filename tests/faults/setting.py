"""One user's logs, config and work folder, and what must hold of them after any fault."""

import hashlib
import json
import os
import shutil

import yaml

from clickrank.config import load_config
from clickrank.releases.ledger import Ledger
from tests.faults.launcher import Command

COLUMNS = {
    "click": {"kind": "label"},
    "price": {"kind": "dense"},
    "site": {"kind": "categorical", "cardinality": 30, "skew": 1},
}
SETTINGS = {
    "data": {"path": "logs", "columns": [{"name": name, "kind": c["kind"]} for name, c in COLUMNS.items()]},
    "model": {"deep": False},
    "training": {"batch_size": 100, "epochs": 1, "checkpoint_interval": 8},
    "beam": {"workers": 1},
    # So few rows can prove little, and the gate is not what is tried here.
    "gate": {
        "min_auc": 0.5,
        "calibration": [0.5, 2],
        "max_auc_drop": 0.1,
        "max_possible_auc_drop": 0.2,
        "max_log_loss_rise": 0.1,
        "max_possible_log_loss_rise": 0.2,
    },
}


class Site:
    def __init__(self, folder):
        self.folder, self.logs, self.work = folder, folder / "logs", folder / "work"
        self.config_file = folder / "config.yaml"
        self.config_file.write_text(yaml.safe_dump(SETTINGS))
        self.commands = []
        self._inputs = None

    def copy_of(self, other):
        for name in ("logs", "work"):
            shutil.copytree(other.folder / name, self.folder / name, dirs_exist_ok=True)
        return self

    @property
    def ledger(self):
        return Ledger(load_config(str(self.config_file), workdir=str(self.work)))

    @property
    def serving(self):
        return self.work / "serving" / "clickrank"

    @property
    def run_arguments(self):
        return ["run", self.config_file, "--workdir", self.work, "--json"]

    def command(self, *arguments, **faults):
        self.note_inputs()
        self.commands.append(Command(arguments, self.folder, **faults))
        return self.commands[-1]

    def start(self, *more, **faults):
        return self.command(*self.run_arguments, *more, **faults)

    def freeze(self, moment, *more, **faults):
        return self.start(*more, moment=moment, **faults).wait_until_frozen()

    def note_inputs(self):
        self._inputs = self._read_inputs()

    def summaries(self):
        found = [json.loads(path.read_text()) for path in self.work.glob("runs/*/summary.json")]
        return sorted(found, key=lambda summary: summary["started"])

    def check(self):
        """Returns the live version."""
        assert self._read_inputs() == self._inputs
        names = os.listdir(self.serving) if self.serving.exists() else []
        releases = {release.version: release for release in self.ledger.releases()}
        for name in names:
            archived = self.work / "releases" / releases[int(name)].archive / "model"
            assert (self.serving / name / "saved_model.pb").is_file()
            assert _contents(self.serving / name) == _contents(archived)
        assert max(map(int, names), default=None) == max(releases, default=None)
        return max(releases, default=None)

    def finish(self, version, *more):
        """Runs the same command again, which must leave `version` live and every run with a verdict."""
        ended = self.start(*more).wait()
        assert ended.code == 0, ended.stderr
        assert ended.result["status"] in ("released", "unchanged")
        assert ended.result["version"] == self.check() == version
        assert "running" not in [summary["status"] for summary in self.summaries()]
        return ended.result

    def _read_inputs(self):
        return _contents(self.logs), self.config_file.read_bytes()


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def _contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): hashlib.sha256(path.read_bytes()).digest() for path in files}
