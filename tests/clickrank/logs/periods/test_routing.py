import numpy as np
import pandas as pd
import pytest

from clickrank.config.data import DataConfig
from clickrank.logs.periods import routing
from clickrank.logs.periods.by_time import ByPeriod
from clickrank.logs.periods.names import period_name
from clickrank.logs.periods.parsed_log import ParsedLog
from clickrank.logs.periods.routing import Holdout
from clickrank.schema.task import Task
from clickrank.storage.parquet import read_table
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


def requests(log, router, folder):
    targets = {way: ParsedLog(str(folder / str(way))) for way in (0, 1)}
    for number, route in enumerate(routing.routes(log, router, targets)):
        route.follow(number)
    for target in targets.values():
        routing.gather(target)
    assert sum(target.rows for target in targets.values()) == log.rows
    return [
        {int(r) for uri in target.files for r in read_table(uri)["request"].to_pylist()}
        for target in targets.values()
    ]


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("without", [(), ("time",)])
def test_no_tail_cuts_through_a_request(tmp_path, without, shuffled):
    log, task = stored(tmp_path, without=without, shuffled=shuffled)
    rest, held = requests(log, Holdout.tail(task, 0.1234, log), tmp_path)
    assert not rest & held
    assert len(held) == pytest.approx(86, abs=25 if shuffled and without else 1)
    assert max(rest) < min(held) or (shuffled and without)


def test_a_share_takes_whole_requests_whatever_their_labels(tmp_path):
    found = []
    for flipped in (False, True):
        log, task = stored(tmp_path / str(flipped), flipped=flipped)
        found.append(requests(log, Holdout.share(task, 0.2, "day_1"), tmp_path / str(flipped)))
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
    shares = ByPeriod(task, hours, delay).shares(log.files[0], 0)
    assert {period_name(share.start, hours): share.rows // 7 for share in shares} == expected
