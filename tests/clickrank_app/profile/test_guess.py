import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clickrank.config.data import DataConfig
from clickrank.errors import DataError, InputError
from clickrank_app.profile.columns import Hints
from clickrank_app.profile.survey import survey_log

ROWS = 3000
rng = np.random.default_rng(0)
CLICKS = rng.integers(0, 2, ROWS)
WORDS = ["Red", "Night", "of", "the", "Long", "River", "Star", "War", "Last", "City", "Blue", "Man"]
TITLES = [f"{' '.join(rng.choice(WORDS, 3))}{', The' * (n % 3 == 0)} ({1950 + n % 60})" for n in range(400)]


def popular(values):
    weights = 1 / np.arange(1, len(values) + 1)
    return rng.choice(values, ROWS, p=weights / weights.sum())


def lists(items, separator):
    return [separator.join(rng.choice(items, rng.integers(1, 4))) for _ in range(ROWS)]


def guessed(tmp_path, columns, hints=None, header=True, **data):
    pd.DataFrame(columns).to_csv(tmp_path / "log.csv", index=False, header=header)
    survey = survey_log(str(tmp_path / "log.csv"), DataConfig(**data), hints)
    return {guess.column.name: guess for guess in survey.guesses}


KINDS = [
    ("x", rng.normal(size=ROWS), {"kind": "dense"}),
    ("x", rng.poisson(30, ROWS), {"kind": "dense"}),
    ("x", rng.poisson(0.7, ROWS), {"kind": "dense"}),
    ("x", rng.lognormal(7, 2, ROWS).astype(int), {"kind": "dense"}),
    ("x", rng.lognormal(3, 1, ROWS).astype(int) * (rng.random(ROWS) < 0.3), {"kind": "dense"}),
    ("x", rng.poisson(20, ROWS) * 50, {"kind": "dense"}),
    ("x", np.where(CLICKS, "NULL", rng.poisson(30, ROWS).astype(str)), {"kind": "dense"}),
    ("price", popular([999, 1499, 250, 4999]), {"kind": "dense"}),
    ("time_on_site", rng.poisson(300, ROWS), {"kind": "dense"}),
    ("clicks_last_hour", rng.poisson(3, ROWS), {"kind": "dense"}),
    ("x", popular([320, 300, 728, 216]), {"kind": "categorical"}),
    ("x", popular(rng.permutation(200)), {"kind": "categorical"}),
    ("x", rng.choice(rng.choice(10**6, 900), ROWS), {"kind": "categorical"}),
    ("x", [f"{n:05d}" for n in rng.poisson(300, ROWS)], {"kind": "categorical"}),
    ("x", popular(["00161819", "12e00003", "12345678"]), {"kind": "categorical"}),
    ("x", popular([str(2**64 + n) for n in range(50)]), {"kind": "categorical"}),
    ("userId", rng.integers(0, 500, ROWS), {"kind": "categorical"}),
    ("ad_id", np.where(CLICKS, np.nan, popular(range(50))), {"kind": "categorical", "whole_numbers": True}),
    ("x", CLICKS == 1, {"kind": "categorical"}),
    ("title", popular(TITLES), {"kind": "categorical"}),
    ("page", popular([f"https://a.example/p?x={n},{n + 1};y=2" for n in range(50)]), {"kind": "categorical"}),
    ("x", lists(WORDS, "|"), {"kind": "multi_hot", "separator": "|"}),
    (
        "x",
        lists(["film noir", "science fiction", "war", "rock and roll", "art"], ", "),
        {"kind": "multi_hot"},
    ),
    ("x", lists([str(n) for n in range(1000, 1100)], " "), {"kind": "multi_hot", "separator": " "}),
    ("x", lists([str(n) for n in range(90)], ","), {"kind": "multi_hot"}),
    (
        "x",
        [f"{a:.3f};{b:.3f}" for a, b in rng.random((ROWS, 2))],
        {"kind": "dense", "width": 2, "separator": ";"},
    ),
    ("Unnamed: 0", np.arange(ROWS), {"kind": "key"}),
    ("x", np.arange(ROWS) * 3, {"kind": "key"}),
    ("x", [rng.bytes(8).hex() for _ in range(ROWS)], {"kind": "key"}),
    ("ts", 1_700_000_000 + rng.integers(0, 100, ROWS), {"kind": "time"}),
    ("x", [f"2026-01-05T10:{n % 60:02d}:07Z" for n in range(ROWS)], {"kind": "time"}),
    ("sample_weight", rng.random(ROWS), {"kind": "weight"}),
    ("label", CLICKS, {"kind": "ignore"}),
]


