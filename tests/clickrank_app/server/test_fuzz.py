"""Whatever a client sends, parsing gives a sound batch or a short refusal that blames the client."""

import contextlib
import json
import math
import tracemalloc

import pyarrow as pa
import pytest
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorflow_serving.apis import predict_pb2

from clickrank_app.server.json_request import decode, parse_json_request
from clickrank_app.server.refusals import BadRequest, TooLarge
from clickrank_app.server.tensor_request import parse_tensor_request
from tests.clickrank_app.server.fakes import COLUMNS, FakeScorer, alone, batch_of
from tests.clickrank_app.server.grpc_client import predict_request

MODEL = FakeScorer().model()
LINEUP = alone(MODEL)
MAX_ROWS = 8
ROW = {"price": 1.5, "place": [1, 2], "site": {"b64": "YQ=="}, "ad id": "é", "tags": ["a", "b"]}
BODY = json.dumps({"signature_name": "serving_default", "instances": [ROW, {"age": None}]}).encode()
MESSAGE = predict_request(
    {"price": [1.0, 2.0], "site": ["a", "b"], "tags": [["a"], [""]]}
).SerializeToString()

texts = st.text(st.characters() | st.sampled_from(" =\0\ud800"), max_size=5)
names = st.sampled_from([*COLUMNS, "ad id", "examples", "b64", "\ud800"])
scalars = st.none() | st.booleans() | st.integers() | st.floats() | texts
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=2),
    max_leaves=5,
)
rows = st.dictionaries(names, values, max_size=2)
bodies = st.builds(
    dict.__or__,
    st.fixed_dictionaries({"instances": st.lists(rows, max_size=3) | values})
    | st.fixed_dictionaries(
        {"inputs": st.dictionaries(names, st.lists(values, max_size=2), max_size=2) | values}
    ),
    st.fixed_dictionaries({}, optional={"context": rows | values, "top_k": scalars, "request_id": values})
    | st.fixed_dictionaries({"signature_name": st.just("serving_examples") | values}),
)
sizes = st.integers(-1, 3) | st.sampled_from([2**31, 2**62, -(2**63)])
tensors = st.fixed_dictionaries(
    {
        "dtype": st.sampled_from([0, 1, 1, 2, 3, 7, 7, 9, 10, 999]),
        "tensor_shape": st.lists(sizes, max_size=3).map(lambda shape: {"dim": [{"size": n} for n in shape]}),
    },
    optional={
        "float_val": st.lists(st.floats(width=32), max_size=4),
        "int64_val": st.lists(st.integers(-(2**63), 2**63 - 1), max_size=2),
        "string_val": st.lists(st.binary(max_size=3), max_size=4),
        "tensor_content": st.binary(max_size=16),
    },
)
edits = st.lists(st.tuples(st.integers(0, 999), st.integers(0, 4), st.binary(max_size=3)), max_size=3)


def mutated(content, changes):
    for at, cut, insert in changes:
        at %= len(content)
        content = content[:at] + insert + content[at + cut :]
    return content


def check(parse):
    try:
        batch = batch_of(parse(), MODEL)
    except (BadRequest, TooLarge) as refusal:
        assert 0 < len(str(refusal).encode()) < 2000
        return
    batch.validate(full=True)
    assert 1 <= len(batch) <= MAX_ROWS
    if batch.schema.names == ["examples"]:
        return
    assert batch.schema == batch_of(parse_json_request(decode(BODY), LINEUP, MAX_ROWS)[0], MODEL).schema
    for row in batch.to_pylist():
        assert all(number is None or math.isfinite(number) for number in (row["price"], row["age"]))
        assert not any(map(math.isinf, row["place"]))
        assert "" not in (row["site"], row["ad id"])
        assert len(row["tags"]) <= 3 and all(row["tags"])


def check_body(body):
    check(lambda: parse_json_request(decode(body), LINEUP, MAX_ROWS)[0])


def check_message(message):
    check(lambda: parse_tensor_request(message, LINEUP, MAX_ROWS))


@settings(max_examples=400)
@given(bodies)
def test_any_json_request(body):
    check_body(json.dumps(body).encode())


@settings(max_examples=300)
@given(edits)
def test_any_damage_to_a_json_request(changes):
    check_body(mutated(BODY, changes))


@settings(max_examples=400)
@given(
    st.dictionaries(
        st.sampled_from([*COLUMNS, "examples", "context/site", "context/tags", "top_k"]), tensors, max_size=2
    ),
    st.booleans(),
)
def test_any_tensors(inputs, examples):
    spec = {"signature_name": "serving_examples" if examples and "examples" in inputs else ""}
    check_message(predict_pb2.PredictRequest(model_spec=spec, inputs=inputs))


@settings(max_examples=300)
@given(edits)
def test_any_damage_to_a_grpc_request(changes):
    with contextlib.suppress(DecodeError):
        check_message(predict_pb2.PredictRequest.FromString(mutated(MESSAGE, changes)))


@pytest.mark.parametrize(
    "instance",
    [
        b'{"site": %s}' % (b"[" * 900 + b"]" * 900),
        b'{"site": %s}' % (b'{"b64":' * 20_000),
        b'{"tags": [%s]}' % b",".join([b'"a"'] * 50_000),
        b'{"tags": [%s]}' % b",".join([b"[]"] * 50_000),
        b'{"price": %s}' % (b"9" * 200_000),
        b'{"%s": 1}' % (b"k" * 200_000),
        b"{%s}" % b",".join(b'"k%d": 1' % number for number in range(20_000)),
        b",".join([b"{}"] * 50_000),
    ],
    ids=["deep", "unclosed", "tokens", "lists", "digits", "long name", "names", "rows"],
)
def test_memory_is_bounded_by_the_size_of_the_body(instance):
    body = b'{"instances": [%s]}' % instance
    tracemalloc.start()
    try:
        check_body(body)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 50 * len(body) + 1_000_000


def test_one_long_list_does_not_reach_the_model():
    body = json.dumps({"instances": [{"tags": ["a"] * 50_000}]}).encode()
    tags = batch_of(parse_json_request(decode(body), LINEUP, MAX_ROWS)[0], MODEL)["tags"]
    assert tags.values.equals(pa.array(["a"] * 3))
