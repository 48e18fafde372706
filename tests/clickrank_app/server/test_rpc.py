import math

import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    prediction_service_pb2_grpc,
)

from clickrank.errors import InputError
from tests.clickrank_app.server.fakes import POISON, fake_server, new_service, wait_until
from tests.clickrank_app.server.grpc_client import channel_to, predict, predict_request


@pytest.fixture(scope="module")
def server():
    with fake_server(new_service(max_body_bytes=1000, max_rows=4)) as server:
        yield server


@pytest.fixture(scope="module")
def channel(server):
    with channel_to(server.grpc) as channel:
        yield channel


def test_tensors_mean_what_they_mean_to_the_export(server, channel):
    inputs = {
        "price": [256.0, math.nan],
        "place": np.array([[1, 2], [3, 4]]),
        "ad_id": [" é ", ""],
        "tags": [["a", ""], ["", ""]],
    }
    request = predict_request(inputs, version={"value": 1})
    request.inputs["age"].CopyFrom(tf.make_tensor_proto(7.0, shape=[2]))
    assert predict(channel, request) == ([0.25, 0], 1)
    assert server.scorer.batches[-1].to_pylist() == [
        {"price": 256, "age": 7, "place": [1, 2], "site": None, "ad id": "é", "tags": ["a"]},
        {"price": None, "age": 7, "place": [3, 4], "site": None, "ad id": None, "tags": []},
    ]
    assert server.metric("clickrank_requests_total", protocol="grpc", code="OK") >= 1


@pytest.mark.parametrize("axis", [lambda value: value, lambda value: [value]], ids=["bare", "one row"])
def test_a_ranking_request(server, channel, axis):
    context = {"site": np.int64(17), "place": [1.0, 2.0], "tags": ["a", "b"]}
    inputs = {"price": [128.0, 512.0, 256.0], "top_k": 2}
    request = predict_request(inputs | {f"context/{name}": axis(value) for name, value in context.items()})
    stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
    response, call = stub.Predict.with_call(request, metadata=[("x-request-id", "r1")])
    outputs = {name: tf.make_ndarray(tensor).tolist() for name, tensor in response.outputs.items()}
    assert outputs == {"probability": [0.5, 0.25], "indices": [1, 2]}
    assert dict(call.trailing_metadata()) == {"x-request-id": "r1"}
    seen = server.scorer.batches[-1].select(list(context)).to_pylist()
    assert seen == [{"site": "17", "place": [1, 2], "tags": ["a", "b"]}] * 3


def test_the_examples_signature(channel):
    request = predict_request({"examples": [b"\xff" * 256]}, signature_name="serving_examples")
    assert predict(channel, request) == ([0.25], 1)


@pytest.mark.parametrize(
    ("inputs", "spec", "code", "message"),
    [
        ({"prize": [1.0]}, {}, "INVALID_ARGUMENT", "'prize'"),
        ({"price": ["1"]}, {}, "INVALID_ARGUMENT", "'price' takes DT_FLOAT; received DT_STRING"),
        ({"price": [math.inf]}, {}, "INVALID_ARGUMENT", "'price' takes a finite"),
        ({"site": [1.0]}, {}, "INVALID_ARGUMENT", "'site' takes DT_STRING"),
        ({"ad_id": [7]}, {}, "INVALID_ARGUMENT", "such as '007'"),
        ({"price": [1.0], "context/site": ["a", "b"]}, {}, "INVALID_ARGUMENT", "takes one row"),
        ({"site": ["a"], "context/site": "a"}, {}, "INVALID_ARGUMENT", "in the context and in a row"),
        ({"price": [1.0], "top_k": "1"}, {}, "INVALID_ARGUMENT", "top_k takes"),
        ({"site": [b"\xff"]}, {}, "INVALID_ARGUMENT", "'site' takes UTF-8"),
        ({"place": [[1.0]]}, {}, "INVALID_ARGUMENT", "'place' takes a tensor of shape [rows, 2]"),
        ({"price": [1.0], "age": [1.0, 2.0]}, {}, "INVALID_ARGUMENT", "'price' has 1 rows"),
        ({"price": [1.0] * 5}, {}, "RESOURCE_EXHAUSTED", "max_rows"),
        ({"site": ["a" * 1001]}, {}, "RESOURCE_EXHAUSTED", "1000"),
        ({"price": [1.0]}, {"name": "other"}, "NOT_FOUND", "'ads'"),
        ({"price": [1.0]}, {"version": {"value": 0}}, "NOT_FOUND", "Version 1 is"),
        ({"price": [1.0]}, {"version_label": "canary"}, "NOT_FOUND", "'canary'"),
        ({"site": [POISON]}, {}, "INTERNAL", "model failed"),
    ],
)
def test_refusals(channel, inputs, spec, code, message):
    with pytest.raises(grpc.RpcError) as raised:
        predict(channel, predict_request(inputs, **spec))
    assert raised.value.code().name == code
    assert message in raised.value.details()


def test_calls_past_max_requests_are_refused_and_counted():
    request = predict_request({"price": [1.0]})
    with fake_server(new_service(max_requests=1)) as server, channel_to(server.grpc) as channel:
        server.scorer.may_score.clear()
        first = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict.future(request)
        wait_until(lambda: server.scorer.batches)
        with pytest.raises(grpc.RpcError, match="RESOURCE_EXHAUSTED"):
            predict(channel, request)
        server.scorer.may_score.set()
        first.result()
        assert predict(channel, request)[1] == 1
        assert server.metric("clickrank_requests_total", protocol="grpc", code="RESOURCE_EXHAUSTED") == 1


def test_status_and_metadata(channel):
    models = model_service_pb2_grpc.ModelServiceStub(channel)
    ask = get_model_status_pb2.GetModelStatusRequest
    (status,) = models.GetModelStatus(ask(model_spec={"name": "ads"})).model_version_status
    assert (status.version, status.state) == (1, status.AVAILABLE)
    with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
        models.GetModelStatus(ask(model_spec={"name": "other"}))

    request = get_model_metadata_pb2.GetModelMetadataRequest(model_spec={"name": "ads"})
    metadata = prediction_service_pb2_grpc.PredictionServiceStub(channel).GetModelMetadata(request).metadata
    definitions = get_model_metadata_pb2.SignatureDefMap()
    assert metadata["signature_def"].Unpack(definitions)
    assert definitions.signature_def["serving_default"].inputs["price"].dtype == tf.float32.as_datatype_enum


def test_a_second_server_never_shares_the_port(server):
    taken = int(server.grpc.rpartition(":")[2])
    with fake_server(grpc_ports=(taken, 0)) as second:
        assert second.grpc != server.grpc
    with pytest.raises(InputError, match="another --grpc-port"), fake_server(grpc_ports=(taken,)):
        pass
