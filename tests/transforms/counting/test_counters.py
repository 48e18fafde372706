"""Counters on rows few enough to count by hand."""

import itertools
import math

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

from clickrank.schema.columns import Column
from clickrank.schema.counters import NEW, NO_HISTORY, CounterLayout
from clickrank.schema.task import Task
from tests.clickrank.logs.periods.stored_days import piece_of
from transforms.counting.counters import (
    CountedPart,
    CountedPeriod,
    Counting,
    KnownCounts,
    load_table,
    served_uri,
)
from transforms.graph.served_counters import ServedCounters
from transforms.keys import keys_of

TASK = Task.of([Column(name="click", kind="label"), Column(name="time", kind="time")])
LAYOUT = CounterLayout(counters=(("item",), ("item", "site")), half_lives=(1.0, 24.0), smoothing=1)


def table(items, clicks, hours):
    times = pa.array(np.array(hours, float) * 3_600_000, pa.int64()).cast(pa.timestamp("ms"))
    return pa.table(
        {"item": items, "site": ["s"] * len(items), "click": pa.array(clicks, pa.int8()), "time": times}
    )


def random_periods(seed, count=5):
    random = np.random.default_rng(seed)
    return [
        table(
            [f"i{n}" for n in random.integers(hour, hour + 9, 60)],
            random.integers(0, 2, 60),
            hour + random.integers(0, 4, 60) / 4,
        )
        for hour in range(count)
    ]


@pytest.fixture
def count(tmp_path):
    numbers = itertools.count()

    def run(
        periods, *, first=0, earlier=None, held=None, settled=None, max_keys=99, task=TASK, layout=LAYOUT
    ):
        """`held` is more rows of the last period, which only read the counters."""
        folder, counted = tmp_path / str(next(numbers)), []
        for at, rows in enumerate(periods):
            pieces = [
                (rows[:20], True),
                (rows[20:], True),
                *([(held, False)] if held and rows is periods[-1] else []),
            ]
            parts = [
                CountedPart(piece_of(piece, f"{folder}/{at}-{n}"), adds, adds)
                for n, (piece, adds) in enumerate(pieces)
                if len(piece)
            ]
            counted.append(CountedPeriod(first + at, first + at + 1, parts, True))
        settled, parent = len(periods) if settled is None else settled, earlier and earlier.base_dir
        counting = Counting(
            task, layout, max_keys, 1, counted, keys_of, 0, parent, settled, *[str(folder)] * 3
        )
        for at, period in enumerate(counted):
            for part in range(len(period.parts)):
                counting.tally(at, part)
        for counter in range(2):
            counting.advance(counter)
        return counting

    return run


def counts_of(counting, period, rows):
    return KnownCounts.before(period, counting.folder, counting.layout, keys_of)(
        rows.combine_chunks().to_batches()[0]
    )


def served(counting, rows):
    raw = {name: tf.constant(rows[name].to_pylist()) for name in ("item", "site")}
    return ServedCounters(LAYOUT, counting.folder)(raw).numpy()


def test_by_hand(count):
    first, second = table(["a", "a", "b"], [1, 0, 0], [0, 1, 1]), table(["a", "c"], [0, 1], [1.5, 1.5])
    counting = count([first, second])
    assert (
        counts_of(counting, 0, first)[:, LAYOUT.place(("item",))].tolist() == [[0, 0, 0, 0, NO_HISTORY]] * 3
    )
    a, c = counts_of(counting, 1, second)
    # At a half-life of one hour, a has 1.5 impressions and 0.5 clicks, and all items 2.5 and 0.5.
    assert a[[0, 1, 3, 5]] == pytest.approx([1, math.log(2.5), math.log((0.5 + 1) / (1.5 * 0.2 + 1)), 1])
    assert c[1:].tolist() == [0, 0, 0, 0, NEW] * 2


def test_a_rows_counts_hold_nothing_of_its_own_period_or_a_later_one(count):
    periods, others = random_periods(0), random_periods(1)
    flipped = periods[2].set_column(2, "click", pa.array(1 - periods[2]["click"].to_numpy()))
    before, after = count(periods), count([*periods[:2], flipped, *others[3:]])
    np.testing.assert_array_equal(counts_of(before, 2, periods[2]), counts_of(after, 2, periods[2]))
    assert not np.array_equal(served(before, periods[4]), served(after, periods[4]))


