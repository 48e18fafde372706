import collections
import functools

import numpy as np
import pytest
import tensorflow as tf

from clickrank.schema.batch import PADDING
from clickrank.schema.feature_spec import Feature
from tests.trainer.embeddings.dynamic.rig import (
    ONE,
    SHARED,
    TWO,
    WIDTH,
    batch,
    build,
    loss,
    part,
    read,
    step,
    train,
)
from trainer.embeddings.dynamic.embeddings import DynamicEmbeddings

OPTIMIZERS = [
    {"name": "sgd", "learning_rate": 0.05},
    {"name": "adagrad", "learning_rate": 0.3, "initial_accumulator": 0.5},
    {"name": "adam", "schedule": {"warmup_steps": 3, "floor": 0.01}, "learning_rate": 0.1},
    {"name": "ftrl", "learning_rate": 0.3, "l1": 0.5, "l2": 0.1, "l2_shrinkage": 0.1, "beta": 0.1},
]
KEYS = np.r_[0, 1, 2**63 - 1, np.random.default_rng(0).integers(0, 2**63, 27)]


def traced(tables):
    return tf.function(functools.partial(step, tables), autograph=False)


def shared_batches():
    """Places in KEYS: new ones in every step, repeats within and across columns, lists of 0 to 4 tokens."""
    random = np.random.default_rng(1)
    for known in range(5, 31, 5):
        places = random.integers(0, known, (5, 5))
        places[np.arange(5) > np.arange(5)[:, None]] = PADDING
        yield places


@pytest.mark.parametrize("mode", ["eager", "function"])
@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=lambda settings: settings["name"])
def test_a_shared_table_matches_an_ordinary_one_step_for_step(optimizer, mode):
    plan = part(SHARED, optimizer, initial_size=2)
    tables, starts = DynamicEmbeddings(plan), build(SHARED)
    everything = np.c_[KEYS, np.full((len(KEYS), 4), PADDING)]
    ordinary = tf.Variable(step(starts, batch(everything))[:, :WIDTH])
    reference, seen = plan.new_optimizer(), np.zeros(len(KEYS), bool)
    run = traced(tables) if mode == "function" else functools.partial(step, tables)
    for places in shared_batches():
        lists = tf.ragged.boolean_mask(places[:, 1:], places[:, 1:] != PADDING)
        with tf.GradientTape() as tape:
            means = tf.math.unsorted_segment_mean(tf.gather(ordinary, lists.values), lists.value_rowids(), 5)
            expected = tf.concat([tf.gather(ordinary, places[:, 0]), means], axis=1)
            total = loss(expected)
        reference.apply_gradients([(tape.gradient(total, ordinary), ordinary)])
        values = run(batch(np.where(places == PADDING, PADDING, KEYS[places])))
        seen[places[places != PADDING]] = True
        np.testing.assert_allclose(values, expected, atol=1e-5)
        np.testing.assert_allclose(read(tables, everything)[:, :WIDTH], ordinary * seen[:, None], atol=1e-5)
    assert tables.statistics() == {"items": {"size": seen.sum(), "admitted": seen.sum(), "evicted": 0}}


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=lambda settings: settings["name"])
def test_a_step_reads_the_tables_once(optimizer):
    tables = build([*SHARED, Feature(name="user", table="user", start=5)], optimizer)
    graph = traced(tables).get_concrete_function(batch([[1, 1, 2, 2, PADDING, 1]])).graph
    weights = tables.groups[0].rows.weights.handle
    (handle,) = (inner for outer, inner in graph.captures if outer is weights)
    reads = collections.Counter(op.type for op in handle.consumers())
    assert (reads["ResourceGather"], reads["ReadVariableOp"]) == (1, 0)
    assert [op.type for op in graph.get_operations()].count("LookupTableFindV2") == 1


