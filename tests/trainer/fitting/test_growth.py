"""Models that gain and lose inputs and widths, on random weights and without a training loop."""

import itertools
import zlib

import numpy as np
import pytest
import tensorflow as tf
import tf_keras as keras

from clickrank.config.continuity import conflicts_with
from clickrank.config.load import validate
from clickrank.schema.batch import PADDING
from trainer.fitting.warm_start import row_sources, take_weights
from trainer.models.click_model import ClickModel
from trainer.models.wiring import Wiring
from trainer.optimizers.pace import Pace
from transforms.encoders.dense import DenseScaling, DenseSlot
from transforms.graph.preprocessing import Preprocessing
from transforms.keys import fingerprints

ROWS, STEPS = 48, 50
COLUMNS = {
    "tab": ("categorical", {}),
    "site": ("categorical", {}),
    "tags": ("multi_hot", {}),
    "ad": ("categorical", {"encoding": "identity", "size": 6}),
    "user": ("categorical", {"encoding": "dynamic"}),
    "seen": ("multi_hot", {"encoding": "dynamic"}),
    "age": ("dense", {}),
    "price": ("dense", {}),
    "at": ("time", {}),
}
FEW, ALL = ("site", "ad", "price"), tuple(COLUMNS)
COUNTED = {"counters": {"enabled": True, "columns": ["site"], "half_lives": ["1d"]}}
MODELS = {
    "dcn": {},
    "dcn with a bottom": {"bottom_mlp": [6, 5]},
    "cross": {"interaction": "cross", "concat_dense": False, "combine": "sum"},
    "cross with a bottom": {"interaction": "cross", "bottom_mlp": [5]},
    "dot": {"interaction": "dot"},
    "gathered dot": {"interaction": "dot", "skip_gather": False, "concat_dense": False},
    "linear": {"deep": False},
}


def build(names, model, encodings=None, **sections):
    columns = [{"name": n, "kind": COLUMNS[n][0], "max_length": 2} for n in names]
    own = {n: COLUMNS[n][1] | (encodings or {}).get(n, {}) for n in names if n != "at"}
    config = validate(
        {
            "data": {"columns": [{"name": "y", "kind": "label"}, *columns]},
            "features": {"categorical": {"encoding": "hash", "hash_buckets": 5}, "columns": own},
            "model": {"embedding_dim": 3, "top_mlp": [16, 1], "dcn": {"rank": 2}} | model,
            "window": {"learn_newest": True},
            **sections,
        }
    )
    slots = [DenseSlot(name=c.name, scaling="log", bounds=[0, 1]) for c in config.data.of_kind("dense")]
    spec = Preprocessing(config, {}, "", DenseScaling(slots=slots)).spec
    keras.utils.set_random_seed(len(names))
    model = ClickModel(config, spec, Pace(ROWS, ROWS, 10, 0, STEPS))
    model.build()
    return Wiring(model, config, spec)


def trained(*args, **settings):
    """Large random weights, so that any that goes astray shows."""
    wiring, random = build(*args, **settings), np.random.default_rng(0)
    step(wiring)
    variables = tf.nest.flatten(wiring.model.dense_weights())
    for tables in wiring.model.tables.values():
        variables += (
            [t.rows.weights for t in tables.groups] if hasattr(tables, "groups") else tables.trained()
        )
    for variable in variables:
        values = random.normal(0, 0.25, variable.numpy().shape)
        values[0] = variable.numpy()[0] if variable.shape[0] is None else values[0]  # The default row.
        variable.assign(values)
    return wiring


def grown(old, *args, **settings):
    new = build(*args, **settings)
    assert conflicts_with(old.config, new.config) == []
    take_weights(old, new, row_sources(old.spec, "", new.spec, "")[0], STEPS)
    return new


