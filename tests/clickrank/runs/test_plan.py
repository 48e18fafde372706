from datetime import UTC, datetime

import pytest

from clickrank import storage
from clickrank.config import load_config
from clickrank.errors import ConfigError
from clickrank.logs.periods import fingerprint
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release, TrainedOn
from clickrank.runs import plan as planning
from clickrank.runs.training_job import TrainingJob
from clickrank.storage import store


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
        trained_on=[TrainedOn(day=s.day, fingerprint=s.fingerprint, rows=9) for s in plan.sources[:-1]],
    )
    ledger = Ledger(plan.config)
    job = TrainingJob(
        config=plan.config, features_dir=f"{tmp_path}/none", shards=[], output_dir=f"{tmp_path}/none"
    )
    ledger.archive(record).fill(f"{tmp_path}/model", job)
    ledger.push(record)


def keys(plan):
    return [source.key for source in plan.sources]


def roles(plan):
    return [plan.role_of(source) for source in plan.sources]


def test_a_corrected_day_of_the_same_size_gets_a_new_key_and_a_touched_one_does_not(plan, tmp_path):
    before = keys(plan())
    (tmp_path / "logs/day_0").touch()
    (tmp_path / "logs/day_1").write_bytes(b"ROWS of 1")
    assert [old == new for old, new in zip(before, keys(plan()), strict=True)] == [True, False, True, True]


def test_only_settings_of_parsing_change_a_days_key(plan):
    assert keys(plan("training.seed=5", "data.max_bad_fraction=0.5")) == keys(plan())
    assert keys(plan("data.columns.1.kind=categorical"))[0] != keys(plan())[0]


@pytest.mark.parametrize(("package", "parses_again"), [("transforms", True), ("trainer", False)])
def test_changed_code_is_noticed(plan, monkeypatch, package, parses_again):
    before, real = plan(), fingerprint._package
    monkeypatch.setattr(fingerprint, "_package", lambda name: "edited" if name == package else real(name))
    assert plan().fingerprints["run"] != before.fingerprints["run"]
    assert (keys(plan()) != keys(before)) == parses_again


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
    assert planning.overlaps(backfill.baseline.trained_on, backfill.sources[-1])


def test_a_day_delivered_twice_counts_as_seen(plan, tmp_path):
    release(plan(as_of="2"), tmp_path)
    (tmp_path / "logs/day_3").write_bytes(b"rows of 1")
    assert planning.overlaps(plan().baseline.trained_on, plan().sources[-1])


@pytest.mark.parametrize("change", ["features.columns.C3.encoding=hash", "model.top_mlp=[3, 1]"])
def test_an_incompatible_model_is_an_error_or_a_cold_start(plan, tmp_path, change):
    release(plan(as_of="2"), tmp_path)
    with pytest.raises(ConfigError, match=r"(?s)(C3|top_mlp).*on_incompatible"):
        plan(change)
    assert not plan(change, "warm_start.on_incompatible=cold").warm_start
    assert plan("features.categorical.min_count=3", "training.learning_rate=0.1").warm_start
