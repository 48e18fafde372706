import numpy as np
import pandas as pd
import pytest

from clickrank.config.data import DataConfig
from clickrank.logs.periods.by_time import ByPeriod
from clickrank.logs.periods.holdout import Holdout
from clickrank.logs.periods.names import period_name
from clickrank.logs.periods.pieces import RowFilter
from clickrank.logs.periods.rows import select, tail
from clickrank.mapping import inline
from clickrank.schema.task import Task
from tests.clickrank.logs.periods.stored_days import store_day

KINDS = {"click": "label", "item": "categorical", "request": "group", "time": "time"}


def stored(folder, *, without=(), shuffled=False, zone="UTC", flipped=False):
    """700 requests of seven rows, one each minute from 18:00 UTC."""
    request = np.repeat(np.arange(700), 7)
    times = pd.Timestamp("2026-03-28 18:00", tz="UTC") + pd.to_timedelta(request, "min")
    table = pd.DataFrame(
        {"click": (np.arange(4900) + flipped) % 2, "item": "a", "request": request, "time": times}
    )
    table = table.sample(frac=1, random_state=0) if shuffled else table
    folder.mkdir(exist_ok=True)
    table.drop(columns=list(without)).to_csv(folder / "log.csv", index=False)
    columns = [
        {"name": n, "kind": k} | ({"zone": zone} if k == "time" else {})
        for n, k in KINDS.items()
        if n not in without
    ]
    data = DataConfig(columns=columns)
    return store_day(
        folder / "log.csv", folder / "whole", data, chunk_bytes=1 << 25 if shuffled else 40_000
    ), Task.of(data.columns)


def requests(log, holdout, task):
    sides = select([(log, RowFilter(holdout=holdout, held=held)) for held in (False, True)], task, inline)
    assert sum(side.rows for side in sides) == log.rows
    assert sum(side.clicks("click") for side in sides) == log.clicks("click")
    return [{int(r) for piece in side.pieces for r in piece.read()["request"].to_pylist()} for side in sides]


def test_a_range_of_rows_has_its_own_figures_and_writes_nothing(tmp_path):
    log, task = stored(tmp_path)
    before = sorted(tmp_path.rglob("*"))
    [rows] = select([(log, RowFilter(start=701, stop=3500))], task, inline)
    assert (rows.rows, rows.clicks("click"), rows.statistics["item"].present) == (2799, 1400, 2799)
    assert {int(r) for r in rows.sample["request"].to_pylist()} == set(range(100, 500))
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("without", [(), ("time",)])
def test_no_tail_cuts_through_a_request(tmp_path, without, shuffled):
    log, task = stored(tmp_path, without=without, shuffled=shuffled)
    rest, held = requests(log, tail(task, 0.1234, log), task)
    assert not rest & held
    assert len(held) == pytest.approx(86, abs=25 if shuffled and without else 1)
    assert max(rest) < min(held) or (shuffled and without)


def test_a_share_takes_whole_requests_whatever_their_labels(tmp_path):
    found = []
    for flipped in (False, True):
        log, task = stored(tmp_path / str(flipped), flipped=flipped)
        found.append(requests(log, Holdout.share(task, 0.2, "day_1"), task))
    assert found[0] == found[1]
    assert not found[0][0] & found[0][1]
    assert len(found[0][1]) == pytest.approx(140, abs=30)


@pytest.mark.parametrize(
    ("zone", "hours", "delay", "expected"),
    [
        ("UTC", 24, 0, {"2026-03-28": 360, "2026-03-29": 340}),
        ("UTC", 24, 3600, {"2026-03-28": 300, "2026-03-29": 400}),
        ("Asia/Kolkata", 24, 0, {"2026-03-28": 30, "2026-03-29": 670}),
        # The clocks go forward that night, so one period has five hours.
        ("Europe/Paris", 6, 0, {"2026-03-28T18": 300, "2026-03-29T00": 300, "2026-03-29T06": 100}),
    ],
)
def test_periods_follow_the_zone_and_the_label_delay(tmp_path, zone, hours, delay, expected):
    log, task = stored(tmp_path, shuffled=True, zone=zone)
    shares = ByPeriod(task, hours, delay).shares(log.pieces[0].uri, 0)
    assert {period_name(share.start, hours): share.rows // 7 for share in shares} == expected
