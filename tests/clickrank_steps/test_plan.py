import json
from importlib import metadata
from pathlib import Path

import pandas as pd
import pytest

from clickrank import storage
from clickrank.config import load_config
from clickrank.errors import ConfigError
from clickrank.runs import keys as store_keys
from clickrank.runs.lineage import overlaps
from clickrank_steps.env import Stop
from tests.clickrank_app.profile.tables import init
from tests.clickrank_steps import shop
from tests.clickrank_steps.plans import plan_of, release, roles
from tests.simulation.quick import quick_run


def criteo(token):
    return "".join("\t".join([label, *["1"] * 13, *[token] * 26]) + "\n" for label in "01" * 60).encode()


@pytest.fixture
def plan(tmp_path):
    for day in range(4):
        storage.write_bytes(f"{tmp_path}/logs/day_{day}", criteo(f"a{day}"))

    def make(*sets, as_of=None):
        return plan_of(
            load_config(data=f"{tmp_path}/logs", workdir=f"{tmp_path}/work", as_of=as_of, sets=sets)
        )

    return make


def keys(plan):
    return [period.log.key for period in plan.periods]


def test_a_corrected_day_of_the_same_size_gets_a_new_key_and_a_touched_one_does_not(plan, tmp_path):
    before = keys(plan())
    (tmp_path / "logs/day_0").touch()
    (tmp_path / "logs/day_1").write_bytes(criteo("A1"))
    assert [old == new for old, new in zip(before, keys(plan()), strict=True)] == [True, False, True, True]


def test_only_settings_of_parsing_change_a_days_key(plan):
    assert keys(plan("training.seed=5", "data.max_bad_fraction=0.5")) == keys(plan())
    assert keys(plan("data.columns.1.kind=categorical"))[0] != keys(plan())[0]


@pytest.fixture
def edit(monkeypatch, request):
    """Pretends that a source file was edited, or a library upgraded."""

    def pretend(name):
        read, version = Path.read_bytes, metadata.version
        monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * str(path).endswith(name))
        monkeypatch.setattr(metadata, "version", lambda library: version(library) + "+" * (library == name))
        forget()

    def forget():
        store_keys.code.cache_clear()
        store_keys._module.cache_clear()

    request.addfinalizer(forget)
    return pretend


@pytest.mark.parametrize(
    ("name", "runs_again", "parses_again"),
    [
        ("transforms/logs.py", True, True),
        ("reader/convert.py", True, True),
        ("schema/spelling.py", True, True),
        ("periods/parsing.py", True, True),
        ("pyarrow", True, True),
        ("encoders/dense.py", True, False),
        ("network/vocabularies.py", True, False),
        ("trainer/export.py", True, False),
        ("tf_keras", True, False),
        ("report/page.py", False, False),
        ("judging/gate.py", False, False),
    ],
)
def test_changed_code_is_noticed_where_it_matters(plan, edit, name, runs_again, parses_again):
    before = plan()
    edit(name)
    assert (plan().fingerprints["run"] != before.fingerprints["run"]) == runs_again
    assert (keys(plan()) != keys(before)) == parses_again
    assert plan().fingerprints["config"] == before.fingerprints["config"]


def test_an_ignored_column_counts_only_as_a_place_in_a_file_with_no_header(plan, tmp_path):
    def with_columns(*names):
        kinds = {"y": "label", "x": "dense"}
        return plan(
            "data.columns=" + json.dumps([{"name": n, "kind": kinds.get(n, "ignore")} for n in names])
        )

    for text, by_name in (("y,note,x\n1,a,2\n0,b,3\n", True), ("1,7,2\n0,8,3\n", False)):
        for day in range(4):
            (tmp_path / f"logs/day_{day}").write_text(text)
        first = with_columns("y", "note", "x")
        assert with_columns("y", "remark", "x").fingerprints == first.fingerprints
        if by_name:
            assert keys(with_columns("y", "x")) == keys(first)
        else:
            assert keys(with_columns("y", "x", "note")) != keys(first)


