import contextlib
import ipaddress
import socket
import ssl
from datetime import UTC, datetime, timedelta

import grpc
import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from tensorflow_serving.apis import prediction_service_pb2_grpc

from clickrank.config.serving import ServingConfig
from clickrank.errors import ConfigError
from clickrank_app.server.access import Access, load_access
from tests.clickrank_app.server.fakes import PREDICT, fake_server, new_service
from tests.clickrank_app.server.grpc_client import channel_to, predict, predict_request

ONE_ROW = {"instances": [{"price": 256}]}


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    certificate = builder.add_extension(loopback, False).sign(key, hashes.SHA256())
    folder, pem = tmp_path_factory.mktemp("tls"), serialization.Encoding.PEM
    (folder / "cert.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return folder / "cert.pem", folder / "key.pem"


@pytest.fixture(scope="module")
def server(tls):
    with fake_server(new_service(Access("s3cret", tuple(map(str, tls))), read_seconds=2)) as server:
        trusting = ssl.create_default_context(cafile=tls[0])
        with httpx.Client(base_url=server.http.base_url, verify=trusting, trust_env=False) as server.http:
            yield server


@pytest.mark.parametrize("header", [None, "", "Bearer", "Bearer s3cre", "Basic s3cret", "s3cret", "Bearer é"])
def test_rest_refuses_any_other_token_on_all_but_the_probes(server, header):
    headers = {} if header is None else {"Authorization": header.encode()}
    refused = server.http.post(PREDICT, json=ONE_ROW, headers=headers)
    assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
    paths = ["/metrics", "/v1/models/ads", "/v1/models/other/metadata", "/health", "/ready"]
    assert [server.http.get(path, headers=headers).status_code for path in paths] == [401, 401, 401, 200, 200]


def test_both_protocols_answer_over_tls_with_the_token(server, tls):
    assert server.http.base_url.scheme == "https"
    answer = server.http.post(PREDICT, json=ONE_ROW, headers={"Authorization": "bearer s3cret"})
    assert answer.json()["predictions"] == [0.25]
    credentials, request = (
        grpc.ssl_channel_credentials(tls[0].read_bytes()),
        predict_request({"price": [256.0]}),
    )
    with grpc.secure_channel(server.grpc, credentials, [("grpc.enable_http_proxy", 0)]) as channel:
        stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        answer = stub.Predict(request, metadata=[("authorization", "Bearer s3cret")])
        assert answer.outputs["probability"].float_val == [0.25]
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            stub.Predict(request)


def test_neither_port_takes_plain_text_and_a_handshake_has_a_limit(server):
    with pytest.raises(httpx.TransportError):
        httpx.get(f"http://127.0.0.1:{server.port}/health", trust_env=False)
    with channel_to(server.grpc) as channel, pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
        predict(channel, predict_request({"price": [256.0]}))
    with (
        socket.create_connection(("127.0.0.1", server.port), 30) as silent,
        contextlib.suppress(ConnectionError),
    ):
        assert silent.recv(1) == b""


def test_the_token_comes_from_a_file_as_editors_save_it_or_from_the_environment(tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfabc\r\n")
    config = ServingConfig(token_file=str(tmp_path / "token"))
    assert load_access(config, {"CLICKRANK_TOKEN": "other"}).token == "abc"
    assert load_access(ServingConfig(), {"CLICKRANK_TOKEN": "other"}).token == "other"
    assert load_access(ServingConfig(), {}).token is None


def test_a_fault_never_leaves_the_server_open(tls, tmp_path):
    for settings, environment, message in [
        ({}, {"CLICKRANK_TOKEN": ""}, "must hold the token"),
        ({"token_file": str(tmp_path / "absent")}, {}, "cannot read"),
        ({"tls_certificate": str(tls[1]), "tls_key": str(tls[0])}, {}, "PEM certificate"),
    ]:
        with pytest.raises(ConfigError, match=message):
            load_access(ServingConfig(**settings), environment)


def test_listening_beyond_loopback_warns_of_what_is_lacking():
    assert Access().warning("127.0.0.1") is Access().warning("::1") is None
    assert Access("t", ("c", "k")).warning("0.0.0.0") is None
    assert all(word in Access().warning("0.0.0.0") for word in ("--token-file", "--tls-cert"))
    assert "--token-file" not in Access("t").warning("::")
