"""A client made of TensorFlow Serving's own stubs."""

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc


def channel_to(address):
    return grpc.insecure_channel(address, options=[("grpc.enable_http_proxy", 0)])


def predict_request(inputs, name="ads", **spec):
    request = predict_pb2.PredictRequest(model_spec={"name": name, **spec})
    for key, values in inputs.items():
        request.inputs[key].CopyFrom(tf.make_tensor_proto(values))
    return request


def predict(channel, request):
    """The scores, and the version that gave them."""
    response = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, timeout=60)
    scores = tf.make_ndarray(response.outputs["probability"])
    assert scores.dtype == np.float32
    return scores.tolist(), response.model_spec.version.value