def batch(wiring, missing=()):
    """The same raw rows for any model: each input's values follow from its name."""
    spec, blocks = wiring.spec, {"dense": [], "ids": [], "keys": []}
    for name in spec.dense_names:
        values = np.random.default_rng(zlib.crc32(name.encode())).normal(size=(ROWS, 1))
        is_gone = name.split()[0] in missing
        blocks["dense"].append(
            np.float32(np.full((ROWS, 1), name.endswith("missing")) if is_gone else values)
        )
    for feature in spec.features:
        table, random = spec.table(feature.table), np.random.default_rng(zlib.crc32(feature.name.encode()))
        tokens = random.integers(0, 12, (ROWS, feature.length))
        if table.kind == "identity":
            tokens = np.where(tokens < table.own_rows, tokens + 2, 1)
        elif table.kind != "dynamic":
            tokens = 1 + tokens % table.own_rows
        none = PADDING if feature.multi_hot else fingerprints("").numpy() * (table.kind == "dynamic")
        tokens[: ROWS if feature.name.split(":")[0] in missing else 4] = none
        blocks["keys" if table.kind == "dynamic" else "ids"].append(
            tokens if table.kind == "dynamic" else np.int32(tokens)
        )
    return wiring.model.prepare({name: tf.constant(np.hstack(b)) for name, b in blocks.items() if b})


def scores(wiring, missing=()):
    rows, model = batch(wiring, missing), wiring.model
    return tf.sigmoid(
        model.logits(rows.get("dense"), {k: t.read(rows) for k, t in model.tables.items()})
    ).numpy()


def step(wiring):
    rows, model = batch(wiring), wiring.model
    with tf.GradientTape() as tape:
        lookups = {key: tables.lookup(rows, tape) for key, tables in model.tables.items()}
        heads = model.heads(rows.get("dense"), {key: lookup.values for key, lookup in lookups.items()})
        loss = tf.reduce_sum(tf.square(tf.stack(heads) - np.arange(ROWS) % 2))
    of_rows, of_weights = tape.gradient(
        loss, ({k: v.sources for k, v in lookups.items()}, model.dense_weights())
    )
    for key, lookup in lookups.items():
        model.tables[key].update(lookup, of_rows[key])
    for name, weights in model.dense_weights().items():
        model.optimizers[name].apply_gradients(zip(of_weights[name], weights, strict=True))


def assert_learns(wiring):
    """After two steps, each entry of each input of the first part varies, and moves that part's logit."""
    step(wiring)
    step(wiring)
    rows, model = batch(wiring), wiring.model
    part = "embeddings" if model.network else "linear"
    values = {key: tables.read(rows) for key, tables in model.tables.items()}
    inputs = [v for key, v in values.items() if key.endswith(part)] + [rows[k] for k in rows if k == "dense"]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        logits = model.heads(rows.get("dense"), values)[0]
    for value, gradient in zip(inputs, tape.gradient(logits, inputs), strict=True):
        assert np.ptp(value, axis=0).all() and np.abs(gradient).max(axis=0).all()


def in_turn(argument, *values):
    """Each model with one of the values. All pairs would take too long."""
    return pytest.mark.parametrize(
        ("model", argument), list(zip(MODELS.values(), itertools.cycle(values))), ids=MODELS
    )


@in_turn("before", FEW, ("site", "user"))
def test_new_inputs_have_no_effect_at_first_and_can_learn(model, before):
    old = trained(before, model)
    new = grown(old, ALL, model, **COUNTED)
    np.testing.assert_allclose(scores(new), scores(old), atol=1e-6)
    assert_learns(new)


@in_turn("names", (*FEW, "user"), ("site", "ad"), ("user", "seen"))
def test_wider_tables_keep_their_rows_and_can_learn(model, names):
    old, encodings = trained(names, model), {"site": {"hash_buckets": 10}, "ad": {"size": 9}}
    new = grown(old, names, model | {"embedding_dim": 5}, encodings)
    np.testing.assert_allclose(scores(new), scores(old), atol=1e-6)
    assert_learns(new)


@pytest.mark.parametrize("layer", ["fused", "partial_tpu", "tpu"])
def test_inputs_are_followed_to_new_places(layer):
    model = {"embedding_layer": layer, "size_threshold": 6}
    old = trained(("tags", "site", "ad", "age", "price"), model | {"embedding_dim": [2, 3, 2]})
    new = grown(old, ("price", "ad", "tab", "site", "age", "tags"), model | {"embedding_dim": [4, 2, 3, 2]})
    np.testing.assert_allclose(scores(new), scores(old), atol=1e-6)
    assert np.isfinite(scores(grown(new, ("ad", "age"), model | {"embedding_dim": 4}))).all()


