"""The real command on real exports."""

import base64
import gzip
import math
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import psutil
import pyarrow.csv
import pyarrow.parquet
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import prediction_log_pb2

from benchmarks.server_process import serving
from clickrank import storage
from clickrank.config.load import load_config
from clickrank.errors import ClickrankError
from clickrank.releases.ledger import Ledger
from clickrank.schema.columns import CRITEO_COLUMNS
from clickrank_app.server.export import load_export
from tests.clickrank_app.server.fakes import wait_until
from tests.clickrank_app.server.grpc_client import channel_to, predict, predict_request
from tests.cloud.storage_server import StorageServer
from tests.command import clickrank

INPUTS = CRITEO_COLUMNS[1:]
ROW = {"I1": 5, "C1": "68fd1e64"}


@pytest.fixture(scope="module")
def http():
    with httpx.Client(trust_env=False, timeout=60) as client:
        yield client


def instance(line):
    """A line of a Criteo log, read without the reader."""
    fields = zip(INPUTS, line.rstrip("\n").split("\t")[1:], strict=True)
    return {column.name: int(text) if column.kind == "dense" else text for column, text in fields if text}


def tensors(rows):
    return {
        column.name: np.float32([row.get(column.name, math.nan) for row in rows])
        if column.kind == "dense"
        else [row.get(column.name, "") for row in rows]
        for column in INPUTS
    }


def example(row):
    message = tf.train.Example()
    for name, value in row.items():
        if isinstance(value, str):
            message.features.feature[name].bytes_list.value.append(value.encode())
        else:
            message.features.feature[name].float_list.value.append(value)
    return {"b64": base64.b64encode(message.SerializeToString()).decode()}


def test_evaluator_score_rest_and_grpc_agree_on_real_rows(kaggle_run, http, tmp_path):
    parts = sorted(kaggle_run.workdir.glob("pipeline/**/predictions/*.parquet"))
    evaluated = np.concatenate([pyarrow.parquet.read_table(part)["candidate"] for part in parts])
    assert len(evaluated) == kaggle_run.result["rows"]["eval"]
    with gzip.open(kaggle_run.data, "rt") as log:
        lines, expected = log.readlines()[-2000:], evaluated[-2000:]
    assert expected.std() > 0.1
    (tmp_path / "rows.tsv").write_text("".join(lines))
    clickrank("score", tmp_path / "rows.tsv", "--workdir", kaggle_run.workdir, "--out", tmp_path / "out.csv")
    results = {"score": pyarrow.csv.read_csv(tmp_path / "out.csv")["probability"].to_pylist()}

    rows = list(map(instance, lines))
    with serving(f"--workdir={kaggle_run.workdir}", "--port=0") as server, channel_to(server.grpc) as channel:

        def post(**body):
            return http.post(f"{server.rest}:predict", json=body).raise_for_status().json()

        ways = {
            "rows": lambda rows: post(instances=rows)["predictions"],
            "columns": lambda rows: post(inputs={c.name: [row.get(c.name) for row in rows] for c in INPUTS})[
                "outputs"
            ],
            "examples": lambda rows: post(signature_name="serving_examples", inputs=list(map(example, rows)))[
                "outputs"
            ],
            "grpc": lambda rows: predict(channel, predict_request(tensors(rows), "clickrank"))[0],
        }
        for name, score in ways.items():
            results[f"{name} in a batch"] = score(rows)
            results[f"{name} one at a time"] = [score([row])[0] for row in rows[:40]]
            with ThreadPoolExecutor(8) as pool:
                batches = [rows[at : at + 7] for at in range(0, 280, 7)]
                results[f"{name} concurrently"] = np.concatenate(list(pool.map(score, batches)))
        user = {name: value for name, value in rows[0].items() if name.startswith(("C1", "I1"))}
        items = [{name: row[name] for name in row if not name.startswith(("C1", "I1"))} for row in rows[:200]]
        whole = post(instances=[user | item for item in items])["predictions"]
        np.testing.assert_allclose(post(context=user, instances=items)["predictions"], whole, atol=1e-6)
        assert whole[0] == pytest.approx(expected[0], abs=1e-6)
    for name, scores in results.items():
        assert len(scores) in (40, 280, 2000)
        np.testing.assert_allclose(scores, expected[: len(scores)], rtol=0, atol=1e-6, err_msg=name)


def release_again(ledger, archive):
    live = ledger.live()
    shutil.copytree(Path(ledger.workdir.archives, live.archive), Path(ledger.workdir.archives, archive))
    ledger.push(live.model_copy(update={"archive": archive, "previous": live.version}))


def test_a_release_and_a_rollback_under_load_lose_no_request(released, http, tmp_path):
    workdir = shutil.copytree(released.workdir, tmp_path / "work")
    ledger = Ledger(load_config(workdir=str(workdir), remembered=True))
    options = f"--workdir={workdir}", "--port=0", "--set=serving.poll_seconds=0.1"
    done, answers = threading.Event(), {"rest": [], "grpc": []}
    with serving(*options) as server, channel_to(server.grpc) as channel, ThreadPoolExecutor(4) as pool:
        request = predict_request(tensors([ROW]), "clickrank")

        def over_rest():
            answer = http.post(f"{server.rest}:predict", json={"instances": [ROW]}).raise_for_status().json()
            return answer["predictions"], answer["model_version"]

        def keep_sending(protocol):
            while not done.wait(0.01):
                answers[protocol].append(over_rest() if protocol == "rest" else predict(channel, request))

        def wait_for(version):
            wait_until(
                lambda: (
                    all(seen and seen[-1][1] == version for seen in answers.values())
                    or any(client.done() for client in clients)
                )
            )

        clients = [pool.submit(keep_sending, protocol) for protocol in [*answers] * 2]
        try:
            wait_for(1)
            release_again(ledger, "second")
            wait_for(2)
            ledger.rollback()
            wait_for(3)
        finally:
            done.set()
        for client in clients:
            client.result()
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(30) == 0
    for seen in answers.values():
        assert {version for _, version in seen} == {1, 2, 3}
        assert np.ptp([scores for scores, _ in seen]) < 1e-6


