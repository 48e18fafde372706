import json
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import pytest

from clickrank import storage
from clickrank.config import load_config
from clickrank.errors import ConfigError
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release, TrainedOn
from clickrank.runs import plan as planning
from clickrank.runs.keys import code
from clickrank.runs.lineage import overlaps
from clickrank.storage import store
from tests.clickrank.releases.fake_releases import candidate, ledger_in


@pytest.fixture
def plan(tmp_path):
    for day in range(4):
        storage.write_bytes(f"{tmp_path}/logs/day_{day}", b"rows of %d" % day)

    def make(*sets, as_of=None):
        config = load_config(data=f"{tmp_path}/logs", workdir=f"{tmp_path}/work", as_of=as_of, sets=sets)
        return planning.make_plan(config, "run", Ledger(config))

    return make


def release(plan, tmp_path):
    storage.write_bytes(f"{tmp_path}/model/saved_model.pb", b"graph")
    store.seal(f"{tmp_path}/model")
    record = Release(
        version=0,
        created=datetime.now(UTC),
        run_id="run",
        archive="run",
        fingerprint=plan.fingerprints["run"],
        trained_on=[TrainedOn(day=s.day, fingerprint=s.fingerprint, rows=9) for s in plan.periods[:-1]],
    )
    ledger = Ledger(plan.config)
    ledger.archive(record).fill(f"{tmp_path}/model", f"{tmp_path}/none", f"{tmp_path}/none", plan.config)
    ledger.push(record)


def keys(plan):
    return [source.key for source in plan.periods]


def roles(plan):
    return [source.role for source in plan.periods]


def test_a_corrected_day_of_the_same_size_gets_a_new_key_and_a_touched_one_does_not(plan, tmp_path):
    before = keys(plan())
    (tmp_path / "logs/day_0").touch()
    (tmp_path / "logs/day_1").write_bytes(b"ROWS of 1")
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
        code.cache_clear()

    request.addfinalizer(code.cache_clear)
    return pretend


@pytest.mark.parametrize(
    ("name", "runs_again", "parses_again"),
    [
        ("transforms/logs.py", True, True),
        ("reader/convert.py", True, True),
        ("pyarrow", True, True),
        ("encoders/dense.py", True, False),
        ("trainer/export.py", True, False),
        ("tf-keras", True, False),
        ("report/page.py", False, False),
        ("judging/gate.py", False, False),
    ],
)
def test_changed_code_is_noticed_where_it_matters(plan, edit, name, runs_again, parses_again):
    before = plan()
    edit(name)
    assert (plan().fingerprints["run"] != before.fingerprints["run"]) == runs_again
    assert (keys(plan()) != keys(before)) == parses_again
    assert plan().fingerprints["recipe"] == before.fingerprints["recipe"]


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
        assert (keys(with_columns("y", "x")) == keys(first)) == by_name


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
    assert (plan(change).fingerprints["recipe"] == plan().fingerprints["recipe"]) == same


def test_planning_writes_and_deploys_nothing(plan, tmp_path):
    candidate(ledger_in(tmp_path / "work"), "a").model_copy(update={"version": 1}).save(
        f"{tmp_path}/work/ledger/000001.json"
    )
    before = sorted(tmp_path.rglob("*"))
    assert plan().baseline is None
    assert sorted(tmp_path.rglob("*")) == before


def test_a_work_folder_among_the_logs_is_no_day(tmp_path):
    for name in ("day_0", "day_1", "work/run.lock", "work/runs/20260101-000000-abcdef/run.log", "models/1/a"):
        storage.write_bytes(f"{tmp_path}/{name}", b"x")
    config = load_config(
        data=str(tmp_path), workdir=f"{tmp_path}/work", sets=[f"release.serving_dir={tmp_path}/models"]
    )
    made = planning.make_plan(config, "run", Ledger(config))
    assert ([period.day for period in made.periods], made.notes) == (["day_0", "day_1"], [])


def test_only_unseen_days_train(plan, tmp_path):
    assert roles(plan(as_of="2")) == ["train", "train", "eval"]
    release(plan(as_of="2"), tmp_path)
    assert plan(as_of="2").unchanged
    assert roles(plan()) == ["seen", "seen", "train", "eval"]
    assert roles(plan("warm_start.enabled=false")) == ["train"] * 3 + ["eval"]
    (tmp_path / "logs/day_0").write_bytes(b"corrected")
    assert roles(plan()) == ["train", "seen", "train", "eval"]
    assert "day_0 has changed" in plan().notes[0]


def test_a_backfill_never_starts_from_a_model_that_saw_its_day(plan, tmp_path):
    release(plan(), tmp_path)
    backfill = plan(as_of="2")
    assert not backfill.warm_start
    assert overlaps(backfill.baseline.trained_on, backfill.periods[-1])


def test_a_day_delivered_twice_counts_as_seen(plan, tmp_path):
    release(plan(as_of="2"), tmp_path)
    (tmp_path / "logs/day_3").write_bytes(b"rows of 1")
    assert overlaps(plan().baseline.trained_on, plan().periods[-1])


@pytest.mark.parametrize("change", ["features.columns.C3.encoding=hash", "model.top_mlp=[3, 1]"])
def test_an_incompatible_model_is_an_error_or_a_cold_start(plan, tmp_path, change):
    release(plan(as_of="2"), tmp_path)
    with pytest.raises(ConfigError, match=r"(?s)(C3|top_mlp).*on_incompatible"):
        plan(change)
    assert not plan(change, "warm_start.on_incompatible=cold").warm_start
    assert plan("features.categorical.min_count=3", "training.learning_rate=0.1").warm_start