@pytest.mark.parametrize(
    ("name", "values", "expected"), KINDS, ids=[f"{n}-{it[0]}" for n, it in enumerate(KINDS)]
)
def test_a_kind_is_told_from_the_name_and_the_values(tmp_path, name, values, expected):
    found = guessed(tmp_path, {"click": CLICKS, name: values, "other": "a"}, Hints(label="click"))[name]
    assert found.column.model_dump(exclude_defaults=True, exclude={"name"}) == expected
    assert not found.moves_with_time


@pytest.mark.parametrize(
    ("name", "values"),
    [("hour", [14102100, 14102101]), ("x", ["2026-01-05", "2026-01-06"]), ("day_of_week", ["Mon", "Tue"])],
)
def test_calendar_columns_are_tokens_that_move_with_time(tmp_path, name, values):
    found = guessed(tmp_path, {"click": CLICKS, name: popular(values)})[name]
    assert (found.column.kind, found.moves_with_time) == ("categorical", True)


def test_numbers_with_marks_are_not_taken_for_lists(tmp_path):
    columns = {"click": CLICKS, "x": [f"{value:.1f}".replace(".", ",") for value in rng.random(ROWS) * 50]}
    with pytest.raises(DataError, match=r"data\.decimal.*--kind 'x=multi_hot'"):
        guessed(tmp_path, columns)
    assert guessed(tmp_path, columns, decimal=",")["x"].column.kind == "dense"
    assert guessed(tmp_path, columns, Hints(kinds={"X": "multi_hot"}))["x"].column.kind == "multi_hot"


@pytest.mark.parametrize(
    ("labels", "threshold"),
    [
        (CLICKS, None),
        (np.where(CLICKS, "true", "false"), None),
        (CLICKS * 2 - 1, 1),
        (rng.poisson(0.3, ROWS), 1),
        (rng.choice([1, 2, 3, 4, 5], ROWS, p=[0.05, 0.1, 0.25, 0.35, 0.25]), 4),
    ],
)
def test_a_label_gets_a_threshold_only_where_it_needs_one(tmp_path, labels, threshold):
    found = guessed(tmp_path, {"site": "a", "outcome": labels}, Hints(label="OUTCOME"))["outcome"]
    assert (found.column.kind, found.column.threshold, bool(found.why)) == (
        "label",
        threshold,
        bool(threshold),
    )


def test_a_label_is_not_guessed_where_it_is_in_doubt(tmp_path):
    found = guessed(tmp_path, {"rating": rng.integers(1, 6, ROWS), "bought": CLICKS, "site": "a"})
    assert "label" not in [guess.column.kind for guess in found.values()]


def test_a_wrong_label_is_refused(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'click'"):
        guessed(tmp_path, {"click": CLICKS, "site": "a"}, Hints(label="clik"))
    with pytest.raises(DataError, match="column 'site' holds 'a'"):
        guessed(tmp_path, {"click": CLICKS, "site": "a"}, Hints(label="site"))


@pytest.mark.parametrize("order", ["yxs", "xsy", "xs"])
def test_a_file_without_a_header_is_read_by_place(tmp_path, order):
    values = {"y": CLICKS, "x": rng.normal(size=ROWS), "s": popular(WORDS)}
    found = guessed(tmp_path, {key: values[key] for key in order}, header=False)
    kinds = {"y": "label", "x": "dense", "s": "categorical"}
    expected = {f"column_{at}": kinds[key] for at, key in enumerate(order, 1)}
    assert {name: guess.column.kind for name, guess in found.items()} == expected


def test_parquet_types_are_evidence(tmp_path):
    start = datetime.datetime(2026, 1, 5, 10)
    columns = {
        "click": (pa.array(CLICKS == 1), "label"),
        "digits": (pa.array(rng.poisson(30, ROWS).astype(str)).dictionary_encode(), "categorical"),
        "number": (pa.array(rng.poisson(30, ROWS)), "dense"),
        "vector": (pa.array(rng.random((ROWS, 4)).tolist()), "dense"),
        "tags": (pa.array([[1, 2], [], None] * (ROWS // 3)), "multi_hot"),
        "seen": (pa.array([start + datetime.timedelta(seconds=n // 9) for n in range(ROWS)]), "time"),
        "nested": (pa.array([{"a": 1}] * ROWS), "ignore"),
        "nothing": (pa.nulls(ROWS), "categorical"),
    }
    pq.write_table(pa.table({name: it[0] for name, it in columns.items()}), tmp_path / "log.parquet", 1000)
    found = survey_log(str(tmp_path / "log.parquet"), DataConfig()).profile.columns
    assert {name: it.kind for name, it in found.items()} == {name: it[1] for name, it in columns.items()}
    assert found["vector"].width == 4
