import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from clickrank.judging.versions import compare_versions
from clickrank.logs.request_log import OWN_COLUMNS


def logged(scores, size, version=1, shadow=None, second=2, start=0, clusters=None):
    rows = np.arange(len(scores))
    given = {
        "_request_id": (start + rows // size).astype(str),
        "_time": start + rows // size,
        "_index": rows % size,
        "_returned": np.ones(len(rows), bool),
        "_version": np.broadcast_to(version, len(rows)),
        "_score": np.float32(scores),
        "_live_version": [1] * len(rows),
        "_second_version": [second] * len(rows),
        "_shadow_score": [None] * len(rows) if shadow is None else np.float32(shadow),
        "_rank": [None] * len(rows),
        "_cluster": [None] * len(rows) if clusters is None else clusters,
    }
    return pa.table(given, schema=OWN_COLUMNS)


def test_a_shadow_by_hand():
    (pair,) = compare_versions(logged([0.1, 0.2, 0.4, 0.3, 0.5], 2, shadow=[0.2, 0.3, 0.2, 0.4, 0.5]))
    assert (pair.mode, pair.live.requests, pair.second.version, pair.same_best) == ("shadow", 3, 2, 0.5)
    assert (pair.mean_score_gap, pair.second.mean_score) == pytest.approx((0.1, 0.32))
    assert pair.live.auc is pair.log_loss_change is None


def test_a_labelled_shadow_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.uniform(0.05, 0.6, 4000)
    clicked, blurred = random.random(4000) < truth, random.permutation(truth)
    (pair,) = compare_versions(logged(blurred, 4, shadow=truth), clicked)
    assert pair.second.auc == pytest.approx(roc_auc_score(clicked, truth), abs=1e-3)
    change = pair.log_loss_change
    assert change.value == pytest.approx(log_loss(clicked, truth) - log_loss(clicked, blurred), abs=1e-5)
    assert change.low < change.value < change.high < 0


def test_on_a_share_the_interval_allows_for_users_who_come_again():
    wrong = {"request": 0, "user": 0}
    for seed in range(60):
        random = np.random.default_rng(seed)
        users = random.integers(0, 100, 3000)
        clicked = random.random(3000) < random.beta(1, 3, 100)[users]
        for key, clusters in {"request": np.arange(3000), "user": users}.items():
            rows = logged(np.full(3000, 0.25), 1, version=1 + users % 2, clusters=clusters)
            change = compare_versions(rows, clicked)[0].click_rate_change
            wrong[key] += not change.low <= 0 <= change.high
    assert wrong["user"] <= 7 and wrong["request"] > 15


def test_only_versions_that_served_together_are_compared_and_the_latest_come_first():
    parts = [logged([0.1], 1, second=None), logged([0.2], 1, start=1), logged([0.3], 1, 3, second=3, start=2)]
    pairs = compare_versions(pa.concat_tables(parts), np.array([0, 1, 0]))
    assert [(p.second.version, p.live.rows, p.second.rows) for p in pairs] == [(3, 0, 1), (2, 1, 0)]
    assert pairs[0].click_rate_change is None


def test_requests_without_the_key_are_no_part_of_an_ab_test():
    keyed = logged(np.full(200, 0.25), 1, version=1 + np.arange(200) % 2, clusters=np.arange(200))
    rows = pa.concat_tables([keyed, logged(np.full(100, 0.25), 1, start=200)])
    (pair,) = compare_versions(rows, np.arange(300) < 100)
    assert (pair.live.rows, pair.click_rate_change.value) == (100, 0)
