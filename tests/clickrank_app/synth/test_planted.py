import numpy as np
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from clickrank_app.profile.document import Profile
from clickrank_app.synth.generator import Generator
from clickrank_app.synth.planted import BestAuc

SMALL = {"kind": "categorical", "cardinality": 8}


def rows_of(profile, rows, seed=0, day=0):
    generator = Generator(profile, seed)
    return pa.Table.from_batches(list(generator.day(day, rows))).to_pandas(), generator.best.value


def two_columns(**planted):
    return Profile(columns={"y": {"kind": "label"}, "a": SMALL, "b": SMALL}, planted=planted)


def table_auc(train, test):
    """Of the click rate of each pair of tokens, which is the best model of two small columns."""
    rates = train.groupby(["a", "b"]).y.mean().rename("rate")
    return roc_auc_score(test.y, test.join(rates, on=["a", "b"]).rate)


@pytest.mark.parametrize("auc", [0.6, 0.8, 0.9])
def test_the_reported_auc_is_the_one_asked_for_and_a_model_can_reach_it(auc):
    train, _ = rows_of(two_columns(auc=auc), 60_000, seed=1)
    test, best = rows_of(two_columns(auc=auc), 30_000, seed=2)
    assert best == pytest.approx(auc, abs=0.012)
    assert table_auc(train, test) == pytest.approx(best, abs=0.006)
    assert test.y.mean() == pytest.approx(0.25, abs=0.01)


def test_a_model_without_crosses_falls_short_only_where_crosses_are_planted():
    def shortfall(crosses):
        rows, best = rows_of(two_columns(crosses=crosses), 20_000)
        features = np.hstack([rows[name].str.get_dummies() for name in "ab"])
        return best - roc_auc_score(
            rows.y, LogisticRegression().fit(features, rows.y).decision_function(features)
        )

    assert abs(shortfall(0)) < 0.003
    assert shortfall(0.5) > 0.03


def test_a_model_ages_as_the_days_drift():
    profile = two_columns(drift=0.1)
    first, _ = rows_of(profile, 20_000)
    next_day, later = (table_auc(first, rows_of(profile, 10_000, day=day)[0]) for day in (1, 24))
    assert next_day > 0.77 > 0.7 > later


def test_rare_tokens_are_replaced_day_by_day_and_frequent_ones_stay():
    tokens = {"kind": "categorical", "cardinality": 1000, "skew": 1}
    profile = Profile(columns={"y": {"kind": "label"}, "a": tokens})
    first, second, late = (rows_of(profile, 5000, day=day)[0].a for day in (0, 1, 100))
    assert len(set(second) - set(first)) == pytest.approx(20, abs=2)
    assert first.mode()[0] == late.mode()[0]
    assert len(set(first) & set(late)) < 10


def test_a_rare_click_rate_is_met():
    profile = Profile(columns={"y": {"kind": "label"}, "a": SMALL, "x": {"kind": "dense"}}, click_rate=0.005)
    assert rows_of(profile, 200_000)[0].y.mean() == pytest.approx(0.005, rel=0.1)


def test_the_click_rate_is_met_when_wide_rows_leave_few_to_tune_on(monkeypatch):
    monkeypatch.setattr("clickrank_app.synth.generator.BATCH_ROWS", 700)
    assert rows_of(two_columns(), 20_000)[0].y.mean() == pytest.approx(0.25, abs=0.02)


def test_best_auc_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    scores = rng.standard_normal(5000)
    clicks = scores + rng.logistic(size=5000) > 1
    best = BestAuc()
    best.add(scores[:100], clicks[:100])
    best.add(scores[100:], clicks[100:])
    assert best.value == pytest.approx(roc_auc_score(clicks, scores), abs=1e-4)
