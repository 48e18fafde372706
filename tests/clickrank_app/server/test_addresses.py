import pytest

from clickrank.errors import InputError
from clickrank_app.server.addresses import Addresses, choose_addresses, host_and_port

VERTEX = {"AIP_HTTP_PORT": "8080", "AIP_HEALTH_ROUTE": "/health", "AIP_PREDICT_ROUTE": "/predict"}


def test_the_default_is_loopback_with_a_grpc_port_that_gives_way():
    assert choose_addresses(None, None, None, {}) == Addresses("127.0.0.1", 8501, (8500, 0))
    assert choose_addresses(None, 9000, None, {"AIP_STORAGE_URI": "m"}) == Addresses(
        "127.0.0.1", 9000, (8500, 0)
    )


def test_vertex_sets_the_port_and_routes_and_options_still_win():
    assert choose_addresses(None, None, None, VERTEX) == Addresses(
        "0.0.0.0", 8080, (8500, 0), "/health", "/predict"
    )
    assert choose_addresses("::1", 0, 7, VERTEX) == Addresses("::1", 0, (7,), "/health", "/predict")
    assert host_and_port("::1", 7) == "[::1]:7"


@pytest.mark.parametrize(
    ("name", "value"), [("AIP_HTTP_PORT", "http"), ("AIP_HTTP_PORT", "70000"), ("AIP_HEALTH_ROUTE", "ping")]
)
def test_a_wrong_variable_is_named(name, value):
    with pytest.raises(InputError, match=name):
        choose_addresses(None, None, None, {name: value})