@pytest.mark.parametrize(
    ("change", "same"),
    [
        ("training.log_interval=7", True),
        ("training.checkpoint_interval=7", True),
        ("dynamic.admit_after=3", True),
        ("gate.min_auc=0.6", True),
        ("training.seed=1", False),
        ("features.categorical.min_count=3", False),
    ],
)
def test_the_recipe_holds_only_what_shapes_the_model(plan, change, same):
    assert (plan(change).fingerprints["config"] == plan().fingerprints["config"]) == same


def test_a_work_folder_among_the_logs_is_no_day(tmp_path):
    for name in (
        "day_0",
        "day_1",
        "work/run.lock",
        "work/runs/20260101-000000-abcdef/run.log",
        "models/day_7",
    ):
        storage.write_bytes(f"{tmp_path}/{name}", criteo("x"))
    config = load_config(
        data=str(tmp_path), workdir=f"{tmp_path}/work", sets=[f"release.serving_dir={tmp_path}/models"]
    )
    made = plan_of(config)
    assert ([period.day for period in made.periods], made.notes) == (["day_0", "day_1"], [])


def test_only_unseen_days_train(plan, tmp_path):
    assert roles(plan(as_of="2")) == ["train", "train", "eval"]
    release(plan(as_of="2"))
    with pytest.raises(Stop) as stop:
        plan(as_of="2")
    assert stop.value.status == "unchanged"
    assert roles(plan()) == ["seen", "seen", "train", "eval"]
    assert roles(plan("warm_start.enabled=false")) == ["train"] * 3 + ["eval"]
    (tmp_path / "logs/day_0").write_bytes(criteo("corrected"))
    assert roles(plan()) == ["train", "seen", "train", "eval"]
    assert "day_0 has changed" in plan().notes[0]


def test_a_backfill_never_starts_from_a_model_that_saw_its_day(plan, tmp_path):
    release(plan())
    backfill = plan(as_of="2")
    assert not backfill.parent
    assert overlaps(backfill.baseline.trained_on, backfill.periods[-1])


def test_a_day_delivered_twice_counts_as_seen(plan, tmp_path):
    release(plan(as_of="2"))
    (tmp_path / "logs/day_3").write_bytes(criteo("a1"))
    assert overlaps(plan().baseline.trained_on, plan().periods[-1])


@pytest.mark.parametrize("change", ["features.columns.C3.encoding=hash", "model.top_mlp=[3, 1]"])
def test_an_incompatible_model_is_an_error_or_a_cold_start(plan, tmp_path, change):
    release(plan(as_of="2"))
    with pytest.raises(ConfigError, match=r"(?s)(C3|top_mlp).*on_incompatible"):
        plan(change)
    assert not plan(change, "warm_start.on_incompatible=cold").parent
    assert plan("features.categorical.min_count=3", "training.learning_rate=0.1").parent


def test_a_thin_log_is_learnt_week_by_week_while_it_grows_day_by_day(tmp_path):
    days = [shop.day(number, 50).drop(columns=["truth", "of_item"]) for number in range(44)]
    path = tmp_path / "log.csv"
    pd.concat(days[:40]).sort_values("item", kind="stable").to_csv(path, index=False)
    config = init(path, "--set", f"workdir={tmp_path}/work", "--kind", "request=group").config
    assert (config.window.period, config.data.time.name) == ("week", "time")
    for count, newest in ((40, "2026-04-05"), (41, "2026-04-05"), (44, "2026-04-12")):
        pd.concat(days[:count]).sort_values("item", kind="stable").to_csv(path, index=False)
        summary = quick_run(config)
        assert (summary.status, summary.warm_start) == ("released", count > 40), summary.reasons
        assert (summary.trained_through, summary.quarantined) == (newest, {})
