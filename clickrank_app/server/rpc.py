"""TensorFlow Serving's gRPC services: Predict, GetModelMetadata and GetModelStatus."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias

import grpc
from google.protobuf import json_format
from tensorflow.core.framework import tensor_pb2, types_pb2
from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2, model_pb2, predict_pb2

from clickrank import storage
from clickrank.config.serving import ServingConfig
from clickrank.errors import InputError
from clickrank.schema.signature import OUTPUT
from clickrank_app.server.addresses import Addresses, host_and_port
from clickrank_app.server.lineup import Lineup
from clickrank_app.server.model import Model
from clickrank_app.server.refusals import BadRequest, Busy, NotFound, Refusal, TooSlow, shown
from clickrank_app.server.request import usable_id
from clickrank_app.server.service import Service
from clickrank_app.server.tensor_request import INDICES, parse_tensor_events, parse_tensor_request

_REQUEST_ID = "x-request-id"

_log = logging.getLogger(__name__)

_Context: TypeAlias = grpc.aio.ServicerContext
_Method = Callable[[Any, _Context], Awaitable[Any]]


async def start_grpc(service: Service, addresses: Addresses) -> tuple[grpc.aio.Server, int]:
    """The running server and its port."""
    server = grpc.aio.server(
        handlers=_Methods(service).handlers(),
        # By default two servers may share a port, and clients would get either one's model.
        options=[*_limits(service.limits), ("grpc.so_reuseport", int(addresses.shared))],
    )
    tls = service.access.tls
    credentials = tls and grpc.ssl_server_credentials([tuple(map(storage.read_bytes, reversed(tls)))])
    for wanted in addresses.grpc_ports:
        where = host_and_port(addresses.host, wanted)
        with contextlib.suppress(RuntimeError):
            port = server.add_secure_port(where, credentials) if tls else server.add_insecure_port(where)
            break
    else:
        raise InputError(f"Cannot listen on {where}. Pass another --grpc-port.")
    await server.start()
    return server, port


def _limits(limits: ServingConfig) -> list[tuple[str, int]]:
    seconds = {
        "grpc.server_handshake_timeout_ms": limits.read_seconds,
        "grpc.max_connection_idle_ms": limits.idle_seconds,
        # A client that stops in the middle of a frame, or stops reading, cannot answer a ping.
        "grpc.keepalive_time_ms": max(limits.read_seconds, 1),
        "grpc.keepalive_timeout_ms": max(limits.write_seconds, 1),
        "grpc.http2.ping_timeout_ms": max(limits.write_seconds, 1),
    }
    return [
        ("grpc.max_receive_message_length", limits.max_body_bytes),
        ("grpc.max_allowed_incoming_connections", limits.max_connections),
        *((name, min(int(value * 1000) + 1, 2**31 - 1)) for name, value in seconds.items()),
    ]


class _Methods:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._in_progress = 0
        """Calls past gRPC's own `maximum_concurrent_rpcs` reach no handler, so no metric would count them."""

    def handlers(self) -> list[grpc.GenericRpcHandler]:
        services = {
            "PredictionService": {
                "Predict": self._handler(self._predict, predict_pb2.PredictRequest, counted=True),
                "GetModelMetadata": self._handler(
                    self._metadata, get_model_metadata_pb2.GetModelMetadataRequest
                ),
            },
            "ModelService": {
                "GetModelStatus": self._handler(self._status, get_model_status_pb2.GetModelStatusRequest)
            },
        }
        return [
            grpc.method_handlers_generic_handler(f"tensorflow.serving.{name}", methods)
            for name, methods in services.items()
        ]

    def _handler(self, method: _Method, message: Any, *, counted: bool = False) -> grpc.RpcMethodHandler:
        """On the wire a call is a stream of one message. Read as a stream, it can have a time limit."""

        async def handle(_messages: Any, context: _Context) -> Any:
            started, code = time.perf_counter(), "CANCELLED"
            self._in_progress += 1
            try:
                self._service.access.require_token(_metadata(context, "authorization"))
                if self._in_progress > self._service.limits.max_requests:
                    raise Busy(self._service.limits.max_requests)
                response = await method(await self._read(context), context)
                code = "OK"
                return response
            except Exception as error:
                if not isinstance(error, Refusal):
                    _log.exception("A request failed.")
                refusal = error if isinstance(error, Refusal) else Refusal("The server failed. See its log.")
                code = refusal.grpc_code
                await context.abort(grpc.StatusCode[code], str(refusal))
            finally:
                self._in_progress -= 1
                if counted:
                    self._service.metrics.answered("grpc", code, time.perf_counter() - started)

        return grpc.stream_unary_rpc_method_handler(
            handle, message.FromString, lambda r: r.SerializeToString()
        )

    async def _read(self, context: _Context) -> Any:
        try:
            async with asyncio.timeout(seconds := self._service.limits.read_seconds):
                message = await context.read()
        except TimeoutError:
            raise TooSlow(f"The request did not arrive in {seconds:g} s (serving.read_seconds).") from None
        if message is grpc.aio.EOF:
            raise BadRequest("The call holds no request.")
        return message

    async def _metadata(
        self, request: Any, _context: _Context
    ) -> get_model_metadata_pb2.GetModelMetadataResponse:
        lineup, pinned = self._versions(request.model_spec)
        model = pinned or lineup.live
        response = get_model_metadata_pb2.GetModelMetadataResponse(model_spec=self._spec(model.version))
        definitions = get_model_metadata_pb2.SignatureDefMap()
        json_format.ParseDict({"signature_def": model.signature_defs}, definitions)
        response.metadata["signature_def"].Pack(definitions)
        return response

    async def _status(self, request: Any, _context: _Context) -> get_model_status_pb2.GetModelStatusResponse:
        lineup, pinned = self._versions(request.model_spec)
        status = self._service.status([pinned] if pinned else lineup.models)
        return json_format.ParseDict(status, get_model_status_pb2.GetModelStatusResponse())

    async def _predict(
        self, request: predict_pb2.PredictRequest, context: _Context
    ) -> predict_pb2.PredictResponse:
        lineup, pinned = self._versions(request.model_spec)
        if request.model_spec.signature_name == "feedback":
            taken = self._service.take_feedback(
                lineup, parse_tensor_events(request, self._service.limits.max_rows)
            )
            accepted = tensor_pb2.TensorProto(dtype=types_pb2.DT_INT64, int64_val=[taken])
            return predict_pb2.PredictResponse(outputs={"accepted": accepted})
        self._service.batcher.require_room()
        parsed = parse_tensor_request(request, lineup, self._service.limits.max_rows)
        parsed = parsed._replace(id=usable_id(_metadata(context, _REQUEST_ID)))
        answer = await self._service.answer(lineup, parsed, pinned)
        if answer.request_id:
            context.set_trailing_metadata(((_REQUEST_ID, answer.request_id),))
        response = predict_pb2.PredictResponse(model_spec=self._spec(answer.version))
        response.model_spec.signature_name = parsed.signature
        shape, asked = {"dim": [{"size": len(answer.outputs[OUTPUT])}]}, request.output_filter
        outputs = {
            name: {"dtype": types_pb2.DT_FLOAT, "float_val": values.tolist()}
            for name, values in answer.outputs.items()
            if name in asked or set(asked) <= {INDICES}
        }
        if answer.indices is not None:
            outputs[INDICES] = {"dtype": types_pb2.DT_INT64, "int64_val": answer.indices.tolist()}
        for name, fields in outputs.items():
            response.outputs[name].CopyFrom(tensor_pb2.TensorProto(tensor_shape=shape, **fields))
        return response

    def _versions(self, spec: model_pb2.ModelSpec) -> tuple[Lineup, Model | None]:
        """Those that serve, and the one that the client has pinned."""
        if spec.version_label:
            raise NotFound(f"There is no version label {shown(spec.version_label)}. Leave the version out.")
        lineup = self._service.lineup(spec.name)
        return lineup, lineup.pinned(str(spec.version.value) if spec.HasField("version") else None)

    def _spec(self, version: int) -> model_pb2.ModelSpec:
        return model_pb2.ModelSpec(name=self._service.name, version={"value": version})


def _metadata(context: _Context, name: str) -> str | None:
    return next((str(value) for key, value in context.invocation_metadata() or () if key == name), None)
