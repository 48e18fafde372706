"""Files of the work folder that were deleted or cut short, and work folders in odd places."""

import shutil
import signal

import pytest

from tests.faults.launcher import Moment
from tests.faults.setting import cut_short


@pytest.mark.quick
@pytest.mark.parametrize("lost", ["serving", "serving/clickrank/2", "serving/clickrank/2/variables"])
def test_deleted_serving_folder(done, lost):
    shutil.rmtree(done.work / lost)
    assert done.finish(2)["status"] == "unchanged"


@pytest.mark.quick
@pytest.mark.parametrize(
    "pattern",
    [
        "ledger/000002.json",
        "ledger/000002.outcome.json",
        "serving/clickrank/2/saved_model.pb",
        "store/files/*",
        "config.yaml",
    ],
)
def test_truncated_record(done, pattern):
    _cut_all(done, pattern)
    assert done.finish(2)["status"] == "unchanged"
    assert done.command("rollback", "--workdir", done.work).wait().code == 0
    assert done.check() == 3


@pytest.mark.parametrize(
    ("patterns", "reused"),
    [
        (["store/days/*/part-*.parquet", "store/transforms/*/rows/*.parquet"], ["Trainer"]),
        (["store/models/*/training/state/model.data*"], ["ExampleGen", "Transform"]),
        (["store/models/*/model/saved_model.pb", "metadata.sqlite"], ["ExampleGen", "Transform", "Trainer"]),
    ],
    ids=["parquet", "weights", "export and metadata"],
)
def test_truncated_artifact(due, history, patterns, reused):
    site = due()
    for pattern in patterns:
        _cut_all(site, pattern)
    result = site.finish(2)
    assert (result["reused"], result["metrics"]) == (reused, pytest.approx(history.result["metrics"]))


@pytest.mark.parametrize("lost", [["store", "pipeline"], ["metadata.sqlite", "store/days"]], ids=" ".join)
def test_deleted_artifacts(due, history, lost):
    site = due()
    for at, name in enumerate(lost):
        (site.work / name).rename(site.folder / f"lost-{at}")
    assert site.finish(2)["metrics"] == pytest.approx(history.result["metrics"])


def test_artifact_deleted_between_blessing_and_push(due):
    site = due()
    run = site.freeze(Moment("blessed"))
    for folder in site.work.glob("store/transforms/*/features"):
        shutil.rmtree(folder)
    ended = run.resume().wait()
    assert (ended.code, site.check()) == (1, 1)
    assert "was damaged during the run" in ended.stderr
    site.finish(2)


def test_empty_blessing_pushes_nothing(due):
    site = due()
    run = site.freeze(Moment("blessed"))
    for blessing in site.work.glob("pipeline/Evaluator/blessing/*/BLESSED"):
        blessing.unlink()
    assert (run.resume().wait().code, site.check()) == (3, 1)
    site.finish(2)


def test_truncated_checkpoint(due):
    site = due("Trainer")
    site.freeze(Moment("Trainer", path="/checkpoints/24")).send(signal.SIGKILL).wait()
    [unfinished] = [
        folder for folder in site.work.glob("store/models/*/training") if not (folder / "state").exists()
    ]
    _cut_all(site, f"{unfinished.relative_to(site.work)}/checkpoints/16/model.data*")
    site.finish(2)
    assert site.summaries()[-1]["training"]["resumed_from_step"] == 8


@pytest.mark.parametrize("name", ["déjà vu/工作 'a' \"b\" $HOME 100% #1", "run [1] *? {x} a\\b"])
def test_moved_to_an_odd_path(due, history, name):
    site = due()
    shutil.rmtree(site.work / "store")
    (site.folder / name).mkdir(parents=True)
    site.work = site.work.rename(site.folder / name / "work")
    result = site.finish(2)
    assert result["warm_start"]
    assert result["metrics"] == pytest.approx(history.result["metrics"])
    assert site.command("rollback", "--workdir", site.work).wait().code == 0
    assert site.check() == 3
    scored = site.command("score", site.logs / "day_2", "--workdir", site.work, "--out", "scores.csv").wait()
    assert scored.code == 0, scored.stderr


@pytest.mark.quick
def test_wrong_run_leaves_the_remembered_config(done):
    """`--data` alone starts from Criteo's layout, which these logs do not have."""
    remembered = (done.work / "config.yaml").read_bytes()
    ended = done.command("run", "--data", done.logs, "--workdir", done.work, "--json").wait()
    assert (ended.code, ended.result["status"], done.check()) == (2, "failed", 2)
    assert (done.work / "config.yaml").read_bytes() == remembered


def test_held_run_leaves_the_remembered_config(due):
    site = due()
    remembered = (site.work / "config.yaml").read_bytes()
    assert site.start("--set", "checks.max_drift=1e-9", "--set", "name=other").wait().code == 3
    assert (site.work / "config.yaml").read_bytes() == remembered
    site.finish(2, "--set", "release.keep=9")
    assert "keep: 9" in (site.work / "config.yaml").read_text()


def _cut_all(site, pattern):
    paths = list(site.work.glob(pattern))
    assert paths
    for path in paths:
        cut_short(path)
