import json
import math

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clickrank.config.data import DataConfig
from clickrank.logs.reader import read_log
from clickrank.schema.columns import Column
from clickrank_app.server.json_request import decode, parse_json_request
from clickrank_app.server.refusals import BadRequest, TooLarge
from tests.clickrank_app.server.fakes import COLUMNS, FakeScorer, alone, batch_of

MISSING = {"price": None, "age": None, "site": None, "ad id": None, "tags": []}


def parse(body, columns=COLUMNS):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    model = FakeScorer(columns).model()
    return batch_of(parse_json_request(decode(body), alone(model), max_rows=5).request, model)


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
        *[("price", text) for text in ('"5"', "[1]", "{}", "Infinity", "-Infinity", "1e39", "1e999")],
        pytest.param("age", "9" * 4000, id="age-huge"),
        *[("site", text) for text in ("1e300", '["a"]', "{}")],
        *[
            ("ad id", text)
            for text in ('"a\\u0000"', '{"b64": "!"}', '{"b64": 5}', '{"b64": "/w=="}', '{"b64": []}')
        ],
        *[("place", text) for text in ("1", "[1]", "[1, 2, 3]", '[1, "2"]', "[[1], [2]]", "[1, Infinity]")],
        *[("tags", text) for text in ('"a"', '[["a"]]', "true", '{"a": 1}')],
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
        ({"instances": [{}], "context": [1]}, '"context" is an object'),
        ({"instances": [{}], "context": {"cite": "a"}}, "Unknown column 'cite'. Did you mean 'site'"),
        ({"instances": [{}], "context": {"site": ["a", "b"]}}, "'site' takes a string"),
        ({"instances": [{"site": "b"}], "context": {"site": "a"}}, "'site' is in the context and in a row"),
        ({"inputs": [""], "context": {"site": "a"}, "signature_name": "serving_examples"}, "takes no"),
        *[({"instances": [{}], "top_k": k}, "top_k takes") for k in (0, -1, 1.5, "3", True, math.inf)],
        (b'{"instances": [{"site": "\\ud800"}]}', "not JSON"),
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


def test_rows_may_order_and_choose_their_columns_freely():
    rows = [{"price": 1, "age": 2}, {"age": 4, "price": 3}]
    assert parse({"instances": rows}).select(["price", "age"]).to_pylist() == rows
    assert parse({"instances": [*rows, {"price": 5, "site": "a"}]})["site"].to_pylist() == [None, None, "a"]


def test_a_byte_order_mark_is_skipped():
    assert parse(b'\xef\xbb\xbf{"inputs": {"price": [2]}}')["price"].to_pylist() == [2]


@pytest.mark.parametrize(
    "shared", [["site"], ["age", "place", "tags"], ["ad id", "site", "age", "place", "tags"]]
)
def test_a_context_holds_for_every_row_in_both_forms(shared):
    whole = {"age": 3, "place": [1, 2], "site": " a", "ad id": "é", "tags": ["a", "b"]}
    context = {name: whole[name] for name in shared}
    rows = [{"price": price} | {k: v for k, v in whole.items() if k not in context} for price in (1, 2, None)]
    expected = parse({"instances": [row | context for row in rows]})
    assert parse({"context": context, "instances": rows}).equals(expected)
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    assert parse({"context": context, "inputs": columns}).equals(expected)


def test_a_null_on_either_side_does_not_clash_with_the_context():
    batch = parse({"context": {"site": "a", "age": None}, "instances": [{"site": None, "age": 4}]})
    assert (batch["site"].to_pylist(), batch["age"].to_pylist()) == (["a"], [4])


@pytest.mark.parametrize("context", [{"site": "a" * 100_000}, {"tags": ["a" * 100_000]}])
def test_a_large_context_cannot_be_multiplied_without_limit(context):
    model = FakeScorer().model()
    body = json.dumps({"context": context, "instances": [{}] * 5000}).encode()
    with pytest.raises(TooLarge, match="context in every row"):
        batch_of(parse_json_request(decode(body), alone(model), max_rows=5000).request, model)


@pytest.mark.parametrize(
    "values", [[17, -3, None, 2**63 - 1], [17.0, 1.5, None], [True, False, None]], ids=str
)
def test_numbers_and_truth_values_give_what_the_reader_makes_of_a_typed_column(values, tmp_path):
    columns = {name: COLUMNS[name] for name in ("price", "site", "tags")}
    given = {"price": values, "site": values, "tags": [[value] for value in values]}
    pq.write_table(pa.table({"label": [0] * len(values), **given}), tmp_path / "log.parquet")
    data = DataConfig(columns=[Column(name="label", kind="label"), *columns.values()])
    (parsed,) = read_log(str(tmp_path / "log.parquet"), data)
    assert parse({"inputs": given}, columns).equals(parsed.rows.drop_columns("label"))


def test_values_of_several_types_share_a_column_and_a_long_id_stays_exact():
    batch = parse({"inputs": {"site": [2**70 + 1, "x", 17.0, True, {"b64": "YQ=="}]}})
    assert batch["site"].to_pylist() == [str(2**70 + 1), "x", "17", "true", "a"]


def test_a_number_is_refused_where_the_tokens_make_it_ambiguous_or_are_not_known():
    with pytest.raises(BadRequest, match=r"'ad id' takes a string; received 7.*such as '007'"):
        parse({"instances": [{"ad id": 7}]})
    with pytest.raises(BadRequest, match="does not say"):
        parse({"instances": [7]}, {"user": Column(name="user", kind="categorical")})
    whole = {"user": Column(name="user", kind="categorical", whole_numbers=True)}
    assert parse({"instances": [7]}, whole)["user"].to_pylist() == ["7"]


def test_a_time_is_text_or_an_epoch_number():
    columns = {"price": COLUMNS["price"], "at": Column(name="at", kind="time", zone="Europe/Paris")}
    times = ["2026-03-01 13:00", "2026-03-01T12:00:00Z", 1772366400, 1772366400000.0, None]
    assert parse({"inputs": {"at": times}}, columns)["at"].cast(pa.int64()).to_pylist() == [
        *[1772366400000] * 4,
        None,
    ]
    with pytest.raises(BadRequest, match="'at' takes a time"):
        parse({"context": {"at": "noon"}, "instances": [{}]}, columns)


def test_a_list_may_carry_weights():
    columns = {"tags": Column(name="tags", kind="multi_hot", weight_separator=":", max_length=2)}
    batch = parse({"inputs": {"tags": [["", "3:0.5", "a", "b:2"], None]}}, columns)
    assert batch.to_pydict() == {"tags": [["3", "a"], []], "tags:weights": [[0.5, 1], []]}
    with pytest.raises(BadRequest, match="'tags' takes a list of items"):
        parse({"inputs": {"tags": [["3:heavy"]]}}, columns)


def test_a_value_has_one_token_however_it_is_spelt_except_for_a_first_release_model(caplog):
    spellings = [True, "True", 1.5, "1.50", "2026-03-01", "2026-03-01T00:00:00"]
    for at in range(0, 6, 2):
        assert len(parse({"inputs": {"site": spellings[at : at + 2]}})["site"].unique()) == 1
    old = {"site": Column(name="site", kind="categorical", canonical=False)}
    for _ in range(2):
        assert parse({"instances": ["True", 17]}, old)["site"].to_pylist() == ["True", "17"]
    assert caplog.text.count("In a request: site: tokens stay as written") == 1
    with pytest.raises(BadRequest, match="keeps True and true apart"):
        parse({"instances": [True]}, old)
