"""Live counts and histories, against a count by hand."""

import numpy as np
import pyarrow as pa
import pytest

from clickrank.live.counts import counts_at, live_block, merge, tally
from clickrank.live.history import history_at, list_clicks, merge_clicks, user_keys, with_history
from clickrank.live.keys import live_keys
from clickrank.live.shipped import FOLDER, Shipped, load_shipped
from clickrank.schema.columns import Column
from clickrank.schema.live import DAY, WINDOWS, HistoryLayout

NOW = 29_000_000


def history_layout(order="newest_last"):
    column = Column(name="seen", kind="sequence", of="item", max_length=3, order=order)
    return HistoryLayout(column=column, user="user", item="item", minutes=DAY)


@pytest.mark.parametrize("seed", range(3))
def test_counts_are_those_of_the_windows_before_the_cutoff_however_the_events_are_split(seed):
    random = np.random.default_rng(seed)
    keys, clicked = random.integers(0, 40, 900), random.integers(0, 2, 900)
    minutes = NOW + random.integers(0, 3 * DAY, 900)
    asked, cutoffs = (
        np.append(keys[:200], 99),
        np.append(minutes[:200] + random.choice([0, 1, 10, DAY], 200), NOW),
    )
    expected = []
    for key, cutoff in zip(asked, cutoffs, strict=True):
        ago = cutoff - minutes
        inside = [(keys == key) & (ago > 0) & (ago <= window) for window in WINDOWS]
        ages = [ago[inside[-1]].max(initial=0), DAY + 1 - ago[inside[-1]].min(initial=DAY + 1)]
        expected.append([total for own in inside for total in (own.sum(), clicked[own].sum())] + ages)
    pieces = [tally(keys[at::3], minutes[at::3], np.ones(300), clicked[at::3]) for at in range(3)]
    for several in (pieces, [merge(pieces)], [merge([]), *pieces]):
        np.testing.assert_array_equal(counts_at(several, asked, cutoffs), expected)


def test_keys_tell_ids_columns_and_orders_apart_and_never_change():
    columns = {"a": pa.array(["x", "y", None, ""]), "b": pa.array(["x"])}
    keys = live_keys(columns, [(), ("a",), ("b",), ("a", "b"), ("b", "a")], 4)
    assert (len(set(keys[0])), len(np.unique(keys)), keys[2].tolist()) == (5, 11, keys[3].tolist())
    assert keys[0, 3] == 7973228620523335347
    block = live_block([tally(keys, np.full(4, NOW), np.ones(4), np.array([1, 0, 0, 0]))], keys[:1], NOW + 1)
    assert block.reshape(5, -1)[:, :2].tolist() == [[4, 1], [1, 1], [4, 1], [1, 1], [1, 1]]


def test_a_flood_of_new_ids_does_not_push_out_busy_or_recent_ones():
    keys, minutes = np.array([7, 7, *range(100, 200)]), NOW + np.arange(102)
    kept = tally(keys, minutes, np.ones(102), np.zeros(102)).trimmed(4)
    assert kept.columns()[0].tolist() == [7, 7, 198, 199]
    assert kept.since(NOW + 1).columns()[0].tolist() == [7, 198, 199]


def test_a_history_is_the_last_items_before_the_cutoff(tmp_path):
    users = user_keys(pa.array(["u"] * 6 + ["v", None]))
    minutes, items = NOW + np.array([-DAY, 1, 2, 3, 4, 9, 1, 1]), pa.array(list("zabcdefg"))
    pieces = [list_clicks(users[at::2], minutes[at::2], items.take(np.arange(at, 8, 2))) for at in range(2)]
    Shipped(clicks=merge_clicks(pieces), end=NOW).save(f"{tmp_path}/{FOLDER}")
    asked, cutoffs = user_keys(pa.array(["u", "u", "v", None, "w"])), NOW + np.array([2, 9, 9, 9, 9])
    for several in (pieces, [load_shipped(str(tmp_path)).clicks]):
        for order, last in (("newest_last", "bcd"), ("newest_first", "dcb")):
            lists = history_at(several, asked, cutoffs, history_layout(order))
            assert lists.to_pylist() == [["a"], list(last), ["f"], [], []]
    assert history_at([], asked, cutoffs, history_layout()).to_pylist() == [[]] * 5


def test_a_history_in_the_row_wins():
    rows = with_history(pa.record_batch({"seen": [["own"], []]}), history_layout(), pa.array([["a"], ["b"]]))
    assert rows["seen"].to_pylist() == [["own"], ["b"]]
