import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from clickrank.judging.metrics import ScoreHistogram
from clickrank.judging.metrics.importance import permutation_importance
from clickrank.schema.columns import Column
from clickrank.schema.task import Task
from tests.clickrank.judging.scored_rows import evaluate, sigmoid, world


def test_by_hand():
    found = ScoreHistogram.of(np.array([0, 0, 1, 1]), np.array([0.1, 0.4, 0.4, 0.8], np.float32))
    assert found.auc() == 3.5 / 4
    assert found.calibration() == pytest.approx(1.7 / 2)
    assert found.log_loss() == pytest.approx(-np.log([0.9, 0.6, 0.4, 0.8]).mean())


@pytest.mark.parametrize(("bias", "spread"), [(-1.2, 1), (-7.6, 1), (-7.6, 0.01), (5, 1)])
def test_agrees_with_scikit_learn_at_any_click_rate(bias, spread):
    random, logits, labels = world(200_000, bias=bias)
    scores, weights = sigmoid(bias + (logits - bias) * spread), random.random(len(labels))
    pieces = np.array_split(np.arange(len(labels)), 7)
    found = sum((ScoreHistogram.of(labels[at], scores[at], weights[at]) for at in pieces), ScoreHistogram())
    assert found.auc() == pytest.approx(roc_auc_score(labels, scores, sample_weight=weights), abs=1e-5)
    assert found.log_loss() == pytest.approx(log_loss(labels, scores.astype(float), sample_weight=weights))


@pytest.mark.parametrize("score", [np.nan, np.inf, -0.1, 1.5])
def test_one_score_that_is_no_probability_voids_the_figures(score):
    found = ScoreHistogram.of(np.array([0, 1, 1]), np.array([0.1, 0.9, score], np.float32))
    assert (found.not_finite, found.auc(), found.log_loss(), found.calibration()) == (1, None, None, None)


@pytest.mark.parametrize("labels", [[], [0, 0], [1, 1]])
def test_auc_needs_both_classes(labels):
    assert ScoreHistogram.of(np.array(labels), np.full(len(labels), 0.5, np.float32)).auc() is None


def test_intervals_are_as_wide_as_the_figures_vary():
    figures = []
    for seed in range(150):
        random, logits, labels = world(2000, seed)
        found = evaluate(
            labels, sigmoid(logits), sigmoid(logits + random.normal(0, 0.3, 2000)), pieces=1
        ).overall
        figures.append(
            [found.auc_change, found.log_loss_change, found.candidate.auc, found.candidate.calibration]
        )
    for column in zip(*figures, strict=True):
        stated = np.mean([(estimate.high - estimate.low) / 2 / 1.96 for estimate in column])
        assert stated == pytest.approx(np.std([estimate.value for estimate in column]), rel=0.15)


def test_slices_hold_their_own_rows():
    random, logits, labels = world(3000)
    sites = random.choice(np.array(["a", "b", None]), 3000)
    slices = {piece.value: piece for piece in evaluate(labels, sigmoid(logits), sites=sites).slices}
    assert slices.keys() == {"a", "b", "(missing)"}
    rows = sites == "b"
    assert slices["b"].candidate.auc.value == pytest.approx(
        roc_auc_score(labels[rows], logits[rows]), abs=1e-5
    )


def test_curves_of_a_true_model():
    _, logits, labels = world(50_000)
    found = ScoreHistogram.of(labels, sigmoid(logits))
    false_rate, true_rate = np.array(found.curves().roc).T
    assert np.trapezoid(true_rate, false_rate) == pytest.approx(found.auc(), abs=1e-3)
    assert all(abs(predicted - observed) < 0.03 for predicted, observed in found.curves().calibration)
    assert found.curves().precision_recall[-1] == pytest.approx((1, labels.mean()))


def test_only_a_column_that_the_model_uses_matters():
    random, logits, labels = world(2000)
    sample = pa.table({"y": labels, "used": logits, "unused": random.random(2000)})
    found, aucs = permutation_importance(
        sample,
        Task.of([Column(name="y", kind="label")]),
        ["used", "unused"],
        lambda rows, *_: sigmoid(rows["used"].to_numpy()),
    )
    assert found["used"] > 0.1
    assert found["unused"] == 0
    assert aucs["used"] < 0.55 < 0.7 < aucs["unused"] == aucs[""]


def test_importance_finds_the_columns_that_matter_among_a_thousand_in_a_bounded_number_of_trials():
    random, trials = np.random.default_rng(0), []
    values = {f"c{at}": random.normal(size=2000) for at in range(1000)}

    def score(rows, *_):
        trials.append(len(rows))
        return sigmoid(2 * rows["c17"].to_numpy() + rows["c640"].to_numpy())

    labels = (random.random(2000) < score(pa.table(values))).astype(np.int8)
    task = Task.of([Column(name="y", kind="label")])
    found, aucs = permutation_importance(pa.table({"y": labels, **values}), task, list(values), score)
    assert {name for name, rise in found.items() if rise} == {"c17", "c640"}
    assert aucs["c17"] < aucs["c640"] < aucs[""] and len(found) == 1000 and len(trials) < 100
