"""One table gives the same tokens however it is saved."""

import json
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clickrank.config.data import DataConfig
from clickrank.logs.reader.faults import Faults
from clickrank.logs.reader.tokens import as_tokens, canonical_tokens
from clickrank.schema.columns import Column
from clickrank.schema.signature import ModelInputs
from tests.clickrank.logs.reader.logs import read, save

VALUE = {"name": "value", "kind": "categorical"}
COLUMNS = [{"name": "click", "kind": "label"}, VALUE]
EAST = timezone(timedelta(hours=2))
moments = st.datetimes(datetime(1971, 1, 1), datetime(2100, 1, 1)).map(lambda it: it.replace(microsecond=0))
cents = st.integers(-(10**8), 10**8).map(lambda number: Decimal(number).scaleb(-2))


def plain(number):
    return format(Decimal(str(number)).normalize() + 0, "f")


def instant(moment):
    return str(moment).removesuffix(" 00:00:00")


# For each type: its values, and the token of one.
TYPES = {
    pa.bool_(): (st.booleans(), lambda it: str(it).lower()),
    pa.int64(): (st.integers(-(10**7), 10**7), str),
    pa.float64(): (cents.map(float) | st.sampled_from([1e-7, 2.5e-5, -0.0]), plain),
    pa.decimal128(12, 2): (cents, plain),
    pa.date32(): (st.dates(date(1971, 1, 1), date(2100, 1, 1)), str),
    pa.timestamp("ns"): (moments, instant),
    pa.timestamp("us", "Etc/GMT-2"): (
        moments.map(lambda it: it.replace(tzinfo=EAST)),
        lambda it: instant(it.replace(tzinfo=None) - timedelta(hours=2)),
    ),
    pa.string(): (st.sampled_from(["a", "007", "é, ü", "12e45678", "NA", "1.2.30"]), str),
}
SAVES = {
    "Parquet": pq.write_table,
    "ORC": pyarrow.orc.write_table,
    "Arrow's CSV": pyarrow.csv.write_csv,
    "pandas' CSV": lambda table, path: table.to_pandas().to_csv(path, index=False),
    "pandas' Parquet": lambda table, path: table.to_pandas().to_parquet(path),
    "nullable types": lambda table, path: table.to_pandas().convert_dtypes().to_csv(path, index=False),
    "a dictionary": lambda table, path: pq.write_table(
        table.set_column(1, "value", table["value"].dictionary_encode()), path
    ),
    "pandas' JSON": lambda table, path: table.to_pandas().to_json(
        path, orient="records", lines=True, date_format="iso", double_precision=7
    ),
    "Python's JSON": lambda table, path: path.write_text(
        "".join(json.dumps(row, default=str) + "\n" for row in table.to_pylist())
    ),
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("logs") / "log"


@pytest.mark.parametrize("kind", TYPES, ids=str)
@settings(max_examples=6)
@given(data=st.data())
def test_one_table_gives_the_same_tokens_however_it_is_saved(path, kind, data):
    strategy, token = TYPES[kind]
    values = data.draw(st.lists(strategy, min_size=2, max_size=4)) + data.draw(st.sampled_from([[], [None]]))
    table = pa.table({"click": [1] * len(values), "value": pa.array(values, kind)})
    tokens = [None if value is None else token(value) for value in values]
    for name, write in SAVES.items():
        write(table, path)
        assert read(path, COLUMNS).column("value") == tokens, name
    in_a_request = pa.array([None if value is None else str(value) for value in values])
    assert as_tokens(in_a_request, Column(**VALUE), Faults(len(values))).to_pylist() == tokens


@pytest.mark.parametrize(
    ("token", "spellings"),
    [
        ("true", ["true", "True", "TRUE"]),
        ("260", ["260.0", "260.", "260.000", "2.6E2"]),
        ("0", ["-0.0", "0E-10"]),
        ("0.00001", ["1e-05", "1.0E-5", "0.000010"]),
        ("2026-03-01", ["2026/3/1", "2026-03-01T00:00:00.000Z", "1772323200000", "1772323200000.0"]),
        ("2026-03-01 12:00:00.500", ["2026-03-01 13:00:00.5+01", "2026-03-01T12:00:00.500000"]),
        (str(time(12, 30)), ["12:30:00.000000"]),
        (None, ["NaN", "nan", "\\N"]),
    ],
)
def test_spellings_of_one_value(token, spellings):
    for spelling in spellings:
        assert as_tokens(pa.array([spelling]), Column(**VALUE), Faults(1)).to_pylist() == [token]


def test_what_only_looks_like_a_number_or_a_date_stays():
    tokens = ["100", "007", "12e45678", "1.2.30", "2026.3.1", "2026-13-45", "1772323300000", "Truth", "t"]
    assert canonical_tokens(pa.array(tokens)).to_pylist() == tokens


def test_dates_that_pandas_writes_to_json_as_numbers(path):
    days = pd.to_datetime(["2026-03-01", "1969-07-20"])
    pd.DataFrame({"click": 1, "value": days}).to_json(path, orient="records", lines=True)
    assert read(path, COLUMNS).column("value") == ["2026-03-01", "1969-07-20"]


def test_a_timestamp_with_a_fixed_offset(path):
    pq.write_table(pa.table({"click": [1], "value": [datetime(2026, 3, 1, 14, tzinfo=EAST)]}), path)
    assert read(path, COLUMNS).column("value") == ["2026-03-01 12:00:00"]


def test_a_key_stays_as_written(tmp_path):
    columns = [*COLUMNS, {"name": "id", "kind": "key"}]
    assert read(save(tmp_path, "click,value,id\n1,1.50,1.50\n"), columns).rows[0]["id"] == "1.50"


@pytest.fixture
def first_release_column(tmp_path):
    stored = VALUE | {
        "threshold": None,
        "width": 1,
        "separator": ",",
        "max_length": 16,
        "whole_numbers": False,
    }
    save(tmp_path, json.dumps({"format_version": 1, "columns": [stored]}), "inputs.json")
    return ModelInputs.load(str(tmp_path / "inputs.json")).columns[0]


@pytest.mark.parametrize("token", ["True", "true", "1.50", "2026-03-01 00:00:00"])
def test_a_first_release_model_keeps_its_tokens_and_warns(tmp_path, first_release_column, token):
    result = read(save(tmp_path, f"click,value\n1,{token}\n"), [COLUMNS[0], first_release_column])
    assert result.column("value") == [token]
    assert "canonical: true" in next(iter(result.warnings))


def test_its_successors_keep_them_unless_told_otherwise(first_release_column):
    live = DataConfig(columns=[COLUMNS[0], first_release_column])
    new = {"name": "new", "kind": "categorical"}
    inherited = DataConfig(columns=[*COLUMNS, new]).continuing(live)
    assert [column.is_canonical for column in inherited.inputs] == [False, True]
    assert (
        DataConfig(columns=[COLUMNS[0], VALUE | {"canonical": True}]).continuing(live).inputs[0].is_canonical
    )
    assert Column(**Column(**VALUE).model_dump()).is_canonical
