import numpy as np
import pytest
import tensorflow as tf
from sklearn.metrics import log_loss, roc_auc_score

from trainer.heads.click_metrics import ClickMetrics, GroupAuc


def clicks(rows, shift):
    random = np.random.default_rng(0)
    scores = (1 / (1 + np.exp(-random.normal(shift, 1.2, rows)))).astype(np.float32)
    labels = (random.random(rows) < scores).astype(np.float32)
    return labels, scores, random.uniform(0.5, 2, rows).astype(np.float32)


def measured(metric, labels, scores, weights, **columns):
    sums = metric.measure({"label": labels, **columns}, tf.constant(scores), weights)
    return sums.numpy().astype(np.float64)


@pytest.mark.parametrize("shift", [-1, -7.6], ids=["30% clicks", "0.1% clicks"])
def test_values_match_scikit_learn(shift):
    labels, scores, weights = clicks(200_000, shift)
    metric = ClickMetrics()
    assert metric.values(measured(metric, labels, scores, weights)) == pytest.approx(
        {
            "auc": roc_auc_score(labels, scores, sample_weight=weights),
            "log_loss": log_loss(labels, scores, sample_weight=weights),
            "calibration": (scores @ weights) / (labels @ weights),
        },
        rel=2e-4,
    )


def test_a_total_counts_as_its_impressions():
    metric, scores = ClickMetrics(), np.float32([0.2])
    found = metric.values(measured(metric, np.float32([0.25]), scores, np.float32([4])))
    assert found["log_loss"] == pytest.approx(log_loss([1, 0, 0, 0], [0.2] * 4))


def test_certain_scores_and_one_class_are_handled():
    metric, ones = ClickMetrics(), np.ones(2, np.float32)
    assert metric.values(measured(metric, np.float32([0, 1]), np.float32([0, 1]), ones))["auc"] == 1
    assert set(metric.values(measured(metric, 0 * ones, ones / 2, ones))) == {"log_loss"}


def test_group_auc_averages_the_groups_that_have_both_classes():
    labels, scores, weights = clicks(20_000, -1)
    site = np.arange(20_000) % 7 - 1
    labels[site == 3] = 0
    metric = GroupAuc("by_site", lambda batch: batch["site"], 4)
    groups = [site == number for number in range(3)]
    aucs = [roc_auc_score(labels[rows], scores[rows], sample_weight=weights[rows]) for rows in groups]
    mean = np.average(aucs, weights=[weights[rows].sum() for rows in groups])
    values = metric.values(measured(metric, labels, scores, weights, site=site))
    assert values == pytest.approx({"by_site": mean, "by_site_worst": min(aucs)}, abs=5e-4)


@pytest.mark.parametrize(("factor", "slope"), [(1, 1), (0.5, 2)])
def test_the_plot_shows_observed_against_predicted(factor, slope):
    labels, scores, weights = clicks(100_000, -1)
    metric = ClickMetrics()
    image = metric.images(measured(metric, labels, scores * factor, weights))["calibration_plot"]
    down, right = np.nonzero(image[..., 0] != image[..., 2])
    assert np.polyfit(right, -down, 1)[0] == pytest.approx(slope, rel=0.05)
