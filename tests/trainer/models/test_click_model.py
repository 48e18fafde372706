import numpy as np
import pytest
import tensorflow as tf
import tensorflow_recommenders as tfrs
from sklearn.metrics import roc_auc_score

from clickrank.schema.batch import PADDING
from tests.trainer.jobs import (
    MULTI_HOT,
    ONE_HOT,
    inputs_of,
    make_config,
    make_job,
    make_rows,
    make_spec,
    scores,
)
from trainer.fitting.batches import input_signature
from trainer.fitting.state import load_model
from trainer.fitting.train import load_scorer, train
from trainer.models.click_model import ClickModel
from trainer.models.network import RankingNetwork

LAYERS = ["fused", "partial_tpu", "tpu"]


def saved_and_loaded(job, spec, folder):
    scorer = load_scorer(job)
    function = tf.function(scorer).get_concrete_function(input_signature(spec, None))
    tf.saved_model.save(scorer, str(folder), function)
    loaded = tf.saved_model.load(str(folder))
    return lambda rows: loaded.signatures["serving_default"](**_named(function, rows))["output_0"].numpy()


def _named(function, rows):
    names = [tensor.op.name for tensor in function.inputs]
    return dict(zip(names, tf.nest.flatten(inputs_of(rows)), strict=False))


def as_in_training(job, rows):
    model = load_model(f"{job.output_dir}/state", optimizers=True)
    batch = model.prepare(inputs_of(rows))
    values = {key: tables.read(batch) for key, tables in model.tables.items()}
    return tf.sigmoid(model.logits(batch.get("dense"), values)).numpy()


@pytest.mark.parametrize("columns", [ONE_HOT, MULTI_HOT], ids=["one_hot", "multi_hot"])
@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("interaction", ["dot", "cross", "multi_layer_dcn"])
def test_trains_saves_reloads_and_scores_alike(tmp_path, interaction, layer, columns):
    model = {"interaction": interaction, "embedding_layer": layer, "linear": False, "embedding_stddev": None}
    # 35 rows put the hashed table in TFRS's TPU layer; 20 put the multi-hot one there too.
    model["size_threshold"] = 35 if interaction == "dot" else 20
    training = {"learning_rate": 0.03, "embedding_optimizer": {"learning_rate": 0.3}, "feature_dropout": 0}
    job = make_job(tmp_path, columns=columns, model=model, training=training)
    train(job)
    spec = make_spec(columns)
    rows, reloaded = make_rows(spec, 1000, seed=1), saved_and_loaded(job, spec, tmp_path / "saved")
    served = reloaded(rows)
    assert roc_auc_score(rows["label"], served) > 0.7
    np.testing.assert_allclose(served, as_in_training(job, rows), atol=1e-6)
    np.testing.assert_allclose(reloaded({n: column[:1] for n, column in rows.items()}), served[:1], atol=1e-6)


@pytest.mark.parametrize(
    ("columns", "model"),
    [
        (("site", "tags"), {"embedding_dim": [3, 6], "combine": "sum"}),
        (("price",), {}),
        (MULTI_HOT, {"deep": False}),
    ],
    ids=["no dense values, two widths", "no ids", "linear alone"],
)
def test_learns_from_any_columns(tmp_path, columns, model):
    spec = make_spec(columns, buckets=len(columns) > 1)
    job = make_job(tmp_path, columns=columns, spec=spec, model=model)
    train(job)
    rows = make_rows(spec, 1000, seed=1)
    assert roc_auc_score(rows["label"], scores(job, rows)) > 0.66


@pytest.mark.parametrize("layer", ["fused", "tpu"])
def test_trains_on_batches_of_one(tmp_path, layer):
    training = {"batch_size": 1, "max_steps": 5}
    job = make_job(tmp_path, columns=MULTI_HOT, model={"embedding_layer": layer}, training=training)
    assert train(job).examples == 5


@pytest.mark.parametrize("combiner", ["mean", "sum"])
@pytest.mark.parametrize(("layer", "threshold"), [("fused", 0), ("partial_tpu", -1), ("tpu", 0)])
def test_padding_never_counts_as_a_token(layer, threshold, combiner):
    config = make_config(("tags",), {"embedding_layer": layer, "size_threshold": threshold})
    model = ClickModel(config, make_spec(("tags",), combiner), None)
    model.build()
    tables = model.tables["static_embeddings"]
    rows = tables.places()["tags"].variable.numpy()
    ids = tf.constant([[3, 5, PADDING], [PADDING] * 3, [7, 7, 2]])
    sums = np.stack([rows[3] + rows[5], np.zeros(4), 2 * rows[7] + rows[2]])
    expected = sums / [[2], [1], [3]] if combiner == "mean" else sums
    np.testing.assert_allclose(tables.read(tables.prepare({"ids": ids})), expected, atol=1e-7)
    np.testing.assert_allclose(tables.serving()({"ids": ids}), expected, atol=1e-7)


@pytest.mark.parametrize("layer", LAYERS)
def test_tables_have_their_own_widths_and_the_reference_start(layer):
    spec = make_spec().model_copy(deep=True)
    spec.table("ad").rows = 5000
    model = {"embedding_dim": [2, 16], "embedding_stddev": None, "embedding_layer": layer}
    built = ClickModel(make_config(model=model), spec, None)
    built.build()
    places = built.tables["static_embeddings"].places()
    assert {name: place.variable.shape[1] for name, place in places.items()} == {
        "site": 2,
        "ad": 16,
        "price": 16,
    }
    # A normal that is cut at two deviations keeps 0.88 of its deviation.
    assert places["ad"].variable.numpy().std() == pytest.approx(0.88 / 4, rel=0.02)


@pytest.mark.parametrize("concat_dense", [True, False])
def test_the_network_computes_what_tfrs_s_ranking_model_does(concat_dense):
    config = make_config(model={"interaction": "dot", "concat_dense": concat_dense})
    ours = RankingNetwork(config.model, 2, [4, 4], "float32")
    theirs = tfrs.experimental.models.Ranking(
        lambda vectors: vectors, ours._bottom_stack, ours._feature_interaction, ours._top_stack, concat_dense
    )
    dense, first, second = (tf.random.normal([5, width]) for width in (2, 4, 4))
    np.testing.assert_allclose(
        ours({"dense": dense, "embeddings": tf.concat([first, second], axis=1)}),
        theirs({"dense_features": dense, "sparse_features": [first, second]}),
        atol=1e-6,
    )


def test_the_scorer_holds_the_weights_and_no_optimizer_state(tmp_path):
    job = make_job(tmp_path, training={"max_steps": 0})
    parameters = train(job).parameters
    tf.train.Checkpoint(load_scorer(job)).write(str(tmp_path / "scorer"))
    saved = tf.train.list_variables(str(tmp_path / "scorer"))
    assert sum(np.prod(shape) for _, shape in saved if shape) == parameters
