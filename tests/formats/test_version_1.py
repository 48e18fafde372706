"""What release 1.0 stored must open in every later release. The files are generated; never edit them."""

import json
import shutil
from pathlib import Path

import pytest

from clickrank.config import load_config
from clickrank.logs.periods.parsed_log import ParsedLog
from clickrank.releases.ledger import Ledger
from clickrank.runs import lifecycle
from clickrank.runs.report import write_report
from clickrank.storage import store
from clickrank.storage.documents import NewerFormatError
from clickrank.storage.workdir import Workdir
from clickrank_app.profile.document import Profile


@pytest.fixture
def work(tmp_path):
    return shutil.copytree(Path(__file__).with_name("version_1"), tmp_path / "work")


def config_of(work):
    return load_config(workdir=str(work), remembered=True)


def ledger_of(work):
    return Ledger(config_of(work))


def day_of(work):
    return ParsedLog(str(work / "store/days/day"))


def profile_of(work):
    return Profile.load(str(work / "profile.json"))


def summaries_of(work):
    return lifecycle.summaries(Workdir(str(work)))


def test_config(work):
    config = config_of(work)
    assert [column.name for column in config.data.inputs] == ["price", "site", "ad <id>", "tags"]
    assert config.features.for_tokens(config.data.inputs[2]).hash_buckets == 64
    assert (config.model.top_mlp, config.gate.slices) == ((8, 1), ("region",))


def test_ledger(work):
    releases = ledger_of(work).releases()
    assert [(r.version, r.restores, r.last_training_day) for r in releases] == [
        (1, None, "day_0"),
        (2, None, "day_1"),
        (3, 1, "day_0"),
    ]
    assert [(item.day, item.rows) for item in releases[1].trained_on] == [("day_0", 4000), ("day_1", 4000)]


def test_day_store(work):
    day = day_of(work)
    assert store.is_whole(day.folder)
    assert day.rows == len(day.pieces[0].read()) == len(day.sample) == 50
    assert day.statistics["click"].total == sum(day.pieces[0].read()["click"].to_pylist())


def test_profile(work):
    profile = profile_of(work)
    assert (profile.rows, profile.columns["site"].cardinality) == (4000, 10)


def test_run_summaries_and_their_reports(work):
    first, second = summaries_of(work)
    assert (first.version, second.version, second.warm_start) == (1, 2, True)
    assert second.rows == {"train": 4000, "eval": 4000, "bad": 0}
    write_report(second, ledger_of(work).releases(), str(work / "report.html"))
    assert f"{second.metrics['auc']:.4f}" in (work / "report.html").read_text()


@pytest.mark.parametrize(
    ("pattern", "opener"),
    [
        ("config.yaml", config_of),
        ("ledger/000003.json", lambda work: ledger_of(work).live()),
        ("store/days/day/day.json", lambda work: day_of(work).rows),
        ("profile.json", profile_of),
        ("runs/*/summary.json", summaries_of),
    ],
)
def test_a_newer_format_is_refused(work, pattern, opener):
    next(work.glob(pattern)).write_text(json.dumps({"format_version": 99, "unheard_of": 1}))
    with pytest.raises(NewerFormatError, match=r"version 99 .* Upgrade"):
        opener(work)
