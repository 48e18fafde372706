"""Where the server listens: its options first, then Vertex AI's variables, then loopback."""

from collections.abc import Mapping
from dataclasses import dataclass

from clickrank.errors import InputError

REST_PORT = 8501
GRPC_PORT = 8500


@dataclass(frozen=True)
class Addresses:
    host: str
    port: int
    grpc_ports: tuple[int, ...]
    """The first that is free is taken. 0 is any."""
    health_route: str | None = None
    predict_route: str | None = None
    shared: bool = False
    """Whether other workers listen on the same ports."""


def choose_addresses(
    host: str | None, port: int | None, grpc_port: int | None, environment: Mapping[str, str]
) -> Addresses:
    vertex_port = environment.get("AIP_HTTP_PORT")
    if vertex_port and not (vertex_port.isdecimal() and int(vertex_port) < 1 << 16):
        raise InputError(f"AIP_HTTP_PORT must be a port number; received {vertex_port!r}.")
    return Addresses(
        host=host or ("0.0.0.0" if vertex_port else "127.0.0.1"),
        port=int(vertex_port or REST_PORT) if port is None else port,
        grpc_ports=(GRPC_PORT, 0) if grpc_port is None else (grpc_port,),
        health_route=_route(environment, "AIP_HEALTH_ROUTE"),
        predict_route=_route(environment, "AIP_PREDICT_ROUTE"),
    )


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _route(environment: Mapping[str, str], name: str) -> str | None:
    route = environment.get(name)
    if route and not route.startswith("/"):
        raise InputError(f"{name} must start with a slash; received {route!r}.")
    return route
