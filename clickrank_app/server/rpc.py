"""TensorFlow Serving's gRPC services: Predict, GetModelMetadata and GetModelStatus."""

import contextlib
import logging
import time
from collections.abc import AsyncIterator

import grpc
from google.protobuf import json_format
from tensorflow.core.framework import types_pb2
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

from clickrank.errors import InputError
from clickrank.schema.signature import OUTPUT
from clickrank_app.server.addresses import Addresses, host_and_port
from clickrank_app.server.model import DEFAULT_SIGNATURE, Model
from clickrank_app.server.refusals import NotFound, Refusal, shown
from clickrank_app.server.service import Service
from clickrank_app.server.tensor_request import parse_tensor_request

_log = logging.getLogger(__name__)


async def start_grpc(service: Service, addresses: Addresses) -> tuple[grpc.aio.Server, int]:
    """The running server and its port."""
    options = [
        ("grpc.max_receive_message_length", service.limits.max_body_bytes),
        # By default two servers may share a port, and clients would get either one's model.
        ("grpc.so_reuseport", 0),
    ]
    server = grpc.aio.server(options=options, maximum_concurrent_rpcs=service.limits.max_requests)
    servicer = _Servicer(service)
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(servicer, server)
    model_service_pb2_grpc.add_ModelServiceServicer_to_server(servicer, server)
    for wanted in addresses.grpc_ports:
        with contextlib.suppress(RuntimeError):
            port = server.add_insecure_port(host_and_port(addresses.host, wanted))
            break
    else:
        raise InputError(
            f"Cannot listen on {host_and_port(addresses.host, wanted)}. Pass another --grpc-port."
        )
    await server.start()
    return server, port


class _Servicer(
    prediction_service_pb2_grpc.PredictionServiceServicer, model_service_pb2_grpc.ModelServiceServicer
):
    def __init__(self, service: Service) -> None:
        self._service = service

    async def Predict(
        self, request: predict_pb2.PredictRequest, context: grpc.aio.ServicerContext
    ) -> predict_pb2.PredictResponse:
        started = time.perf_counter()
        code = "CANCELLED"
        try:
            response = await self._predict(request)
            code = "OK"
            return response
        except Exception as error:
            if not isinstance(error, Refusal):
                _log.exception("A request failed.")
            refusal = error if isinstance(error, Refusal) else Refusal("The server failed. See its log.")
            code = refusal.grpc_code
            await context.abort(grpc.StatusCode[code], str(refusal))
        finally:
            self._service.metrics.answered("grpc", code, time.perf_counter() - started)

    async def GetModelMetadata(
        self, request: get_model_metadata_pb2.GetModelMetadataRequest, context: grpc.aio.ServicerContext
    ) -> get_model_metadata_pb2.GetModelMetadataResponse:
        async with _refusals_abort(context):
            model = self._model(request.model_spec)
        response = get_model_metadata_pb2.GetModelMetadataResponse(model_spec=self._spec(model))
        definitions = get_model_metadata_pb2.SignatureDefMap()
        json_format.ParseDict({"signature_def": model.signature_defs}, definitions)
        response.metadata["signature_def"].Pack(definitions)
        return response

    async def GetModelStatus(
        self, request: get_model_status_pb2.GetModelStatusRequest, context: grpc.aio.ServicerContext
    ) -> get_model_status_pb2.GetModelStatusResponse:
        async with _refusals_abort(context):
            status = self._service.status(self._model(request.model_spec))
        return json_format.ParseDict(status, get_model_status_pb2.GetModelStatusResponse())

    async def _predict(self, request: predict_pb2.PredictRequest) -> predict_pb2.PredictResponse:
        self._service.batcher.require_room()
        model = self._model(request.model_spec)
        parsed = parse_tensor_request(request, model, self._service.limits.max_rows)
        scores = await self._service.batcher.score(parsed)
        response = predict_pb2.PredictResponse(model_spec=self._spec(model))
        response.model_spec.signature_name = request.model_spec.signature_name or DEFAULT_SIGNATURE
        output = response.outputs[OUTPUT]
        output.dtype = types_pb2.DT_FLOAT
        output.tensor_shape.dim.add(size=len(scores))
        output.float_val.extend(scores.tolist())
        return response

    def _model(self, spec: model_pb2.ModelSpec) -> Model:
        if spec.version_label:
            raise NotFound(f"There is no version label {shown(spec.version_label)}. Leave the version out.")
        return self._service.model(spec.name, str(spec.version.value) if spec.HasField("version") else None)

    def _spec(self, model: Model) -> model_pb2.ModelSpec:
        return model_pb2.ModelSpec(name=self._service.name, version={"value": model.version})


@contextlib.asynccontextmanager
async def _refusals_abort(context: grpc.aio.ServicerContext) -> AsyncIterator[None]:
    try:
        yield
    except Refusal as refusal:
        await context.abort(grpc.StatusCode[refusal.grpc_code], str(refusal))
