"""Each stage of a connection has a limit."""

import contextlib
import http.client
import json
import socket
import threading
import time

import grpc
import pytest

from tests.clickrank_app.server.fakes import PREDICT, fake_server, new_service, wait_until
from tests.clickrank_app.server.grpc_client import channel_to

HALF = f"POST {PREDICT} HTTP/1.1\r\nHost: here\r\nContent-Le".encode()
CLOSED = "clickrank_closed_connections_total"


@pytest.fixture(scope="module")
def server():
    with fake_server(new_service(read_seconds=0.2, write_seconds=0.2)) as server:
        yield server


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=30)


def wait_for_close(client):
    with contextlib.suppress(ConnectionError):
        while client.recv(1 << 16):
            pass


def answered_once(server):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)
    connection.request("GET", "/health")
    connection.getresponse().read()
    return connection


@pytest.mark.parametrize("sent", [b"", HALF], ids=["nothing", "half its headers"])
def test_a_new_connection_that_stalls_is_closed(server, sent):
    before = server.metric(CLOSED, stage="headers") or 0
    with connect(server.port) as client:
        client.sendall(sent)
        wait_for_close(client)
    assert server.metric(CLOSED, stage="headers") == before + 1


def test_a_trickle_of_headers_gets_no_more_time_on_a_used_connection(server):
    with answered_once(server).sock as client, pytest.raises(ConnectionError):
        client.sendall(HALF)
        for _ in range(1000):
            client.sendall(b"n")
            time.sleep(0.02)


def test_an_idle_connection_outlives_the_limit_on_headers_until_its_own(server):
    connection = answered_once(server)
    time.sleep(0.4)
    connection.request("GET", "/health")
    assert connection.getresponse().status == 200
    with fake_server(new_service(idle_seconds=0.1)) as impatient:
        wait_for_close(answered_once(impatient).sock)
        assert impatient.metric(CLOSED, stage="idle") == 1


def test_a_client_that_never_reads_is_closed(server):
    body = json.dumps({"inputs": {"price": [1] * 10_000}}).encode()
    with connect(server.port) as client, pytest.raises(ConnectionError):
        for _ in range(10_000):
            client.sendall(HALF + b"ngth: %d\r\n\r\n%s" % (len(body), body))
    assert server.metric(CLOSED, stage="answer") == 1


def test_a_stuck_model_gives_a_timeout_and_the_server_goes_on():
    with fake_server(new_service(answer_seconds=0.3)) as server:
        server.scorer.may_score.clear()
        assert server.http.post(PREDICT, json={"instances": [{}]}).status_code == 504
        server.scorer.may_score.set()
        wait_until(lambda: server.http.post(PREDICT, json={"instances": [{}]}).is_success)


def test_connections_are_limited():
    with fake_server(new_service(max_connections=1)) as server:
        with answered_once(server).sock, connect(server.port) as refused:
            wait_for_close(refused)
        assert server.metric(CLOSED, stage="too_many") == 1


def test_grpc_limits_the_handshake_and_the_wait_for_a_message(server):
    with connect(int(server.grpc.rpartition(":")[2])) as client:
        client.sendall(b"PRI * HTTP/2")
        wait_for_close(client)
    done = threading.Event()
    with channel_to(server.grpc) as channel, pytest.raises(grpc.RpcError, match="read_seconds"):
        try:
            channel.stream_unary("/tensorflow.serving.PredictionService/Predict")(iter(done.wait, True))
        finally:
            done.set()
