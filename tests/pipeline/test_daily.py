"""Day after day, through the real pipeline. Each test starts from a copy of one first release."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from clickrank.config import load_config
from clickrank.storage import store
from pipeline.local import run
from tests.clickrank.logs.periods.stored_days import cut_into_days
from tests.command import clickrank
from tests.pipeline.small_logs import SITES, Project, rows_of


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("daily"))
    for day in range(3):
        project.deliver(day)
    summary = project.run()
    assert (summary.status, summary.version) == ("released", 1), summary.reasons
    return project, summary, project.live_scores()


@pytest.fixture
def project(first, tmp_path):
    shutil.copytree(first[0].folder, tmp_path / "project")
    return Project(tmp_path / "project")


def failed(summary):
    return {check.name for check in summary.gate + summary.data_checks if not check.passed}


def assert_held(project, summary):
    assert (summary.status, summary.exit_code) == ("held", 3), summary.reasons
    assert project.ledger.serving.versions() == [project.ledger.live().version] == [1]


def test_a_new_day_warm_starts_and_a_rollback_undoes_it(project, first):
    project.deliver(3)
    second = project.run()
    assert (second.status, second.version, second.baseline_version, second.warm_start) == (
        "released",
        2,
        1,
        True,
    )
    assert [(day.role, day.parsed) for day in second.days] == [("seen", False)] * 2 + [
        ("train", False),
        ("eval", True),
    ]
    assert second.training.carried_over == 1
    assert second.evaluation.overall.live.auc.value > 0.7
    assert {piece.value for piece in second.evaluation.slices} == {"north", "south"}
    assert not np.array_equal(project.live_scores(), first[2])

    assert project.ledger.rollback().version == 3
    np.testing.assert_array_equal(project.live_scores(), first[2])
    again = project.run("training.log_interval=3", "features.categorical.top_k=999")
    assert (again.status, again.baseline_version, failed(again)) == ("held", 3, {"not_rolled_back"})
    assert again.evaluation.overall.live == second.evaluation.overall.live
    forced = project.run("gate.override=the fault was elsewhere")
    assert (forced.version, project.ledger.live().reason) == (4, "the fault was elsewhere")


def test_rows_follow_their_tokens_when_frequencies_reverse(project, first):
    def vocabulary():
        features = project.ledger.archive(project.ledger.live()).features
        return pq.read_table(f"{features}/vocabulary-0.parquet")["token"].to_pylist()

    before = vocabulary()
    project.deliver(2, rows_of(2, 8000, site_shares=(11 - SITES) ** 2))
    project.deliver(3)
    summary = project.run("training.max_steps=0", "window.train_days=1")
    assert (summary.status, summary.warm_start, summary.training.steps) == ("released", True, 0), (
        summary.reasons
    )
    assert [day.parsed for day in summary.days] == [True, True]
    assert sorted(vocabulary()) == sorted(before)
    assert vocabulary()[0] in before[-2:]
    np.testing.assert_allclose(project.live_scores(), first[2], atol=1e-6)


def test_shuffled_labels_are_quarantined_and_without_the_checks_the_gate_holds_them(project):
    rows, unchecked = rows_of(3, 10_000), "checks.max_auc_fall=null"
    project.deliver(3, rows.assign(click=np.random.default_rng(0).permutation(rows.click)))
    summary = project.run()
    assert_held(project, summary)
    assert (failed(summary), list(summary.quarantined)) == ({"max_auc_fall"}, ["day_3"])
    summary = project.run(unchecked)
    assert_held(project, summary)
    assert "min_auc" in failed(summary)
    project.deliver(4)
    summary = project.run(unchecked)
    assert_held(project, summary)
    assert "max_log_loss_rise" in failed(summary)


def test_a_column_gone_empty_stops_the_run_before_training(project):
    project.deliver(3, rows_of(3).assign(site=""))
    done = clickrank("run", project.folder / "config.yaml", "--json", expect=3)
    result = json.loads(done.stdout)
    assert (result["status"], list(result["steps"])) == ("held", ["ExampleGen", "DataChecks"])
    assert "held: day_3, column site: it is empty" in done.stderr
    assert "column site" in Path(result["report"]).read_text()
    assert project.ledger.serving.versions() == [project.ledger.live().version] == [1]


def test_a_nan_model_is_held(project):
    project.deliver(3)
    summary = project.run("training.learning_rate=1e30", "gate.override=anything")
    assert_held(project, summary)
    assert "nan" in summary.reasons[0].lower()


def test_a_miscalibrated_model_is_held(project):
    rows = rows_of(2, 8000)
    project.deliver(2, rows.assign(weight=1 + 4 * rows.click))
    project.deliver(3)
    summary = project.run()
    assert_held(project, summary)
    assert "calibration" in failed(summary)


def test_a_live_model_that_cannot_be_loaded_holds_the_candidate(project):
    ledger = project.ledger
    for folder in (ledger.serving.path(1), ledger.archive(ledger.live()).model):
        with open(f"{folder}/saved_model.pb", "wb") as graph:
            graph.write(b"garbage")
        store.seal(folder)
    project.deliver(3)
    summary = project.run()
    assert_held(project, summary)
    assert failed(summary) == {"baseline"}


def test_a_new_learning_rate_reuses_the_data_steps(project):
    assert project.run().status == "unchanged"
    summary = project.run("training.learning_rate=0.003")
    assert summary.reused == ["ExampleGen", "Transform"]
    assert not summary.warm_start


def test_two_worker_processes_give_the_same_results(first, project):
    shutil.rmtree(project.folder / "work")
    summary = project.run("beam.processes=true", "beam.workers=2")
    assert (summary.days, summary.tables) == (first[1].days, first[1].tables)
    assert summary.evaluation == first[1].evaluation


def test_the_kaggle_sample_replayed_day_by_day(real_data, tmp_path):
    lines = gzip.decompress((real_data / "criteo_kaggle_137k.tsv.gz").read_bytes()).splitlines(keepends=True)
    logs = cut_into_days(lines, tmp_path / "logs")
    summaries = [
        run(load_config(data=str(logs), workdir=str(tmp_path / "work"), as_of=str(day)))
        for day in range(1, 7)
    ]
    assert [(summary.status, summary.reasons) for summary in summaries] == [("released", [])] * 6
    assert summaries[-1].metrics["auc"] >= 0.755
    assert [day.name for summary in summaries for day in summary.days if day.parsed] == [
        f"day_{n}" for n in range(7)
    ]


def test_a_file_that_ran_as_one_log_can_then_be_a_day(project):
    project.deliver(3)
    alone = project.run(f"data.path={project.folder}/logs/day_3.csv", "gate.min_rows=9999")
    summary = project.run()
    assert (alone.status, summary.status, summary.days[-1].parsed) == ("held", "released", False)