def test_the_update_asks_the_index_nothing(monkeypatch):
    tables = build(SHARED)
    index, asked = tables.groups[0].index, []
    monkeypatch.setattr(index, "lookup", lambda ids, find=index.lookup: asked.append(len(ids)) or find(ids))
    step(tables, batch([[7, 7, 8, 7, PADDING], [8, 9, PADDING, PADDING, PADDING]]))
    assert asked == [3]


def test_one_key_has_a_row_of_its_own_in_each_table():
    tables = train(build(TWO, initializer=0), [[5, 5], [6, 7]])
    both, crossed = read(tables, [[5, 5], [7, 6]])
    assert both.all()
    assert (both[:WIDTH] != both[WIDTH:]).all()
    assert not crossed.any()


def test_keys_that_differ_in_one_bit_never_collide():
    keys = [0, *(1 << bit for bit in range(63))]
    assert len(np.unique(read(train(build(initializer=0), keys), keys), axis=0)) == 64


def test_reading_never_inserts_and_an_unknown_id_gets_the_default():
    tables = train(build(default=0.5, admit_after=2), [1, 1, 2])
    for _ in range(3):
        assert (read(tables, [2, 3]) == 0.5).all()
    train(tables, [3])
    assert tables.statistics()["ad"]["size"] == 1
    assert (read(tables, [2, 3]) == 0.5).all()


def test_values_follow_the_slots_whatever_the_settings():
    features = [
        Feature(name="a", table="a", start=0, length=2, multi_hot=True, combiner="sum"),
        Feature(name="b", table="b", start=2),
        Feature(name="c", table="c", start=3, length=2, multi_hot=True),
    ]
    tables = build(features, initializer=1, tables={"b": {"width": 2, "initializer": 5}})
    values = step(tables, batch([[1, 2, 3, 4, 5], [PADDING, PADDING, 3, PADDING, PADDING]]))
    assert (len(tables.groups), tables.widths) == (2, (3, 2, 3))
    assert values.numpy().tolist() == [[2, 2, 2, 5, 5, 1, 1, 1], [0, 0, 0, 5, 5, 0, 0, 0]]


def test_a_batch_may_hold_padding_alone():
    tables = build([Feature(name="tags", table="tags", start=0, length=2, multi_hot=True)])
    assert traced(tables)(batch([[PADDING, PADDING]])).numpy().tolist() == [[0, 0, 0]]
    assert tables.statistics()["tags"]["size"] == 0


def test_the_initial_size_applies_to_the_optimizers_state_and_the_estimate():
    plan = part(ONE, {"name": "adam"}, initial_size=5000)
    (tables,) = DynamicEmbeddings(plan).groups
    state = [matrix.numpy() for matrix in tables.rows.matrices.values()]
    assert [matrix.shape for matrix in state] == [(5001, WIDTH)] * 3
    held = sum(np.asarray(array).nbytes for array in [*state, *tables.index.export()])
    assert DynamicEmbeddings.estimate_bytes(plan) == pytest.approx(held, rel=0.001)


def test_the_linear_part_starts_at_zero_and_counts_what_l1_leaves_there():
    tables = build(ONE, {"name": "ftrl", "l1": 1}, name="linear", initializer=3, default=1, width=4)
    assert step(tables, batch([1, 2, 3])).numpy().tolist() == [[0], [0], [0]]
    assert tables.count_weights() == (1, 3)
    assert read(tables, [9]).tolist() == [[0]]


def test_it_trains_in_a_loop_under_a_strategy():
    strategy = tf.distribute.OneDeviceStrategy("CPU:0")
    with strategy.scope():
        tables = build(initial_size=1)

    def body(at):
        strategy.run(lambda: step(tables, {"keys": tf.range(at, at + 3)[:, None]}))
        return [at + 1]

    tf.function(lambda: tf.while_loop(lambda at: at < 4, body, [np.int64(0)]), autograph=False)()
    expected = train(build(), *(range(at, at + 3) for at in range(4)))
    np.testing.assert_allclose(read(tables, range(7)), read(expected, range(7)), rtol=1e-5)
