"""Plans for a log and a model that gain and lose columns."""

import json

import pytest

from clickrank import storage
from clickrank.config import load_config
from clickrank.errors import DataError
from clickrank.runs.gating import leaning_on
from tests.clickrank_steps.plans import plan_of, release, roles


@pytest.fixture
def plan(tmp_path):
    def make(days, inputs="abc", sets=()):
        """`days` gives the input columns of each day's files, as in `ab ab+abc abc`."""
        for day, files in enumerate(days.split()):
            for part, names in enumerate(files.split("+")):
                rows = [["y", *names], *([label, *[f"t{day}{part}"] * len(names)] for label in "01" * 60)]
                text = "".join(",".join(row) + "\n" for row in rows)
                storage.write_bytes(f"{tmp_path}/logs/day_{day}/part-{part}.csv", text.encode())
        columns = [{"name": "y", "kind": "label"}, *({"name": n, "kind": "categorical"} for n in inputs)]
        sets = [f"data.columns={json.dumps(columns)}", *sets]
        config = load_config(data=f"{tmp_path}/logs", workdir=f"{tmp_path}/work", sets=sets)
        return plan_of(config)

    return make


@pytest.mark.parametrize(
    ("days", "lacks"),
    [
        ("a ab abc", ["bc", "c", ""]),
        ("ab ab+abc", ["c", "c"]),
        ("ab+abc abc", ["c", ""]),
        ("abc abc ab", ["", "", ""]),
        ("abc ab abc", ["", "", ""]),
        ("ab abc ab", ["c", "", ""]),
        ("abc ab+abc", ["", ""]),
        ("z ab abc", ["", "c", ""]),
    ],
)
def test_a_period_may_lack_only_a_column_that_came_later(plan, days, lacks):
    made = plan(days, sets=["window.learn_newest=true"])
    assert ["".join(period.lacks) for period in made.periods] == lacks
    assert [bool(period.log.manifest.error) for period in made.periods] == [
        not lacking and any(names != "abc" for names in files.split("+"))
        for lacking, files in zip(lacks, days.split(), strict=True)
    ]


def test_a_period_keeps_its_key_as_it_ages_and_a_note_names_those_that_lack_a_column(plan):
    today, tomorrow = plan("ab ab abc"), plan("ab ab abc abc")
    assert [period.log.key for period in today.periods] == [period.log.key for period in tomorrow.periods[:3]]
    assert today.notes == [
        "The column c is not in the files of day_0 to day_1, so it counts as missing there."
    ]


def test_a_backfill_does_not_reuse_rows_that_were_parsed_with_a_column_lacking(plan):
    assert plan("ab ab abc").periods[1].log.rows == 120
    with pytest.raises(DataError, match="no column is named 'c'"):
        plan("ab ab abc", sets=["window.as_of=1"])


@pytest.mark.parametrize(
    ("auc", "inputs", "limit", "warm"),
    [(0.7, "a", 0.95, True), (0.99, "abc", 0.95, True), (0.99, "a", "null", True), (0.99, "a", 0.95, False)],
)
def test_a_model_that_may_have_learnt_a_dropped_leak_is_not_continued(plan, auc, inputs, limit, warm):
    release(plan("abc abc", "ab"), auc)
    made = plan("abc abc abc", inputs, [f"gate.max_column_auc={limit}"])
    assert bool(made.parent) == warm
    assert made.notes == ([] if warm else ["Cold start: version 1 has AUC 0.9900, and may depend on b."])


@pytest.mark.parametrize(
    ("auc", "inputs", "warm"), [(0.9, "a", False), (0.9, "b", True), (0.9, "abc", True), (0.75, "a", True)]
)
def test_a_weaker_leak_is_known_by_what_the_model_loses_without_it(plan, auc, inputs, warm):
    release(plan("abc abc", "ab"), auc, leans_on=leaning_on({"": auc, "a": auc - 0.05, "b": 0.6}))
    made = plan("abc abc abc", inputs)
    assert bool(made.parent) == warm
    assert made.notes == ([] if warm else ["Cold start: version 1 depends on the column b, which is gone."])


@pytest.mark.parametrize(("learn_newest", "newest"), [("true", ["train", "eval"]), ("false", ["eval"])])
def test_a_cold_challenger_catches_up_over_the_window(plan, tmp_path, learn_newest, newest):
    release(plan("ab ab ab", "ab"))
    sets = ["model.top_mlp=[3, 1]", "warm_start.on_incompatible=cold", f"window.learn_newest={learn_newest}"]
    made = plan("ab ab ab abc", sets=sets)
    assert (made.parent, made.baseline.version) == (None, 1)
    assert roles(made)[-len(newest) :] == newest
    assert roles(made).count("train") == 2 + len(newest)
