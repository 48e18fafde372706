import gzip
import http.client
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from clickrank.errors import InputError
from clickrank.schema.columns import Column
from tests.clickrank_app.server.fakes import (
    COLUMNS,
    POISON,
    PREDICT,
    FakeScorer,
    fake_server,
    new_service,
    wait_until,
)

ONE_ROW = {"instances": [{"price": 256}]}


@pytest.fixture(scope="module")
def server():
    with fake_server(new_service(max_body_bytes=1000, max_rows=4)) as server:
        yield server


def begin_post(server, length):
    """Sends a request's headers, and leaves its body to the caller."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)
    connection.putrequest("POST", PREDICT)
    connection.putheader("Content-Length", length)
    connection.endheaders()
    return connection


def post_behind_a_busy_model(server, pool, bodies):
    """Holds the model on one request, so that `bodies` all wait in the queue."""
    server.scorer.may_score.clear()
    pool.submit(server.http.post, PREDICT, json=ONE_ROW)
    wait_until(lambda: server.scorer.batches)
    answers = [pool.submit(server.http.post, PREDICT, json=body) for body in bodies]
    wait_until(lambda: server.service.rest_requests == 1 + len(bodies))
    wait_until(lambda: server.metric("clickrank_queued_rows") == sum(len(b["instances"]) for b in bodies))
    return answers


@pytest.mark.parametrize("path", ["/v1/models/ads", "/v1/models/ads/versions/1"])
def test_tensorflow_servings_routes(server, path):
    rows = server.http.post(f"{path}:predict", json={"instances": [{"price": 256}, {"price": 512}]})
    assert rows.json() == {"predictions": [0.25, 0.5], "model_version": 1}
    columns = server.http.post(f"{path}:predict", json={"inputs": {"price": [128]}})
    assert columns.json() == {"outputs": [0.125], "model_version": 1}
    (status,) = server.http.get(path).json()["model_version_status"]
    assert (status["version"], status["state"], status["status"]["error_code"]) == ("1", "AVAILABLE", "OK")
    metadata = server.http.get(f"{path}/metadata").json()
    assert metadata["model_spec"] == {"name": "ads", "signature_name": "", "version": "1"}
    assert "price" in metadata["metadata"]["signature_def"]["signature_def"]["serving_default"]["inputs"]


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "message"),
    [
        ("POST", PREDICT, {"instances": [{"prize": 1}]}, 400, "'prize'"),
        ("POST", PREDICT, {"instances": [{}] * 5}, 413, "max_rows"),
        ("POST", "/v1/models/other:predict", ONE_ROW, 404, "'ads'"),
        ("POST", "/v1/models/ads/versions/2:predict", ONE_ROW, 404, "Version 1 is"),
        ("GET", "/v1/models/ads/versions/%ff", None, 404, "Version 1 is"),
        ("POST", "/v1/models/ads:classify", ONE_ROW, 404, ":predict"),
        ("GET", PREDICT, None, 405, "POST"),
    ],
)
def test_errors_are_json_with_a_reason(server, method, path, body, status, message):
    response = server.http.request(method, path, json=body)
    assert response.status_code == status
    assert message in response.json()["error"]


def test_top_k_gives_the_best_rows_in_order_and_ties_keep_theirs(server):
    prices = [128, 512, 128, 256]
    answer = server.http.post(PREDICT, json={"instances": [{"price": p} for p in prices], "top_k": 3}).json()
    assert answer == {"predictions": [0.5, 0.25, 0.125], "indices": [1, 3, 0], "model_version": 1}
    answer = server.http.post(PREDICT, json={"inputs": {"price": prices}, "top_k": 9.0}).json()
    assert answer["indices"] == [1, 3, 0, 2]


@pytest.mark.parametrize(
    ("more", "remedy"),
    [
        ({"contxt": {}}, "Did you mean 'context'?"),
        ({"topk": 1}, "Did you mean 'top_k'?"),
        ({"parameters": {"topK": 1}}, "Did you mean 'top_k'?"),
        ({"trace": 1}, "Choose from: instances"),
    ],
)
def test_an_unknown_key_is_refused_with_the_nearest_one(server, more, remedy):
    answer = server.http.post(PREDICT, json=ONE_ROW | more)
    assert answer.status_code == 400 and remedy in answer.json()["error"]


def test_a_null_time_is_now_in_the_context_and_in_a_row():
    scorer = FakeScorer({"price": COLUMNS["price"], "at": Column(name="at", kind="time")})
    with fake_server(scorer=scorer) as server:
        server.http.post(PREDICT, json={"context": {"at": None}, "instances": [{}]})
        server.http.post(PREDICT, json={"instances": [{"at": None}, {"at": ""}, {}, {"at": 1772366400}]})
    *now, given = [ms / 1000 for batch in scorer.batches for ms in batch["at"].cast("int64").to_pylist()]
    assert now == pytest.approx([time.time()] * 4, abs=120) and given == 1772366400


def test_waiting_requests_with_different_contexts_share_a_call():
    bodies = [{"context": {"price": p, "site": f"s{p}"}, "instances": [{}, {"ad id": "x"}]} for p in (16, 32)]
    with fake_server() as server, ThreadPoolExecutor(3) as pool:
        answers = post_behind_a_busy_model(server, pool, bodies)
        server.scorer.may_score.set()
        assert [answer.result().json()["predictions"] for answer in answers] == [[1 / 64] * 2, [1 / 32] * 2]
        rows = server.scorer.batches[1].select(["price", "site", "ad id"]).to_pylist()
    assert {tuple(row.values()) for row in rows} == {(p, f"s{p}", ad) for p in (16, 32) for ad in (None, "x")}


def test_a_request_that_names_no_time_is_made_now():
    scorer = FakeScorer({"price": COLUMNS["price"], "at": Column(name="at", kind="time", zone="Asia/Tokyo")})
    with fake_server(scorer=scorer) as server:
        server.http.post(PREDICT, json=ONE_ROW)
        server.http.post(PREDICT, json=ONE_ROW | {"context": {"at": 1772366400}})
    now, given = (batch["at"][0].value / 1000 for batch in scorer.batches)
    assert abs(now - time.time()) < 120 and given == 1772366400


def test_a_large_body_is_refused_however_it_is_sent(server):
    assert begin_post(server, 1001).getresponse().status == 413
    large = json.dumps(ONE_ROW).encode() + b" " * 100_000
    assert server.http.post(PREDICT, content=iter([large])).status_code == 413
    zipped = {"Content-Encoding": "gzip"}
    assert server.http.post(PREDICT, content=gzip.compress(large), headers=zipped).status_code == 413
    assert server.http.post(PREDICT, content=gzip.compress(large[:99]), headers=zipped).status_code == 200
    assert server.http.post(PREDICT, content=b"not gzip", headers=zipped).status_code == 400


def test_requests_in_progress_are_limited_and_a_stalled_one_gives_up_its_place():
    with fake_server(new_service(max_requests=1)) as server:
        stalled = begin_post(server, 10)
        wait_until(lambda: server.service.rest_requests == 1)
        assert "max_requests" in server.http.post(PREDICT, json=ONE_ROW).json()["error"]
        stalled.close()
        wait_until(lambda: server.service.rest_requests == 0)
    with fake_server(new_service(read_seconds=0.05)) as server:
        assert begin_post(server, 10).getresponse().status == 408


def test_waiting_requests_share_calls_and_get_their_own_scores():
    bodies = [{"instances": [{"price": price}, {"price": price + 8}]} for price in range(16, 112, 16)]
    with fake_server(new_service(batch_rows=8)) as server, ThreadPoolExecutor(8) as pool:
        answers = post_behind_a_busy_model(server, pool, bodies)
        server.scorer.may_score.set()
        for body, answer in zip(bodies, answers, strict=True):
            assert answer.result().json()["predictions"] == [row["price"] / 1024 for row in body["instances"]]
        assert list(map(len, server.scorer.batches)) == [1, 8, 4]


def test_a_request_that_breaks_the_model_fails_alone():
    bodies = [{"instances": [{"price": 256, "site": site}]} for site in ("a", "b", POISON, "c", "d")]
    bodies.append({"signature_name": "serving_examples", "instances": [{"b64": ""}]})
    with fake_server() as server, ThreadPoolExecutor(8) as pool:
        answers = post_behind_a_busy_model(server, pool, bodies)
        server.scorer.may_score.set()
        assert [answer.result().status_code for answer in answers] == [200, 200, 500, 200, 200, 200]


def test_a_full_queue_refuses_at_once_and_then_recovers():
    with fake_server(new_service(max_queued_rows=2)) as server, ThreadPoolExecutor(3) as pool:
        answers = post_behind_a_busy_model(server, pool, [ONE_ROW] * 2)
        refused = server.http.post(PREDICT, json=ONE_ROW)
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert server.http.get("/health").is_success
        server.scorer.may_score.set()
        assert all(answer.result().is_success for answer in answers)
        assert server.http.post(PREDICT, json=ONE_ROW).is_success
        metrics = server.http.get("/metrics").text
    assert 'clickrank_requests_total{code="200",protocol="rest"} 4.0' in metrics
    assert 'clickrank_requests_total{code="503",protocol="rest"} 1.0' in metrics
    assert "clickrank_model_version 1.0" in metrics


def test_a_stop_answers_requests_that_wait_or_are_still_arriving():
    body = json.dumps(ONE_ROW).encode()
    with fake_server() as server, ThreadPoolExecutor(2) as pool:
        (queued,) = post_behind_a_busy_model(server, pool, [ONE_ROW])
        arriving = begin_post(server, len(body))
        wait_until(lambda: server.service.rest_requests == 3)
        stopped = server.stop()
        wait_until(lambda: server.service.stopping)
        server.scorer.may_score.set()
        assert queued.result().is_success
        assert not stopped.done()
        arriving.send(body)
        assert json.load(arriving.getresponse())["predictions"] == [0.25]


def test_vertex_routes_and_readiness_wait_for_the_model():
    loaded, scorer, statuses = threading.Event(), FakeScorer(), []
    scorer.model = lambda: loaded.wait(30) and FakeScorer().model()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    route = "/v1/endpoints/1/deployedModels/2"

    def probe_while_loading():
        transport = httpx.HTTPTransport(retries=5, verify=False)
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", transport=transport, trust_env=False) as http:
            statuses.extend(http.get(path).status_code for path in ("/health", "/ready", route))
            statuses.append(http.post(PREDICT, json=ONE_ROW).status_code)
        loaded.set()

    threading.Thread(target=probe_while_loading).start()
    with fake_server(
        scorer=scorer, port=port, health_route=route, predict_route=f"{route}:predict"
    ) as server:
        assert statuses == [200, 503, 503, 503]
        assert server.http.get("/ready").is_success and server.http.get(route).is_success
        response = server.http.post(f"{route}:predict", json=ONE_ROW | {"parameters": {}})
        assert response.json()["predictions"] == [0.25]


def test_a_taken_port_is_an_input_error(server):
    with pytest.raises(InputError, match="another --port"), fake_server(port=server.port):
        pass


def test_the_number_of_candidates_is_that_of_the_returned_rows_unless_the_request_gives_it():
    scorer = FakeScorer({"price": COLUMNS["price"], "n": Column(name="candidate_count", kind="dense")})
    with fake_server(scorer=scorer) as server:
        for more in ({}, {"top_k": 2}, {"top_k": 9}, {"context": {"candidate_count": 7}}):
            server.http.post(PREDICT, json={"instances": [{}] * 3} | more)
    assert [batch["candidate_count"].unique().to_pylist() for batch in scorer.batches] == [[3], [2], [3], [7]]
