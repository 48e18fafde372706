"""What can be checked of the TPU presets with no TPU."""

import numpy as np
import pytest
import tensorflow as tf

from clickrank.config import load_config
from clickrank.schema.feature_spec import Feature, FeatureSpec, Table
from trainer.embeddings.parts import plan_parts
from trainer.embeddings.tpu_config import feature_configs, sparse_core_config
from trainer.fitting.batches import Feed
from trainer.fitting.plan import FitPlan
from trainer.fitting.step import ReplicaStep
from trainer.models.click_model import ClickModel
from trainer.optimizers.pace import Pace, rate_in_run

MLPERF_SIZES = [3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1]
ON_EIGHT_CORES = Pace(16_384, 2048, 256_000, 0)
PRESETS = {"dlrm_tpu": "dot", "dcn_tpu": "cross", "dlrm_dcn_v2_tpu": "multi_layer_dcn"}


def spec_of(config):
    """The first table is just past the size threshold, and the second just within it."""
    columns = config.data.of_kind("categorical", "multi_hot")
    lengths = [column.max_length if column.kind == "multi_hot" else 1 for column in columns]
    tables = [
        Table(name=column.name, kind="vocabulary", rows={0: 50_001, 1: 50_000}.get(at, 10), reserved=2)
        for at, column in enumerate(columns)
    ]
    features = [
        Feature(
            name=c.name,
            table=c.name,
            start=sum(lengths[:at]),
            length=lengths[at],
            multi_hot=c.kind == "multi_hot",
        )
        for at, c in enumerate(columns)
    ]
    return FeatureSpec(dense_width=26, tables=tables, features=features)


def embedding_part(config):
    (part,) = plan_parts(config, spec_of(config), ON_EIGHT_CORES).values()
    return part


@pytest.mark.parametrize("preset", PRESETS)
def test_the_terabyte_settings_reach_the_table_and_feature_configs(preset):
    config = load_config(preset=preset)
    model, part = config.model, embedding_part(config)
    assert (model.interaction, config.training.batch_size) == (PRESETS[preset], 16_384)
    assert (model.bottom_mlp, model.top_mlp) == ((512, 256, 64), (1024, 1024, 512, 256, 1))
    assert (model.concat_dense, model.embedding_layer) == (
        (False, "tpu") if preset == "dlrm_dcn_v2_tpu" else (True, "partial_tpu")
    )
    features = list(feature_configs(part).values())
    assert [feature.table.vocabulary_size for feature in features] == [50_001, 50_000, *[10] * 24]
    assert len({feature.table.name for feature in features}) == 26
    for feature in features:
        table = feature.table
        assert (table.dim, table.combiner, table.initializer.stddev) == (64, "mean", 1 / 8)
        assert feature.output_shape == [2048]
    assert sparse_core_config(part) is None
    rates = [rate_in_run(part.optimizer, ON_EIGHT_CORES, step) for step in (4000, 50_000, 85_000, 200_000)]
    assert rates == pytest.approx([5, 10, 2.5, 0.01])


def test_sparse_core_limits_reach_each_table_and_tfrs_s_layer(monkeypatch):
    limits = (
        f"max_ids_per_chip_per_sample: 64, max_ids_per_table: 512, max_unique_ids_per_table: {MLPERF_SIZES}"
    )
    sets = [f"model.sparse_core={{{limits}, allow_id_dropping: true}}", "model.pipelining=true"]
    config, calls = load_config(preset="dlrm_dcn_v2_tpu", sets=sets), []
    monkeypatch.setattr(
        "tensorflow_recommenders.layers.embedding.TPUEmbedding._create_tpu_embedding_mid_level_api",
        lambda layer, using_tpu, feature, pipelining, sparse_core: calls.append((pipelining, sparse_core)),
    )
    ClickModel(config, spec_of(config), ON_EIGHT_CORES)
    [(pipelining, built)] = calls
    names = [feature.table.name for feature in feature_configs(embedding_part(config)).values()]
    assert [column.max_length for column in config.data.of_kind("multi_hot")] == MLPERF_SIZES
    assert pipelining
    assert built == tf.tpu.experimental.embedding.SparseCoreEmbeddingConfig(
        disable_table_stacking=False,
        max_ids_per_chip_per_sample=64,
        max_ids_per_table=dict.fromkeys(names, 512),
        max_unique_ids_per_table=dict(zip(names, MLPERF_SIZES, strict=True)),
        allow_id_dropping=True,
        initialize_tables_on_host=False,
    )


@pytest.mark.parametrize("preset", PRESETS)
def test_batches_are_static_and_the_dense_step_compiles_under_xla(preset):
    config, pace = load_config(preset=preset), Pace(4, 4, 1, 0)
    spec = spec_of(config)
    model = ClickModel(config, spec, pace)
    model.build()
    tables = model.tables["static_embeddings"]
    assert len(tables.keras_tables) == (0 if preset == "dlrm_dcn_v2_tpu" else 25)
    rows = {"dense": np.ones((4, 26), "f4"), "ids": np.ones((4, spec.widths["ids"]), "i4")}
    rows |= {"label": np.ones(4, "f4"), "weight": np.ones(4, "f4")}
    dataset = (
        Feed(lambda: [rows], spec, 4).dataset().map(tf.autograph.experimental.do_not_convert(model.prepare))
    )
    for column in dataset.element_spec.values():
        assert column.shape.is_fully_defined()
        assert column.dtype in (tf.float32, tf.int32)
    batch = next(iter(dataset))
    step = ReplicaStep(model, config, FitPlan(pace, [], [], 0, 1, 1, 0, 1.0, 0, 0, 0.5))
    inputs = batch["dense"], {"static_embeddings": tables.read(batch)}, batch["label"], batch["weight"]
    compiled = tf.function(step.dense_step, jit_compile=True, autograph=False)(*inputs)
    for ours, eager in zip(*map(tf.nest.flatten, (compiled, step.dense_step(*inputs))), strict=True):
        np.testing.assert_allclose(ours, eager, rtol=1e-3, atol=1e-4)
