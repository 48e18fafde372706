"""What release 1.1 stored must open in every later release. The files are generated; never edit them."""

import shutil
from pathlib import Path

import pytest

from clickrank.releases.verdicts import Verdicts
from clickrank.runs.report import write_report
from clickrank.storage.workdir import Workdir
from tests.formats.test_version_1 import config_of, ledger_of, summaries_of


@pytest.fixture
def work(tmp_path):
    return shutil.copytree(Path(__file__).with_name("version_2"), tmp_path / "work")


def test_config(work):
    config = config_of(work)
    assert [(label.name, label.given) for label in config.data.labels] == [("click", None), ("buy", "click")]
    assert config.window.learn_newest and config.counter_layout.counters == (("site",), ("site", "buy"))


def test_releases_and_verdicts(work):
    releases = ledger_of(work).releases()
    assert [(release.version, release.last_training_day) for release in releases] == [
        (1, "day_1"),
        (2, "day_2"),
    ]
    assert all(item.held_out for item in releases[0].trained_on)
    verdicts = Verdicts(Workdir(str(work))).recent(10)
    assert [name for name, verdict in verdicts.items() if not verdict.trusted] == ["day_3"]
    assert verdicts["day_2"].served.version == 1


def test_run_summaries_and_their_reports(work):
    summaries = summaries_of(work)
    assert [summary.status for summary in summaries] == ["released", "released", "held"]
    write_report(summaries[1], ledger_of(work).releases(), str(work / "report.html"))
    assert (
        f"{summaries[1].evaluation.labels['buy'].overall.candidate.auc.value:.4f}"
        in (work / "report.html").read_text()
    )
