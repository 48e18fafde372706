"""The further metrics, against scikit-learn's."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

from clickrank.config.retraining import GateConfig
from clickrank.judging.gate import Circumstances, blocking
from clickrank.judging.label_gate import judge_labels
from clickrank.judging.metrics.comparison import compare
from clickrank.schema.columns import Column
from clickrank.schema.task import Task

RANDOM = np.random.default_rng(0)
ROWS = 6000
LOGITS = RANDOM.normal(-1, 1.2, ROWS)
LABELS = (RANDOM.random(ROWS) < 1 / (1 + np.exp(-LOGITS))).astype(np.float32)
SCORES = (1 / (1 + np.exp(-LOGITS))).round(2).clip(0.01, 0.99).astype(np.float32)  # With ties.
GROUPS = RANDOM.integers(1, 900, ROWS).astype(np.uint64)
ONES = np.ones(ROWS, np.float32)
NOISE = RANDOM.uniform(0.1, 0.5, ROWS).astype(np.float32)
TASK = Task.of([Column(name="click", kind="label"), Column(name="like", kind="label")])


def evaluate(gate=None, **columns):
    table = pa.table({"label": LABELS, "weight": ONES, "candidate": SCORES, "within": GROUPS} | columns)
    return compare(lambda: [table[:2500], table[2500:]], {}, gate or GateConfig())


def like(candidate, live=None):
    return {"label:like": LABELS, "weight:like": ONES, "candidate:like": candidate} | (
        {} if live is None else {"live": SCORES, "live:like": live}
    )


def failed(evaluation, gate, **facts):
    checks = judge_labels(evaluation, Circumstances(**facts), TASK, gate)
    return {(check.label, check.name) for check in blocking(checks, None)}


def test_pr_auc_and_normalized_entropy():
    found = evaluate().overall.candidate
    assert found.pr_auc.value == pytest.approx(metrics.average_precision_score(LABELS, SCORES), abs=1e-6)
    constant = metrics.log_loss(LABELS, np.full(ROWS, LABELS.mean()))
    assert found.normalized_entropy.value == pytest.approx(
        metrics.log_loss(LABELS, SCORES) / constant, abs=1e-5
    )


@pytest.mark.parametrize("k", [None, 3])
def test_grouped_auc_and_ndcg_of_groups_that_span_tables(k):
    found = evaluate(GateConfig(ndcg_k=k)).overall.candidate
    groups = [(LABELS[g == GROUPS], SCORES[g == GROUPS]) for g in np.unique(GROUPS)]
    mixed = [(y, s) for y, s in groups if 0 < y.sum() < len(y)]
    aucs = np.average([metrics.roc_auc_score(y, s) for y, s in mixed], weights=[len(y) for y, _ in mixed])
    ndcgs = [metrics.ndcg_score([y], [s], k=k) for y, s in groups if y.any() and len(y) > 1]
    assert (found.group_auc.value, found.ndcg.value) == pytest.approx((aucs, np.mean(ndcgs)), abs=1e-6)


def test_a_numeric_label_on_the_rows_that_have_it():
    seconds, known = RANDOM.gamma(2, 10 * SCORES).astype(np.float32), RANDOM.random(ROWS) < 0.7
    own = {"number": seconds, "weight": ONES * known, "impressions": ONES * known, "candidate": 20 * SCORES}
    found = evaluate(**{f"{name}:seconds": x for name, x in own.items()}).labels["seconds"].overall
    pair = seconds[known], 20 * SCORES[known]
    assert found.rows == known.sum()
    assert found.candidate.rmse.value == pytest.approx(metrics.root_mean_squared_error(*pair), rel=1e-5)
    assert found.candidate.r2.value == pytest.approx(metrics.r2_score(*pair), abs=1e-5)


def test_counts_give_the_figures_of_their_impressions():
    shown = RANDOM.integers(1, 30, ROWS)
    clicks = RANDOM.binomial(shown, SCORES)
    counts = shown.astype(np.float32)
    found = evaluate(label=(clicks / shown).astype(np.float32), weight=counts, impressions=counts).overall
    single = np.repeat([1, 0], ROWS), np.tile(SCORES, 2)
    weights = np.concatenate([clicks, shown - clicks])
    assert (found.rows, found.clicks) == (shown.sum(), clicks.sum())
    assert found.candidate.auc.value == pytest.approx(metrics.roc_auc_score(*single, sample_weight=weights))


def test_a_further_label_holds_a_model_unless_it_is_only_reported():
    assert failed(evaluate(**like(SCORES, SCORES)), GateConfig(), live_version=1) == set()
    worse = evaluate(**like(NOISE, SCORES))
    assert ("like", "max_auc_drop") in failed(worse, GateConfig(), live_version=1)
    assert failed(worse, GateConfig(report_only=("like",)), live_version=1) == set()


@pytest.mark.parametrize(
    "limits",
    [{"min_pr_auc": 0.9}, {"min_group_auc": 0.9}, {"min_ndcg": 0.95}, {"max_normalized_entropy": 0.5}],
)
def test_each_figure_can_be_a_limit_of_any_label(limits):
    evaluation = evaluate(**like(SCORES))
    assert failed(evaluation, GateConfig(**limits)) == {("", *limits)}
    assert failed(evaluation, GateConfig(labels={"like": limits})) == {("like", *limits)}
