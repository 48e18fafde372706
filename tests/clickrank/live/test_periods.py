"""A log's rows get what a server would have had, however the work is split."""

import numpy as np
import pyarrow as pa
import pytest

from clickrank.live import periods as module
from clickrank.live.answers import answers_for
from clickrank.live.counts import live_block, tally
from clickrank.live.history import history_at, list_clicks, user_keys
from clickrank.live.keys import live_keys
from clickrank.live.periods import LoggedPeriod, PointInTime, part_file, read_group
from clickrank.live.shipped import buckets_in
from clickrank.mapping import inline
from clickrank.schema.columns import Column
from clickrank.schema.live import DAY, HistoryLayout, LiveLayout
from clickrank.schema.task import Task
from clickrank.storage.parquet import write_table

TASK = Task.of([Column(name="click", kind="label"), Column(name="time", kind="time")])
SEEN = Column(name="seen", kind="sequence", of="item", max_length=3)
HISTORY = HistoryLayout(column=SEEN, user="user", item="item", minutes=2 * DAY)
LAYOUT = LiveLayout(counters=((), ("item",), ("user", "item")), lag=90, history=HISTORY)
FIRST_HOUR, ROWS = 492_000, 90
random = np.random.default_rng(0)
TIMES = FIRST_HOUR * 3_600_000 + np.sort(random.integers(0, 4 * 86_400_000, 4 * ROWS))
LOG = pa.record_batch(
    {
        "click": pa.array(random.integers(0, 2, len(TIMES)), pa.int8()),
        "time": pa.array(TIMES, pa.timestamp("ms")),
        "user": random.choice(["a", "b", "c", None], len(TIMES)),
        "item": random.choice(list("defghij"), len(TIMES)),
    }
)
KEYS = live_keys({name: LOG[name] for name in LAYOUT.columns}, LAYOUT.counters, len(LOG))
BUCKETS = tally(KEYS, TIMES // 60_000, np.ones(len(LOG)), LOG["click"].to_numpy())


@pytest.fixture
def periods(tmp_path):
    found = []
    for day in range(4):
        rows = pa.table(LOG.filter(FIRST_HOUR // 24 + day == TIMES // 86_400_000))
        files = [f"{tmp_path}/{day}/part-{at}.parquet" for at in range(2)]
        for uri, part in zip(files, (rows[:1], rows[1:]), strict=True):
            write_table(part, uri)
        found.append(LoggedPeriod(str(day), FIRST_HOUR + 24 * day, files, len(rows)))
    return found


@pytest.mark.parametrize("partition_keys", [70, 10**6])
def test_each_row_gets_the_counts_and_the_history_before_its_cutoff(
    tmp_path, monkeypatch, periods, partition_keys
):
    monkeypatch.setattr(module, "_PARTITION_KEYS", partition_keys)
    found = []
    for answers in answers_for(LAYOUT, TASK):
        own = PointInTime(answers, periods, 24, f"{tmp_path}/store", "")
        own.answer(periods, f"{tmp_path}/scratch", inline)
        files = [part_file(own.answer_entry(period), uri) for period in periods for uri in period.files]
        found.append(pa.concat_tables(map(read_group, files))[0].to_pylist())
    cutoffs, users, clicked = LAYOUT.cutoff(TIMES), user_keys(LOG["user"]), LOG["click"].to_numpy() > 0
    blocks = [live_block([BUCKETS], KEYS[[at]], cutoff) for at, cutoff in enumerate(cutoffs)]
    np.testing.assert_array_equal(np.reshape(found[0], (len(LOG), -1)), np.vstack(blocks))
    clicks = list_clicks(users[clicked], TIMES[clicked] // 60_000, LOG["item"].filter(clicked))
    assert found[1] == history_at([clicks], users, cutoffs, HISTORY).to_pylist()


def test_a_period_is_read_once_and_the_last_day_is_shipped(tmp_path, monkeypatch, periods):
    monkeypatch.setattr(module, "_PARTITION_KEYS", 70)
    own = PointInTime(answers_for(LAYOUT, TASK)[0], periods, 24, f"{tmp_path}/store", "")
    own.answer(periods[-1:], f"{tmp_path}/scratch", inline)
    for path in tmp_path.glob("*/part-*.parquet"):
        path.unlink()
    own.answer(periods[-1:], f"{tmp_path}/scratch", inline)
    since = (FIRST_HOUR + 72) * 60 - 2
    shipped = buckets_in(own.last_events(since, f"{tmp_path}/scratch", inline))
    np.testing.assert_array_equal(shipped.columns(), BUCKETS.since(since).columns())
