from tests.clickrank_app.server.fakes import fake_server, new_service
from tests.cloud.prediction import predict


def test_a_ranking_request_and_its_answer_pass_through_vertex_predict(tmp_path):
    body = {
        "instances": [{"price": 128}, {"price": 512}, {"price": 256}],
        "parameters": {"context": {"site": 17}, "top_k": 2, "request_id": 7},
    }
    with fake_server(new_service(request_log={"path": str(tmp_path)}), predict_route="/predict") as server:
        answer = predict(lambda sent: server.http.post("/predict", json=sent), body)
        assert server.scorer.batches[-1]["site"].to_pylist() == ["17"] * 3
    assert answer == {
        "predictions": [0.5, 0.25],
        "metadata": {"model_version": 1, "indices": [1, 2], "request_id": "7"},
    }
