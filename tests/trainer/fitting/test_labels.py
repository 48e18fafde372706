"""Several labels, the position bias and regularisation, on small generated jobs."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from clickrank.config.load import validate
from clickrank.schema.feature_spec import Feature
from tests.trainer.jobs import make_job, make_rows, make_spec, scores
from trainer.fitting.label_starts import sample_labels
from trainer.fitting.pieces import find_pieces
from trainer.fitting.train import train

SPEC = make_spec()
FURTHER = [
    {"name": "buy", "kind": "label", "given": "label"},
    {"name": "seconds", "kind": "label", "numeric": True},
]


def job_with(folder, columns, rows, **settings):
    job = make_job(folder, rows=rows, after=settings.pop("after", None))
    tree = job.config.model_dump(mode="json", exclude_unset=True)
    tree["data"]["columns"] += columns
    tree["model"] |= settings.pop("model", {})
    return job.model_copy(update={"config": validate(tree | settings)})


def labelled_rows(count, seed):
    rows, random = make_rows(SPEC, count, seed, log_odds=-2), np.random.default_rng(seed + 1)
    cheap = rows["dense"][:, 1] < 0
    buy = rows["label"] * (random.random(count) < np.where(cheap, 0.6, 0.1))
    labels = np.stack([buy, random.gamma(4, np.where(cheap, 2, 10))], axis=1).astype(np.float32)
    known = np.stack([np.ones(count), random.random(count) < 0.5], axis=1).astype(np.float32)
    return rows | {"further_labels": labels * known, "further_weights": known}


@pytest.mark.parametrize(("sharing", "sampling"), [("shared_bottom", 0.2), ("mmoe", 1), ("ple", 1)])
def test_each_label_is_learnt_and_calibrated(tmp_path, sharing, sampling):
    settings = {
        "labels": {"sharing": sharing, "expert_mlp": [8]},
        "training": {"negative_sampling_rate": sampling},
    }
    train(job := job_with(tmp_path, FURTHER, labelled_rows(30_000, 0), **settings))
    rows = labelled_rows(30_000, 5)
    click, buy, seconds = scores(job, rows).T
    known = rows["further_weights"][:, 1] > 0
    truths = rows["label"], rows["further_labels"][:, 0], rows["further_labels"][known, 1]
    for predicted, truth in zip((click, buy, seconds[known]), truths, strict=True):
        assert predicted.mean() / truth.mean() == pytest.approx(1, abs=0.1)
    assert (buy <= click).all()
    assert roc_auc_score(truths[1], buy) > roc_auc_score(truths[1], click) + 0.02
    assert np.corrcoef(seconds[known], truths[2])[0, 1] > 0.6


def test_a_model_gains_labels_with_its_scores_unchanged(tmp_path):
    model = {"batch_norm": True, "dropout": 0.1}
    train(first := job_with(tmp_path / "a", [], make_rows(SPEC, 3000), model=model))
    rows = labelled_rows(3000, 1)
    train(
        second := job_with(tmp_path / "b", FURTHER, rows, after=first, model=model, training={"max_steps": 0})
    )
    # The blend's share follows the rows that a model has seen, which no step has added to.
    assert scores(second, rows)[:, 0] == pytest.approx(scores(first, rows), abs=1e-6)


def test_position_recovers_the_true_order_of_items_from_a_biased_log(tmp_path):
    """The old ranker shows the worse ads higher up, so their click rates are in the wrong order."""
    random, rows = np.random.default_rng(0), make_rows(SPEC, 60_000)
    ads = rows["ids"][:, 1]
    slots = np.clip(np.rint(1 + ads / 5 + random.normal(0, 2, len(ads))), 1, 10).astype(np.int32)
    logits = -1 + 1.0 * ads / 40 - 0.35 * (slots - 5)
    rows["label"] = (random.random(len(ads)) < 1 / (1 + np.exp(-logits))).astype(np.float32)

    def order_and_calibration(name, columns, extra):
        train(job := job_with(tmp_path / name, columns, rows | extra))
        served = scores(job, rows)
        by_ad = np.bincount(ads, served) / np.bincount(ads)
        return np.corrcoef(by_ad, np.arange(len(by_ad)))[0, 1], served.mean() / rows["label"].mean()

    assert order_and_calibration("plain", [], {})[0] < -0.8
    order, calibration = order_and_calibration(
        "told", [{"name": "slot", "kind": "position"}], {"position": slots}
    )
    assert order > 0.8
    assert calibration == pytest.approx(1, abs=0.03)


def test_a_label_that_is_missing_in_the_new_rows_is_still_served_for_the_average_slot(tmp_path):
    random, rows = np.random.default_rng(0), make_rows(SPEC, 4000)
    slots = random.integers(1, 3, 4000).astype(np.int32)
    likes = (random.random((4000, 1)) < np.where(slots == 1, 0.6, 0.05)[:, None]).astype(np.float32)
    rows |= {"position": slots, "further_labels": likes, "further_weights": np.ones_like(likes)}
    columns = [{"name": "like", "kind": "label"}, {"name": "slot", "kind": "position"}]
    train(first := job_with(tmp_path / "a", columns, rows, training={"epochs": 1}))
    blank = rows | dict.fromkeys(("further_labels", "further_weights"), np.zeros_like(likes))
    train(second := job_with(tmp_path / "b", columns, blank, after=first, training={"max_steps": 0}))
    assert scores(second, rows)[:, 1].mean() == pytest.approx(likes.mean(), rel=0.1)


def test_a_row_whose_parent_label_is_missing_does_not_raise_the_conditional_rate(tmp_path):
    clicked = np.tile(np.float32([1, 1, 0, 0]), 500)
    buys = np.tile(np.float32([1, 0, 1, 1]), 500)[:, None]
    rows = {
        "label": clicked,
        "weight": clicked,
        "further_labels": buys,
        "further_weights": np.ones_like(buys),
    }
    job = job_with(tmp_path, FURTHER[:1], make_rows(SPEC, 2000) | rows)
    assert sample_labels(find_pieces(job.shards), job.config.task, 2000).starts[1].prior == 0


def test_l2_and_averaging_keep_many_passes_from_learning_noise(tmp_path):
    def auc(name, **training):
        rates = {
            "embedding_optimizer": {"learning_rate": 0.3},
            "feature_dropout": 0,
            "epochs": 40,
            "anneal": 0,
        }
        job = job_with(
            tmp_path / name, [], make_rows(SPEC, 1000), model={"linear": False}, training=rates | training
        )
        train(job)
        return roc_auc_score((rows := make_rows(SPEC, 20_000, 3))["label"], scores(job, rows))

    plain = auc("plain", embedding_l2=0, average_weights=0)
    assert auc("both", embedding_l2=2, average_weights=0.8) > plain + 0.01


@pytest.mark.parametrize("interaction", ["multi_layer_dcn", "mask_net"])
def test_a_history_joins_a_warm_model_with_no_effect_and_attention_finds_what_the_mean_misses(
    tmp_path, interaction
):
    """A row is clicked if its history holds the candidate."""
    spec, random = make_spec(("ad",)), np.random.default_rng(0)
    ids = random.integers(1, 41, (60_000, 13)).astype(np.int32)
    label = random.random(len(ids)) < np.where((ids[:, 1:] == ids[:, :1]).any(axis=1), 0.7, 0.1)
    rows = {"ids": ids, "label": label.astype(np.float32), "weight": np.ones(len(ids), np.float32)}
    alone = rows | {"ids": ids[:, :1]}

    def job(name, combiner=None, after=None, **training):
        history = Feature(name="seen", table="ad", start=1, length=12, multi_hot=True, refers_to="ad")
        features = [history.model_copy(update={"combiner": combiner})] * bool(combiner)
        own = spec.model_copy(update={"features": spec.features + features})
        made = make_job(
            tmp_path / name, columns=("ad",), spec=own, rows=rows if combiner else alone, after=after
        )
        tree = made.config.model_dump(mode="json", exclude_unset=True)
        tree["data"]["columns"] += [{"name": "seen", "kind": "sequence", "of": "ad"}] * bool(combiner)
        tree["model"] |= {"interaction": interaction, "embedding_dim": 8}
        train(made := made.model_copy(update={"config": validate(tree | {"training": training})}))
        return made

    first = job("first", max_steps=20)
    grown = job("grown", "attention", first, max_steps=0)
    assert scores(grown, rows) == pytest.approx(scores(first, alone), abs=1e-6)
    attention, mean = (roc_auc_score(label, scores(job(n, n, epochs=1), rows)) for n in ("attention", "mean"))
    assert attention > max(mean + 0.05, 0.75)
