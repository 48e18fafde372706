"""What `compile --target kubeflow` writes is run by `kfp.local`, for two periods, on MinIO."""

import os
import sys

import yaml
from kfp import components, local

from clickrank import storage
from clickrank.config import load_config
from clickrank.releases.ledger import Ledger
from clickrank_app.profile.document import Profile
from clickrank_app.synth import write_logs
from tests.cloud.services import ROOT
from tests.command import clickrank
from tests.faults.setting import COLUMNS, SETTINGS


def test_two_periods_release_two_versions(minio, tmp_path, monkeypatch):
    write_logs(tmp_path / "logs", 3000, days=3, profile=Profile(columns=COLUMNS))
    storage.copy_tree(str(tmp_path / "logs"), "s3://clickrank/logs")
    settings = SETTINGS | {
        "workdir": "s3://clickrank/work",
        "kubeflow": {"image": "registry.example/clickrank:1"},
    }
    settings["data"] = settings["data"] | {"path": "s3://clickrank/logs"}
    settings["code"] = {"components": [f"{ROOT}/examples/own_gate.py:size_limit"]}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(settings))
    clickrank("compile", tmp_path / "config.yaml", "--target", "kubeflow", "--out", tmp_path / "spec.yaml")

    monkeypatch.setenv("PATH", os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"])
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(tmp_path / "kfp"))
    pipeline = components.load_component_from_file(str(tmp_path / "spec.yaml"))
    for day in ("1", "2"):
        pipeline(as_of=day)

    releases = Ledger(load_config(str(tmp_path / "config.yaml"))).releases()
    assert [(release.version, release.eval_day) for release in releases] == [(1, "day_1"), (2, "day_2")]
    assert releases[0].run_id < releases[1].run_id and releases[1].metrics["auc"] > 0.6
    assert max(storage.walk(str(tmp_path / "kfp")).values()) < 50_000
    assert not [name for name in storage.walk("s3://clickrank/work/pipeline") if "Split-train/part" in name]