def test_the_export_serves_what_the_next_period_trains_on(count):
    periods = random_periods(0)
    np.testing.assert_array_equal(
        served(count(periods[:4]), periods[4]), counts_of(count(periods), 4, periods[4])
    )


def test_one_period_at_a_time_gives_what_all_at_once_do_and_counts_a_holdout_once(count):
    periods = random_periods(0)
    holdout_waits = count([*periods[:2], periods[2][:40]], held=periods[2][40:], settled=2)
    np.testing.assert_array_equal(
        served(holdout_waits, periods[3]), served(count([*periods[:2], periods[2][:40]]), periods[3])
    )
    goes_on = count(periods[2:], first=2, earlier=holdout_waits)
    np.testing.assert_allclose(served(goes_on, periods[4]), served(count(periods), periods[4]), atol=1e-6)


def test_periods_that_left_the_window_before_their_holdouts_were_added_stay_counted(count):
    periods = random_periods(0)
    after_a_gap = count(periods[4:], first=4, earlier=count(periods[:4], settled=2))
    np.testing.assert_allclose(served(after_a_gap, periods[3]), served(count(periods), periods[3]), atol=1e-6)


def test_a_full_counter_keeps_the_ids_that_are_shown_most(count):
    crowd = table(["often"] * 5 + [f"once{n}" for n in range(30)], [0] * 35, [0.5] * 35)
    counting = count([crowd, crowd], max_keys=3)
    assert len(load_table(served_uri(counting.folder, 0)).keys) == 3
    ages = served(counting, crowd)[:, LAYOUT.place(("item",)).stop - 1]
    assert ages[0] == 1.5


def test_an_evicted_id_is_not_new_in_training_in_the_export_or_when_it_returns(count):
    crowd = table(["often"] * 5 + [f"once{n}" for n in range(30)], [0] * 35, [0.5] * 35)
    returning = table(["once7"] * 30 + ["once8"] * 30 + ["fresh"] * 30, [0] * 90, [2.5] * 90)
    asked = pa.concat_tables([crowd, table(["never"], [0], [1.5])])
    age = LAYOUT.place(("item",)).stop - 1
    counting = count([crowd, crowd], max_keys=3)
    assert counts_of(counting, 1, asked)[:, age].tolist() == [0.5] * 35 + [NEW]
    assert served(counting, asked)[:, age].tolist() == [1.5] * 35 + [NEW]
    goes_on = count([returning], first=2, earlier=counting, max_keys=3)
    assert served(goes_on, asked)[:, age].tolist() == [2.5] * 35 + [NEW]
    assert served(goes_on, returning)[-1, age] == 0.5


def test_a_model_that_has_met_no_counts_is_served_none(count):
    [only] = random_periods(0, 1)
    assert set(served(count([only]), only)[:, -1]) == {NO_HISTORY}


def test_a_further_label_is_counted_by_its_own_outcome(count):
    task = Task.of([TASK.label, TASK.time, Column(name="buy", kind="label", given="click")])
    layout = CounterLayout(
        counters=(("item",), ("item", "buy")), half_lives=(1.0,), smoothing=1, labels=("buy",)
    )
    # The last row's purchase is not known, so it does not count. Three of four clicks have a known outcome,
    # so the row without a click counts as 0.75. The rate is then that of a click times that of buying.
    rate = 4 / 5 * 2 / 3
    rows = table(["a", "a", "b", "b", "b"], [1, 1, 1, 0, 1], [1] * 5)
    rows = rows.append_column("buy", pa.array([1, 1, 0, None, None], pa.int8()))
    counts = counts_of(count([rows, rows], task=task, layout=layout), 1, rows.select(["item"]))
    a, b = counts[1:3, layout.place(("item", "buy"))]
    assert a == pytest.approx([math.log(3), math.log((2 + 1) / (2 * rate + 1)), 0])
    assert b == pytest.approx([math.log(2.75), math.log((0 + 1) / (1.75 * rate + 1)), 0])
