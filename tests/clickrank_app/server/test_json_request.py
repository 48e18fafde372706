import json
import math

import pyarrow as pa
import pytest

from clickrank.config.data import DataConfig
from clickrank.logs.reader import read_log
from clickrank.schema.columns import Column
from clickrank_app.server.json_request import parse_json_request
from clickrank_app.server.refusals import BadRequest, TooLarge
from tests.clickrank_app.server.fakes import COLUMNS, FakeScorer

MISSING = {"price": None, "age": None, "site": None, "ad id": None, "tags": []}


def parse(body, columns=COLUMNS):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return parse_json_request(body, FakeScorer(columns).model(), max_rows=5)[0].batch


def test_row_and_column_form_give_the_same_batch():
    rows = [
        {"price": 5, "age": -3.5, "place": [1, 2], "site": "00161819", "ad id": "é", "tags": ["a", "b"]},
        {"price": 7, "age": 0, "place": [3, 4], "site": "12e45678", "ad id": "x", "tags": ["c"]},
    ]
    by_row = parse({"instances": rows})
    assert by_row.to_pylist() == rows
    assert parse({"inputs": by_row.to_pydict()}).equals(by_row)
    assert by_row.schema.types[:4] == [pa.float32(), pa.float32(), pa.list_(pa.float32(), 2), pa.string()]


@pytest.mark.parametrize("blank", [None, "", "  "])
def test_absent_null_and_empty_are_missing(blank):
    rows = parse({"instances": [{}, dict.fromkeys([*MISSING, "place"], blank)]}).to_pylist()
    assert all(math.isnan(number) for row in rows for number in row.pop("place"))
    assert rows == [MISSING, MISSING]


def test_tokens_are_trimmed_and_lists_are_cut_after_their_blanks_are_dropped():
    batch = parse({"inputs": {"site": [" a b ", "c"], "tags": [["", " x", None, "y", "z", "w"], [" "]]}})
    assert batch["site"].to_pylist() == ["a b", "c"]
    assert batch["tags"].to_pylist() == [["x", "y", "z"], []]


def test_values_mean_what_they_mean_in_a_log(tmp_path):
    columns = [
        Column(name="price", kind="dense"),
        Column(name="site", kind="categorical"),
        Column(name="user", kind="categorical", whole_numbers=True),
        Column(name="tags", kind="multi_hot", separator="|"),
    ]
    log = tmp_path / "log.csv"
    log.write_text("label,price,site,user,tags\n1,0.1,260.0,260.0,a| b||c\n0,16777217,\u00a0x ,,\n")
    (parsed,) = read_log(str(log), DataConfig(columns=[Column(name="label", kind="label"), *columns]))
    instances = [
        {"price": 0.1, "site": "260.0", "user": "260.0", "tags": ["a", " b", "", "c"]},
        {"price": 16777217, "site": "\u00a0x "},
    ]
    batch = parse({"instances": instances}, {column.name: column for column in columns})
    assert batch.equals(parsed.rows.drop_columns("label"))


def test_b64_and_signature_keys_are_understood():
    (row,) = parse({"instances": [{"ad_id": {"b64": "w6k="}, "tags": [{"b64": "Pz8_YQ"}, "b"]}]}).to_pylist()
    assert (row["ad id"], row["tags"]) == ("é", ["???a", "b"])


@pytest.mark.parametrize(
    "form",
    [
        {"instances": [{"b64": "/wAg"}]},
        {"instances": [{"examples": {"b64": "/wAg"}}]},
        {"inputs": [{"b64": "/wAg"}]},
        {"inputs": {"examples": [{"b64": "/wAg"}]}},
    ],
)
def test_examples_pass_untouched_in_each_form(form):
    assert parse({"signature_name": "serving_examples", **form}).to_pydict() == {"examples": [b"\xff\0 "]}


def test_a_model_with_one_column_takes_bare_values():
    assert parse({"instances": [1, None]}, {"price": COLUMNS["price"]}).to_pydict() == {"price": [1, None]}


@pytest.mark.parametrize(
    ("column", "text"),
    [
        *[("price", text) for text in ('"5"', "true", "[1]", "{}", "Infinity", "-Infinity", "1e39", "1e999")],
        pytest.param("age", "9" * 5000, id="age-huge"),
        *[("site", text) for text in ("5", "1.5", "false", '["a"]', "{}", '"\\ud800"')],
        *[
            ("ad id", text)
            for text in ('"a\\u0000"', '{"b64": "!"}', '{"b64": 5}', '{"b64": "/w=="}', '{"b64": []}')
        ],
        *[("place", text) for text in ("1", "[1]", "[1, 2, 3]", "[1, true]", "[[1], [2]]", "[1, Infinity]")],
        *[("tags", text) for text in ('"a"', "[1]", '[["a"]]', "true", '{"a": 1}')],
        ("colour", "1"),
    ],
)
def test_a_wrong_value_is_refused_by_its_column(column, text):
    for body in ('{"instances": [{}, {"%s": %s}]}', '{"inputs": {"%s": [null, %s]}}'):
        with pytest.raises(BadRequest, match=f"olumn '{column}'"):
            parse((body % (column, text)).encode())


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"instances": [{"Pricee": 1}]}, "Unknown column 'Pricee'. Did you mean 'price'"),
        ({"instances": [{"ad id": "a", "ad_id": "b"}]}, "'ad id' is given twice"),
        ({"instances": []}, "no rows"),
        ({"inputs": {}}, "no rows"),
        ({"instances": {"price": 1}}, "is a list"),
        ({"instances": [{}, [1]]}, r"instances\[1\]"),
        ({"inputs": {"price": [1], "site": ["a", "b"]}}, "'site' has 2 rows, but 'price' has 1"),
        ({"inputs": {"site": "ab"}}, "'site' takes a list"),
        ({"instances": [{}], "inputs": {}}, "either"),
        ([], "either"),
        ({"instances": [{}], "signature_name": "predict"}, "Unknown signature 'predict'"),
        ({"instances": ["text"], "signature_name": "serving_examples"}, "b64"),
        (b"", "not JSON"),
        (b'{"instances": [{"site": "\xff"}]}', "not JSON"),
        pytest.param(b"[" * 100_000, "not JSON", id="deep"),
    ],
)
def test_a_malformed_request_is_told_why(body, message):
    with pytest.raises(BadRequest, match=message):
        parse(body)


def test_rows_are_limited():
    assert len(parse({"instances": [{}] * 5})) == 5
    for body in ({"instances": [{}] * 6}, {"inputs": {"price": [1] * 6}}):
        with pytest.raises(TooLarge, match="max_rows is 5"):
            parse(body)


def test_nan_is_a_missing_number_as_it_is_for_tensorflow_serving():
    assert parse(b'{"inputs": {"price": [NaN, 2]}}')["price"].to_pylist() == [None, 2]