@pytest.mark.parametrize(
    ("encodings", "dynamic"),
    [({"seen": {"table": "user"}}, {}), ({}, {"tables": {"seen": {"default": 0.5}}})],
)
@pytest.mark.parametrize("interaction", ["multi_layer_dcn", "dot"])
def test_a_new_column_whose_rows_are_not_zero_is_read_by_zeros(encodings, dynamic, interaction):
    model = {"linear": False, "interaction": interaction}
    old = trained(("site", "user"), model)
    new = grown(old, ("site", "user", "seen"), model, encodings, dynamic=dynamic)
    np.testing.assert_allclose(scores(new), scores(old), atol=1e-6)
    assert_learns(new)


@in_turn("kept", FEW, ("site", "ad"))
def test_dropped_inputs_act_as_missing_ones_where_the_others_are_zero(model, kept):
    """And in every row for the linear part."""
    old = trained(ALL, model)
    new, dropped = grown(old, kept, model), set(ALL) - set(kept)

    def logit(wiring):
        rows, values = batch(wiring, dropped), {}
        for key, tables in wiring.model.tables.items():
            read = [f.name not in kept or key.endswith("linear") for f in tables.feature_order()]
            values[key] = tables.read(rows) * np.repeat(read, tables.widths)
        mask = [name.split()[0] in dropped or not wiring.model.network for name in wiring.spec.dense_names]
        return wiring.model.logits(rows["dense"] * np.array(mask) if mask else None, values)

    np.testing.assert_allclose(logit(new), logit(old), atol=1e-5)


def test_a_dense_value_that_entered_a_bottom_mlp_is_missing_in_every_row():
    model = {"bottom_mlp": [5]}
    old = trained((*FEW, "age"), model)
    place = old.model.tables["static_embeddings"].places()["age"]
    place.variable[place.first_row].assign(tf.zeros(3))
    np.testing.assert_allclose(scores(grown(old, FEW, model)), scores(old, {"age"}), atol=1e-6)


def test_ftrl_keeps_what_was_folded_into_its_bias():
    settings = {"training": {"linear_optimizer": {"name": "ftrl", "l1": 0.1, "l2": 2, "beta": 1}}}
    old = build(("tags", *FEW, "age"), {"deep": False}, **settings)
    step(old)
    new = grown(old, FEW, {"deep": False}, **settings)
    bias = new.model.linear["bias"]
    folded = bias.numpy()
    assert abs(folded - old.model.linear["bias"].numpy()) > 1e-3
    new.model.optimizers["linear"].apply_gradients([(tf.zeros(1), bias)])
    np.testing.assert_allclose(bias.numpy(), folded, atol=1e-6)


def test_optimizer_state_follows_its_weights_and_is_fresh_for_new_ones():
    old = trained(("site", "user", "price"), {})
    new = grown(old, ("tab", "site", "seen", "user", "age", "price"), {"embedding_dim": 4})
    for key, slot in (("top 0", "v"), ("cross 1 down", "m"), ("linear", "accumulator")):
        before, after = (
            dict(
                zip(
                    layer.inputs,
                    w.model.optimizers[layer.optimizer].get_slot(layer.kernel, slot).numpy().tolist(),
                    strict=True,
                )
            )
            for w in (old, new)
            for layer in [w.layers[key]]
        )
        assert {name: after[name] for name in before} == before
        assert {x for name in after.keys() - before for x in after[name]} == {10 if key == "linear" else 0}

    def accumulators(wiring):
        static, dynamic = wiring.model.tables_of("embeddings")
        place = static.places()["site"]
        rows = static.optimizer.get_slot(place.variable, "accumulator")[place.first_row :][:6]
        own = dynamic.groups[0].rows
        return np.vstack([rows, np.sort(own.matrices["accumulator"].numpy()[1 : own.used.numpy()], axis=0)])

    np.testing.assert_array_equal(
        accumulators(new), np.pad(accumulators(old), [(0, 0), (0, 1)], constant_values=3)
    )


def test_the_optimizer_of_a_first_dynamic_table_counts_on_from_the_earlier_steps():
    new = grown(trained(FEW, {}), (*FEW, "user"), {})
    assert new.model.tables["dynamic_embeddings"].groups[0].rows.optimizer.iterations.numpy() == STEPS