def test_workers_share_the_ports_and_their_metrics_and_a_dead_one_is_replaced(released, tmp_path):
    options = f"--model-dir={released.result['model_dir']}", "--workers=2", f"--request-log={tmp_path}"
    with serving(*options, "--port=0") as server, channel_to(server.grpc) as channel:

        def workers():
            children = psutil.Process(server.process.pid).children()
            return [child for child in children if "--multiprocessing-fork" in child.cmdline()]

        def send(count):
            with httpx.Client(trust_env=False, headers={"Connection": "close"}) as client:
                for _ in range(count):
                    client.post(f"{server.rest}:predict", json={"instances": [ROW]}).raise_for_status()
                return client.get(server.rest.replace("v1/models/clickrank", "metrics")).text

        assert 'clickrank_requests_total{code="200",protocol="rest"} 30.0' in send(30)
        assert predict(channel, predict_request(tensors([ROW]), "clickrank"))[1] == 1
        port = server.rest.split(":")[2].partition("/")[0]
        assert "Cannot listen" in clickrank("serve", *options, f"--port={port}", expect=2).stderr

        first, second = workers()
        first.terminate()
        wait_until(lambda: not first.is_running())
        assert 'clickrank_requests_total{code="200",protocol="rest"} 40.0' in send(10)
        wait_until(lambda: len(workers()) == 2)
        last = workers()
    assert server.process.returncode == 0 and second in last and not any(w.is_running() for w in last)
    files = list(tmp_path.rglob("*.parquet"))
    assert len({file.name.split("-")[2] for file in files}) >= 2
    assert sum(len(pyarrow.parquet.read_table(file)) for file in files) == 41


@pytest.fixture
def export_in_a_bucket(released, monkeypatch):
    with StorageServer() as bucket:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", bucket.url)
        storage.copy_tree(released.result["model_dir"], "gs://bucket/model")
        yield "gs://bucket/model"


def test_as_a_vertex_container(released, export_in_a_bucket, http):
    variables = {
        "AIP_STORAGE_URI": export_in_a_bucket,
        "AIP_HTTP_PORT": "0",
        "AIP_HEALTH_ROUTE": "/ping",
        "AIP_PREDICT_ROUTE": "/predict",
    }
    with serving("--model-version=7", "--set=name=ads", environment=variables) as server:
        root = server.rest.removesuffix("/v1/models/ads")
        assert http.get(f"{root}/ping").is_success
        answer = http.post(f"{root}/predict", json={"instances": [ROW], "parameters": {}}).json()
        assert answer["model_version"] == 7
        assert 0 < answer["predictions"][0] < 1

        metadata = http.get(f"{server.rest}/metadata").json()["metadata"]["signature_def"]["signature_def"]
        assert metadata["serving_default"]["inputs"]["C1"]["dtype"] == "DT_STRING"
        for wrong, named in ((example({"C1": 1}), "C1"), ({"b64": "////"}, "no tf.Example")):
            body = {"signature_name": "serving_examples", "instances": [wrong]}
            refused = http.post(f"{root}/predict", json=body)
            assert refused.status_code == 400
            assert named in refused.json()["error"]

        warm_up = Path(released.result["model_dir"], "assets.extra", "tf_serving_warmup_requests")
        (record,) = tf.data.TFRecordDataset(str(warm_up)).as_numpy_iterator()
        request = prediction_log_pb2.PredictionLog.FromString(record).predict_log.request
        assert request.inputs.keys() == metadata["serving_default"]["inputs"].keys()
        request.model_spec.name = "ads"
        with channel_to(server.grpc) as channel:
            assert 0 < predict(channel, request)[0][0] < 1
    assert server.process.returncode == 0


def test_the_export_holds_stock_ops_only(released):
    saved = saved_model_pb2.SavedModel.FromString(
        Path(released.result["model_dir"], "saved_model.pb").read_bytes()
    )
    ops = {op.name for op in saved.meta_graphs[0].meta_info_def.stripped_op_list.op}
    assert "MatMul" in ops
    assert ops <= set(dir(tf.raw_ops))
    assert not [op for op in ops if "PyFunc" in op or op.startswith(("Xla", "TPU"))]


def test_a_damaged_export_does_not_load(released, tmp_path):
    model = shutil.copytree(released.result["model_dir"], tmp_path / "model")
    (weights,) = model.glob("variables/*.data-*")
    weights.write_bytes(weights.read_bytes()[:100])
    with pytest.raises(ClickrankError, match=str(model)):
        load_export(str(model), 1)


@pytest.mark.parametrize(
    ("option", "message"), [("--workdir", "has no release"), ("--model-dir", "no saved_model.pb")]
)
def test_nothing_to_serve_is_an_input_error(tmp_path, option, message):
    assert message in clickrank("serve", option, tmp_path, "--port=0", "--grpc-port=0", expect=2).stderr
