import os
from collections import Counter
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest

from clickrank import storage
from clickrank.config import load_config
from clickrank.errors import ClickrankError
from clickrank.logs.reader import find_files, read_log
from components.exports import export_periods
from tests.cloud.big_query_server import BigQueryServer

FIELDS = [
    {"name": "shown", "type": "TIMESTAMP"},
    {"name": "click", "type": "BOOLEAN"},
    {"name": "price", "type": "NUMERIC"},
    {"name": "ad", "type": "INTEGER"},
    {"name": "tags", "type": "STRING", "mode": "REPEATED"},
]
KINDS = {"shown": "time", "click": "label", "price": "dense", "ad": "categorical", "tags": "multi_hot"}
MARCH = datetime(2026, 3, 1, tzinfo=UTC)
QUERY = "SELECT * FROM log WHERE shown >= '{start}' AND shown < '{end}'"


@pytest.fixture
def big_query(monkeypatch):
    rows = [
        (MARCH + timedelta(hours=hours), hours == 1, price, 2**60 + hours, ["a", "b"])
        for hours, price in ((1, "1.25"), (23, None), (49, "3"))
    ]
    with BigQueryServer(FIELDS, rows) as server:
        monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", server.url)
        yield server


@pytest.fixture
def config(tmp_path):
    return config_in(tmp_path)


def config_in(folder, *more):
    columns = [{"name": name, "kind": kind} for name, kind in KINDS.items()]
    sets = [f"data.columns={columns}", f'data.query="{QUERY}"', "window.train_days=2", "vertex.project=payer"]
    return load_config(data=str(folder / "exported"), as_of="2026-03-03", sets=[*sets, *more])


def test_each_period_is_exported_once_with_its_types_and_an_empty_one_is_asked_again(big_query, config):
    for _ in range(2):
        export_periods(config, [])
    bounds = [(MARCH + timedelta(days=day)).isoformat() for day in range(4)]
    asked = [("payer", QUERY.format(start=bounds[day], end=bounds[day + 1])) for day in (0, 1, 1, 2)]
    assert sorted(big_query.asked) == asked
    assert storage.children(config.data.path) == ["2026-03-01.parquet", "2026-03-03.parquet"]
    parts = [parsed.rows for uri in find_files(config.data.path) for parsed in read_log(uri, config.data)]
    rows = pa.concat_tables(map(pa.table, parts)).to_pydict()
    assert (rows["click"], rows["price"]) == ([1, 0, 0], [1.25, None, 3])
    assert (rows["ad"][0], rows["tags"][0]) == (str(2**60 + 1), ["a", "b"])


def test_a_period_is_exported_again_once_its_slow_label_is_in(big_query, tmp_path):
    config = config_in(tmp_path, "data.columns.buy={kind: label, delay: 2d}", "window.train_days=4")
    export_periods(config, [])
    for day, written in (("01", MARCH + timedelta(days=2.9)), ("03", MARCH + timedelta(days=5.1))):
        os.utime(f"{config.data.path}/2026-03-{day}.parquet", (written.timestamp(),) * 2)
    big_query.asked.clear()
    for _ in range(2):
        export_periods(config, [])
    asked = Counter(query.split("'")[1][:10] for _, query in big_query.asked)
    assert (asked["2026-03-01"], asked["2026-03-03"]) == (1, 0)


def test_a_refusal_names_the_roles(big_query, config):
    big_query.fail("query", 403, "Access Denied.")
    with pytest.raises(ClickrankError, match=r"(?s)Access Denied.*bigquery\.jobUser"):
        export_periods(config, [])
