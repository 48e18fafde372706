import pytest

from clickrank.config import load_config
from clickrank.config.continuity import warm_start_conflicts
from clickrank.config.load import preset_names
from clickrank.errors import ConfigError

NO_DENSE = "data.columns=[{name: y, kind: label}, {name: a, kind: categorical}, {name: b, kind: multi_hot}]"
ONLY_DENSE = "data.columns=[{name: y, kind: label}, {name: x, kind: dense}]"
LIMITS = (
    "model.sparse_core={max_ids_per_chip_per_sample: 8, max_ids_per_table: 9, max_unique_ids_per_table: %s}"
)


def config(*sets, preset=None):
    return load_config(sets=sets, preset=preset)


@pytest.mark.parametrize(
    ("sets", "message"),
    [
        (["model.deep=false", "model.linear=false"], "there is no model"),
        (["model.embedding_dim=[4, 8]"], r"model.embedding_dim: the list has 2 items, but there are 26"),
        (["model.embedding_dim=0"], "model.embedding_dim: must be a whole number above 0"),
        (["model.top_mlp=[8, 2]"], "model.top_mlp: must end in 1"),
        (["model.top_mlp=[]"], "model.top_mlp: must end in 1"),
        (["model.interaction=dot", "model.bottom_mlp=[4]"], r"model.bottom_mlp: .* \(8\); received \[4\]"),
        (["model.interaction=dot", NO_DENSE, "model.embedding_dim=[4, 8]"], "needs equal widths"),
        (["model.interaction=dot", ONLY_DENSE, "features.dense.buckets=none"], "needs two vectors"),
        (["model.pipelining=true"], "model.pipelining: needs"),
        ([LIMITS % 4], "model.sparse_core: needs model.embedding_layer tpu"),
        ([LIMITS % "[4]", "model.embedding_layer=tpu"], "max_unique_ids_per_table: the list has 1 items"),
        (["model.sparse_core.max_ids_per_table=4"], "Also set max_ids_per_chip_per_sample, max_unique"),
        (["training.strategy=tpu"], "model.embedding_layer: on a TPU"),
        (["training.strategy=tpu", "features.categorical.encoding=dynamic"], "strategy: dynamic tables"),
        (["training.strategy=tpu", "training.precision=mixed_float16"], "no float16"),
        (["training.devices=[GPU:0, GPU:1]"], "one_device takes one"),
        (["training.strategy=mirrored", "training.devices=[GPU:0, GPU:0]"], "named twice"),
        (["training.embedding_optimizer.name=nadam"], "training.embedding_optimizer.name"),
        (
            ["model.embedding_layer=tpu", "training.embedding_optimizer={name: ftrl, l2_shrinkage: 1}"],
            "training.embedding_optimizer.l2_shrinkage",
        ),
        (["training.auc_by=[I1]"], "training.auc_by: 'I1' is not a categorical column"),
        (["model.linear=false", "model.deep_share=0.7"], "model.deep_share: needs"),
    ],
)
def test_an_impossible_combination_is_refused_when_the_config_loads(sets, message):
    with pytest.raises(ConfigError, match=message):
        config(*sets)


def test_every_preset_loads():
    local, on_tpu = {"dlrm", "dcn", "dcn_v2", "ftrl"}, {"dlrm_tpu", "dcn_tpu", "dlrm_dcn_v2_tpu"}
    assert local | on_tpu <= set(preset_names())
    for name in local | on_tpu:
        assert (config(preset=name).training.strategy == "tpu") == (name in on_tpu)


@pytest.mark.parametrize("preset", ["dlrm", "dcn", "dcn_v2", "ftrl"])
@pytest.mark.parametrize("columns", [NO_DENSE, ONLY_DENSE])
def test_a_local_preset_fits_any_columns_and_width(preset, columns):
    assert config(columns, "model.embedding_dim=5", preset=preset).model.embedding_dim == 5


def test_one_key_of_an_optimizer_leaves_its_others_but_another_name_drops_them():
    usual = config().training.embedding_optimizer
    faster = config("training.embedding_optimizer.learning_rate=0.5").training.embedding_optimizer
    assert faster == usual.model_copy(update={"learning_rate": 0.5})
    adam = config("training.embedding_optimizer.name=adam").training.embedding_optimizer
    assert (adam.learning_rate, adam.initial_accumulator) == (0.001, None)


@pytest.mark.parametrize(
    ("change", "conflicts"),
    [
        ("training.learning_rate=0.1", []),
        ("training.embedding_optimizer.name=adam", []),
        ("model.skip_gather=false", []),
        ("model.embedding_dim=" + str([8] * 26), []),
        ("model.embedding_dim=4", ["model.embedding_dim was 8, and is now 4"]),
        ("model.dcn.rank=3", ["model.dcn.rank was 16, and is now 3"]),
        ("model.linear=false", ["model.linear was True, and is now False"]),
        ("model.combine=sum", ["model.combine was blend, and is now sum"]),
        (
            "training.linear_optimizer.name=ftrl",
            ["training.linear_optimizer.name was adagrad, and is now ftrl"],
        ),
    ],
)
def test_only_what_shapes_the_weights_stops_a_warm_start(change, conflicts):
    assert warm_start_conflicts(config(), config(change)) == conflicts
