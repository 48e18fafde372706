"""Dynamic tables beside static ones, through the whole trainer."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from clickrank.schema.batch import PADDING
from clickrank.schema.feature_spec import Feature, FeatureSpec, Table
from tests.trainer.embeddings.dynamic.rig import read
from tests.trainer.jobs import MULTI_HOT, make_job, scores
from trainer.fitting.state import load_model
from trainer.fitting.train import train

IDS = 40
SPEC = FeatureSpec(
    dense_width=2,
    dense_names=["price", "price is missing"],
    tables=[Table(name="site", kind="hash", rows=4, reserved=1), Table(name="ads", kind="dynamic")],
    features=[
        Feature(name="site", table="site", start=0),
        Feature(name="ad", table="ads", start=0),
        Feature(name="tags", table="ads", start=1, length=3, multi_hot=True),
    ],
)
SHARED = {"encoding": "dynamic", "table": "ads"}


def day(first_id, seed, count=3000):
    random = np.random.default_rng(seed)
    keys, sites = random.integers(first_id, first_id + IDS, (count, 4)), random.integers(0, 4, (count, 1))
    keys[np.arange(4) > random.integers(0, 4, (count, 1))] = PADDING
    logits = 2 * np.sin(keys[:, 0]) + sites[:, 0] - 2
    return {
        "dense": random.normal(size=(count, 2)).astype(np.float32),
        "ids": sites.astype(np.int32),
        "keys": keys,
        "label": (random.random(count) < 1 / (1 + np.exp(-logits))).astype(np.float32),
        "weight": np.ones(count, np.float32),
    }


def trained(folder, rows, after=None, **training):
    features = {"columns": {"ad": SHARED, "tags": SHARED}}
    training = {"batch_size": 50} | training
    job = make_job(
        folder, columns=MULTI_HOT, spec=SPEC, rows=rows, after=after, features=features, training=training
    )
    return job, train(job)


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("live"), day(0, seed=0))


def auc(job, rows):
    return roc_auc_score(rows["label"], scores(job, rows))


def test_a_mixed_model_learns_and_logs_its_tables(live):
    job, result = live
    assert auc(job, day(0, seed=1)) > 0.8
    assert result.dynamic_tables == {"ads": {"size": IDS, "admitted": IDS, "evicted": 0}}
    assert result.history[-1].values["dynamic/ads/size"] == IDS


def test_a_warm_start_of_no_steps_scores_as_before(live, tmp_path):
    job, _ = trained(tmp_path, day(1000, seed=2), after=live[0], max_steps=0)
    np.testing.assert_array_equal(scores(job, day(0, seed=1)), scores(live[0], day(0, seed=1)))


def test_after_a_day_of_new_ids_the_old_ids_score_as_before(live, tmp_path):
    old, new = day(0, seed=1), day(1000, seed=3)
    job, result = trained(tmp_path, day(1000, seed=2), after=live[0])
    assert result.dynamic_tables == {"ads": {"size": 2 * IDS, "admitted": IDS, "evicted": 0}}
    before, after = (load_model(f"{j.output_dir}/state", optimizers=False).tables for j in (live[0], job))
    for part in ("dynamic_embeddings", "dynamic_linear"):
        np.testing.assert_array_equal(read(after[part], old["keys"]), read(before[part], old["keys"]))
    assert auc(job, old) == pytest.approx(auc(live[0], old), abs=0.01)
    assert auc(job, new) > 0.8
    site_alone = roc_auc_score(new["label"], new["ids"][:, 0])
    assert auc(live[0], new) == pytest.approx(site_alone, abs=0.02)
