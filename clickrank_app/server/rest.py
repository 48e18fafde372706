"""TensorFlow Serving's REST routes, Vertex AI's two, and those for health and metrics."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

import numpy as np
import pydantic_core
from aiohttp import web

from clickrank.schema.signature import OUTPUT
from clickrank_app.server.addresses import Addresses
from clickrank_app.server.connections import Connection
from clickrank_app.server.json_request import decode, feedback_events, parse_json_request
from clickrank_app.server.model import Model
from clickrank_app.server.refusals import (
    BadRequest,
    Busy,
    Refusal,
    TooLarge,
    TooSlow,
    Unauthenticated,
    Unavailable,
    shown,
)
from clickrank_app.server.request import usable_id
from clickrank_app.server.service import Service

_Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
_MODEL_PATHS = ("/v1/models/{name:[^/:]+}", "/v1/models/{name:[^/:]+}/versions/{version:[^/:]+}")

_log = logging.getLogger(__name__)


def rest_app(service: Service, addresses: Addresses) -> web.Application:
    routes = _Routes(service, addresses.predict_route)
    gets: dict[str, _Handler] = {
        "/health": routes.alive,
        "/ready": routes.ready,
        "/metrics": routes.metrics,
        "/monitoring/prometheus/metrics": routes.metrics,
    }
    posts: dict[str, _Handler] = {}
    for path in _MODEL_PATHS:
        gets |= {path: routes.status, f"{path}/metadata": routes.metadata}
        posts[f"{path}:predict"] = routes.predict
        posts[f"{path}:feedback"] = routes.predict
    if addresses.health_route:
        gets[addresses.health_route] = routes.ready
    if addresses.predict_route:
        posts[addresses.predict_route] = routes.predict
    app = web.Application(client_max_size=service.limits.max_body_bytes, middlewares=[_around_handlers])
    app.add_routes([web.get(path, handler) for path, handler in gets.items()])
    app.add_routes([web.post(path, handler) for path, handler in posts.items()])
    return app


class _Routes:
    def __init__(self, service: Service, vertex_route: str | None) -> None:
        self._service, self._vertex_route = service, vertex_route

    async def alive(self, _request: web.Request) -> web.Response:
        return _json({"status": "alive"})

    async def ready(self, _request: web.Request) -> web.Response:
        if self._service.stopping:
            raise Unavailable("The server is stopping.")
        return _json({"status": "ready", "model_version": self._service.lineup().live.version})

    async def metrics(self, request: web.Request) -> web.Response:
        self._require_token(request)
        for update in (
            self._service.monitor.update,
            self._service.traffic.sync,
            self._service.traffic.report,
        ):
            await asyncio.to_thread(update)
        text = await asyncio.to_thread(self._service.metrics.exposition)
        return web.Response(body=text, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})

    async def status(self, request: web.Request) -> web.Response:
        return _json(self._service.status(self._models(request)))

    async def metadata(self, request: web.Request) -> web.Response:
        model = self._models(request)[0]
        spec = {"name": self._service.name, "signature_name": "", "version": str(model.version)}
        return _json(
            {"model_spec": spec, "metadata": {"signature_def": {"signature_def": model.signature_defs}}}
        )

    async def predict(self, request: web.Request) -> web.Response:
        started = time.perf_counter()
        self._service.rest_requests += 1
        try:
            response = await self._predict(request)
        except Exception as error:
            response = _refuse(error)
        finally:
            self._service.rest_requests -= 1
        if self._service.stopping:
            response.force_close()
        if not request.path.endswith(":feedback"):
            self._service.metrics.answered("rest", str(response.status), time.perf_counter() - started)
        return response

    async def _predict(self, request: web.Request) -> web.Response:
        self._require_token(request)
        limits = self._service.limits
        if self._service.rest_requests > limits.max_requests:
            raise Busy(limits.max_requests)
        if not (is_feedback := request.path.endswith(":feedback")):
            self._service.batcher.require_room()
        body = await self._body(request)
        lineup, decoded = self._service.lineup(request.match_info.get("name")), decode(body)
        is_vertex = request.path == self._vertex_route
        if (is_feedback or is_vertex) and (events := feedback_events(decoded)) is not None:
            accepted = {"accepted": self._service.take_feedback(lineup, events)}
            return _json({"predictions": [accepted]} if is_vertex else accepted)
        if is_feedback:
            raise BadRequest(
                'The body is an object such as {"events": [{"request_id": "r7", "item_id": 17}]}.'
            )
        pinned = lineup.pinned(request.match_info.get("version"))
        parsed, key = parse_json_request(decoded, lineup, limits.max_rows)
        if parsed.id is None and "X-Request-Id" in request.headers:
            parsed = parsed._replace(id=usable_id(request.headers["X-Request-Id"]))
        answer = await self._service.answer(lineup, parsed, pinned)
        fields = {key: _as_json(answer.outputs, by_row=key == "predictions"), "model_version": answer.version}
        if answer.indices is not None:
            fields["indices"] = answer.indices.tolist()
        if answer.request_id and self._service.names_requests:
            fields["request_id"] = answer.request_id
        if is_vertex:  # Vertex AI's `:predict` passes on no other key.
            fields["metadata"] = {name: value for name, value in fields.items() if name != key}
        asyncio.get_running_loop().call_soon(_free, parsed, decoded)
        return _json(fields)

    async def _body(self, request: web.Request) -> bytes:
        limits = self._service.limits
        try:
            if (request.content_length or 0) <= limits.max_body_bytes:
                async with asyncio.timeout(limits.read_seconds):
                    return await request.read()
        except web.HTTPRequestEntityTooLarge:
            pass  # A chunked or compressed body shows its size only as it arrives.
        except TimeoutError:
            raise TooSlow(
                f"The body did not arrive in {limits.read_seconds:g} s (serving.read_seconds)."
            ) from None
        except (web.RequestPayloadError, ConnectionError):
            raise BadRequest("The body is cut short, or is not encoded as its headers say.") from None
        raise TooLarge(
            f"The body is over serving.max_body_bytes, which is {limits.max_body_bytes}. Split it."
        )

    def _models(self, request: web.Request) -> list[Model]:
        """The version that the path names, or else all that serve, the live one first."""
        self._require_token(request)
        lineup = self._service.lineup(request.match_info.get("name"))
        pinned = lineup.pinned(request.match_info.get("version"))
        return [pinned] if pinned else lineup.models

    def _require_token(self, request: web.Request) -> None:
        self._service.access.require_token(request.headers.get("Authorization"))


@web.middleware
async def _around_handlers(request: web.Request, handler: _Handler) -> web.StreamResponse:
    """Tells the connection which stage it is in, and gives every error as JSON."""
    connection = request.transport and request.transport.get_protocol()
    if isinstance(connection, Connection):
        connection.request_began()
    try:
        return await handler(request)
    except web.HTTPException as error:
        remedy = "Scores come from POST /v1/models/NAME:predict."
        return _json(
            {"error": f"{error.reason}: {request.method} {shown(request.path)}. {remedy}"}, error.status
        )
    except Exception as error:
        return _refuse(error)
    finally:
        if isinstance(connection, Connection):
            connection.request_ended()


def _as_json(outputs: dict[str, np.ndarray], by_row: bool) -> object:
    """As TensorFlow Serving does, it names the outputs only if there are several."""
    lists = {name: values.tolist() for name, values in outputs.items()}
    if len(lists) == 1:
        return lists[OUTPUT]
    return (
        [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)] if by_row else lists
    )


def _free(*_objects: object) -> None:
    """Freeing a large body takes a tenth of its time. The loop holds it until after the answer is sent."""


def _refuse(error: Exception) -> web.Response:
    if not isinstance(error, Refusal):
        _log.error("A request failed.", exc_info=error)
        error = Refusal("The server failed on this request. See its log.")
    response = _json({"error": str(error)}, error.http_status)
    if isinstance(error, Unavailable):
        response.headers["Retry-After"] = "1"
    if isinstance(error, Unauthenticated):
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=pydantic_core.to_json(value), status=status, content_type="application/json")
