import functools

import numpy as np
import pytest
import tensorflow as tf

from tests.trainer.embeddings.dynamic.rig import ONE, TWO, admitted, batch, build, read, step, train

ADAM = {"name": "adam"}


def state(tables):
    """By (table, key): the id's row and its optimizer state, or None while it waits."""
    found = {}
    for group in tables.groups:
        matrices = np.hstack([matrix.numpy() for matrix in group.rows.matrices.values()])
        for (table, key), (row, *_) in zip(*group.index.entries(), strict=True):
            found[group.names[table], key] = matrices[row].tolist() if row else None
    return found


def test_an_id_is_admitted_at_its_nth_sighting_within_or_across_steps():
    tables = train(build(admit_after=3), [1, 1, 1, 2, 2, 3])
    assert admitted(tables, [1, 2, 3]) == [1]
    assert admitted(train(tables, [2, 3]), [1, 2, 3]) == [1, 2]
    assert tables.statistics() == {"ad": {"size": 2, "admitted": 2, "evicted": 0}}


def test_the_cap_holds_within_a_step_and_for_each_table():
    tables = build(TWO, max_rows=10)
    step(tables, batch([[key, key % 4] for key in range(25)]))
    assert [counts["size"] for counts in tables.statistics().values()] == [10, 4]
    tables.maintain()
    assert tables.statistics() == {
        "ad": {"size": 9, "admitted": 10, "evicted": 1},
        "user": {"size": 4, "admitted": 4, "evicted": 0},
    }


def test_a_full_table_that_turns_no_id_away_evicts_none():
    assert admitted(train(build(max_rows=3), [1, 2, 3], [1, 2]), [1, 2, 3]) == [1, 2, 3]


@pytest.mark.parametrize(("by", "left"), [("frequency", [1, 3, 4]), ("age", [2, 3, 4])])
def test_a_full_table_evicts_the_rarest_or_the_oldest(by, left):
    tables = train(build(max_rows=3, evict_by=by), [1, 1, 1], [2], [3, 3], [4], [4])
    assert admitted(tables, [1, 2, 3, 4]) == left


def test_an_id_that_was_frequent_long_ago_makes_way_in_the_end():
    tables = train(build(max_rows=2), [1] * 12)
    assert admitted(train(tables, [2, 2], [3, 3], [3]), [1]) == [1]
    assert not admitted(train(tables, *([key, key] for key in range(4, 20))), [1])


def test_ids_past_the_age_limit_are_forgotten_with_their_counts():
    tables = train(build(max_age=2, admit_after=2), [1, 1, 2, 2, 3], [2])
    assert admitted(tables, [1, 2]) == [1, 2]
    assert admitted(train(tables, [2], [1, 3]), [1, 2, 3]) == [2]
    assert tables.statistics()["ad"] == {"size": 1, "admitted": 2, "evicted": 1}


def test_eviction_moves_rows_with_their_state_and_a_freed_row_starts_afresh():
    tables = build(ONE, ADAM, max_age=1)
    step(tables, batch(range(8)))
    step(tables, batch([1, 6, 7]))
    before = state(tables)
    tables.maintain()
    assert state(tables) == {("ad", key): before["ad", key] for key in (1, 6, 7)}
    fresh = train(build(ONE, ADAM), [100], [100])
    assert state(train(tables, [9]))["ad", 9] == state(train(fresh, [9]))["ad", 9]


def test_memory_stays_flat_under_a_stream_of_new_ids():
    tables = build(TWO, max_rows=50, admit_after=2, initial_size=1)
    (group,), sizes = tables.groups, []
    run = tf.function(functools.partial(step, tables), autograph=False)
    for at in range(120):
        keys = np.r_[0:20, 0:40] + 40 * at
        run(batch(np.c_[keys, keys % 30]))
        tables.maintain()
        sizes.append((int(group.rows.capacity), len(group.index.export()[0])))
    assert max(sizes[20:]) == max(sizes[10:20]) <= (101, 512)
    counts = tables.statistics()["ad"]
    assert counts["evicted"] == counts["admitted"] - counts["size"] > 500
    rows = sorted(row for row in group.index.entries()[1][:, 0] if row)
    assert rows == list(range(1, counts["size"] + 30 + 1))


def test_a_restored_run_continues_exactly(tmp_path):
    days = np.random.default_rng(0).integers(0, 40, (8, 16, 2))
    settings = {"max_rows": 12, "admit_after": 2, "initial_size": 1, "max_age": 4}
    unbroken = train(build(TWO, ADAM, **settings), *days[:4])
    path = tf.train.Checkpoint(unbroken).write(str(tmp_path / "checkpoint"))
    resumed, served = build(TWO, ADAM, **settings), build(TWO, trains=False, **settings)
    tf.train.Checkpoint(resumed).read(path).assert_consumed()
    tf.train.Checkpoint(served).read(path).expect_partial().assert_existing_objects_matched()
    np.testing.assert_array_equal(read(served, days[3]), read(unbroken, days[3]))
    assert state(train(resumed, *days[4:])) == state(train(unbroken, *days[4:]))
    assert resumed.statistics() == unbroken.statistics()


@pytest.mark.parametrize("settings", [{}, {"tables": {"user": {"max_rows": 500}}}], ids=["same", "regrouped"])
def test_a_warm_start_keeps_keys_rows_counts_and_optimizer_state(settings):
    first, second = [[1, 1], [1, 2], [2, 2], [3, 3], [3, 4]], [[2, 1], [1, 2], [5, 5]]
    live, warm = train(build(TWO, ADAM, admit_after=2), first), build(TWO, ADAM, admit_after=2, **settings)
    warm.carry_over(live, {})
    assert warm.statistics()["ad"] == {"size": 2, "admitted": 0, "evicted": 0}
    assert state(warm) == state(live)
    assert state(train(warm, second)) == state(train(live, second))


def test_after_a_warm_start_on_new_ids_the_old_ids_read_as_before():
    live, warm = train(build(ONE, ADAM), range(50), range(25)), build(ONE, ADAM, initial_size=1)
    warm.carry_over(live, {})
    train(warm, range(100, 400), range(100, 400))
    np.testing.assert_array_equal(read(warm, range(50)), read(live, range(50)))
    assert warm.statistics()["ad"] == {"size": 350, "admitted": 300, "evicted": 0}


def test_a_warm_start_meets_a_lower_cap_and_another_optimizer():
    live, warm = train(build(ONE, ADAM), [1, 2, 2, 3, 3, 4]), build(max_rows=2)
    warm.carry_over(live, {})
    assert state(warm) == {
        ("ad", key): pytest.approx(state(live)["ad", key][:3] + [0.1] * 3) for key in (2, 3)
    }
