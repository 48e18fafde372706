"""The frame that upgrades stored documents, and the steps that need no work folder."""

import json
import re
from pathlib import Path

import pytest

from clickrank.config import load_config
from clickrank.schema.feature_spec import load_spec
from clickrank.schema.signature import ModelInputs
from clickrank.storage.documents import Document
from clickrank.storage.upgrades.documents import STEPS

ROOT = Path(__file__).parents[2]
COLUMN_1_0 = {"threshold": None, "width": 1, "separator": ",", "max_length": 16, "whole_numbers": False}


class Inner(Document):
    FORMAT = 3
    minutes: int


class Outer(Document):
    inner: Inner


def test_steps_run_in_order_from_the_stored_format_on_also_inside_another_document(monkeypatch, tmp_path):
    steps = [
        ("Inner", 1, lambda fields, _: fields | {"hours": fields["days"] * 24}),
        ("Inner", 2, lambda fields, _: fields | {"minutes": fields["hours"] * 60}),
    ]
    monkeypatch.setattr("clickrank.storage.upgrades.STEPS", steps)
    for version, old in enumerate([{"days": 1}, {"hours": 24}, {"minutes": 1440}], 1):
        (tmp_path / "outer.json").write_text(json.dumps({"inner": {"format_version": version, **old}}))
        inner = Outer.load(str(tmp_path / "outer.json")).inner
        assert inner == Inner(minutes=1440) and inner.format_version == 3


def test_every_step_names_a_class():
    """Renaming a document's class must not silently drop its upgrades."""
    packages = [folder for folder in ROOT.iterdir() if (folder / "py.typed").exists()]
    source = "".join(file.read_text() for folder in packages for file in folder.rglob("*.py"))
    assert {name for name, *_ in STEPS} <= set(re.findall(r"^class (\w+)\(", source, re.MULTILINE))


def test_a_model_of_release_1_0_keeps_the_spelling_of_its_ids():
    columns = [{"name": kind, "kind": kind, **COLUMN_1_0} for kind in ("dense", "categorical")]
    inputs = ModelInputs.model_validate({"format_version": 1, "columns": columns})
    assert [column.canonical for column in inputs.columns] == [None, False]


def test_the_dense_inputs_of_release_1_0_get_their_names(tmp_path):
    columns = [{"name": "price", "kind": "dense", "width": 1}, {"name": "v", "kind": "dense", "width": 2}]
    (tmp_path / "state.json").write_text(json.dumps({"settings": {"data": {"columns": columns}}}))
    spec = {"format_version": 1, "dense_width": 6, "tables": [], "features": []}
    (tmp_path / "features.json").write_text(json.dumps(spec))
    names = ["price", "v[0]", "v[1]"]
    assert load_spec(str(tmp_path)).dense_names == names + [f"{name} is missing" for name in names]


@pytest.mark.parametrize("version", ["", "format_version: 2"])
def test_a_config_with_a_removed_setting_still_loads(tmp_path, version):
    (tmp_path / "config.yaml").write_text(f"{version}\ntuning: {{trials: 5, validation_fraction: 0.1}}")
    assert load_config(str(tmp_path / "config.yaml")).tuning.trials == 5
