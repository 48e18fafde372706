"""The server's latency and throughput, against the same rows through the signature in-process.

The baseline gets tensors that are ready-made. The clients send ready-made bytes, from this same machine.
The cases take turns, so that a slow spell of the machine falls on all of them.
"""

import argparse
import asyncio
import json
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any
from urllib.parse import urlsplit

import grpc
import numpy as np
import pyarrow as pa
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2

from benchmarks.measure import measure
from benchmarks.server_process import Server, serving
from clickrank.config import Config
from clickrank.config.load import load_config
from clickrank.logs.reader import read_log
from clickrank.releases.ledger import Ledger
from clickrank_app.synth import write_logs
from transforms.scorer import Scorer

CANDIDATES = 200
DISTINCT_REQUESTS = 20
CLIENTS = 16
GENERATED_ROWS = 50_000
TURN_SECONDS = 0.5

Send = Callable[[Any], Awaitable[Any]]
Case = tuple[list[Send], list[Any]]
"""Clients, and the requests that they send in turn."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.server", description=__doc__)
    parser.add_argument("--workdir", help="a work folder with a release; by default one is made")
    parser.add_argument("--data", help="a log for the requests; by default the work folder's own")
    parser.add_argument("--only", choices=("latency", "throughput"), help="by default both")
    parser.add_argument("--quick", action="store_true", help="one turn for each case, not eight")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        workdir = arguments.workdir or _train(folder, arguments.data)
        config = load_config(workdir=workdir, data=arguments.data, remembered=True)
        ledger = Ledger(config)
        model_dir, turns = ledger.model_dir(ledger.require_live()), 1 if arguments.quick else 8
        result = {}
        for name, part in {"latency": _latency, "throughput": _throughput}.items():
            if arguments.only in (None, name):
                result[name] = asyncio.run(part(config, model_dir, f"{folder}/requests", turns))
        print(json.dumps(result, indent=2))


def _train(folder: str, data: str | None) -> str:
    if data is None:
        data = f"{folder}/log.tsv"
        write_logs(data, GENERATED_ROWS)
    measure([sys.executable, "-m", "clickrank_app", "run", "--data", data, "--workdir", f"{folder}/work"])
    return f"{folder}/work"


async def _latency(config: Config, model_dir: str, log: str, turns: int) -> dict[str, Any]:
    """One client. The second server logs every request, and writes a file each turn."""
    scorer, one, many = Scorer(model_dir), _batches(config, 1), _batches(config, CANDIDATES)
    whole, shared = zip(*map(_ranking_requests, many), strict=True)
    bodies = {
        "1": [_body({"instances": batch.to_pylist()}) for batch in one],
        "200": list(whole),
        "200_context": list(shared),
    }
    logging = f"--request-log={log}", f"--set=serving.request_log.flush_seconds={TURN_SECONDS}"
    async with AsyncExitStack() as stack:
        plain, logged = (
            stack.enter_context(
                serving(f"--model-dir={model_dir}", f"--set=name={config.name}", "--port=0", *more)
            )
            for more in ((), logging)
        )
        cases: dict[str, Case] = {}
        for size, batches in {"1": one, "200": many}.items():
            tensors = list(map(scorer.tensors, batches))
            cases[f"in_process_{size}"] = [_in_process(scorer)], tensors
            cases[f"grpc_{size}"] = (
                [await _grpc(plain, stack)],
                [_predict_request(config.name, t) for t in tensors],
            )
        for size, requests in bodies.items():
            cases[f"rest_{size}"] = [await rest_client(plain, stack)], requests
            cases[f"rest_{size}_logged"] = [await rest_client(logged, stack)], requests
        send = cases["rest_200"][0][0]
        scores = [[json.loads(await send(body))["predictions"] for body in form] for form in (whole, shared)]
        found: dict[str, Any] = await take_turns(cases, turns)

    def ratio(first: str, second: str, figure: str = "p50_ms") -> float:
        return round(found[first][figure] / found[second][figure], 3)

    return found | {
        "rest_over_in_process": {size: ratio(f"rest_{size}", f"in_process_{size}") for size in ("1", "200")},
        "context_over_whole_rows": ratio("rest_200_context", "rest_200"),
        "context_score_difference": float(np.ptp(scores, axis=0).max()),
        "logged_over_plain": {
            size: {
                figure: ratio(f"rest_{size}_logged", f"rest_{size}", figure)
                for figure in ("p50_ms", "mean_ms")
            }
            for size in bodies
        },
    }


async def _throughput(config: Config, model_dir: str, _log: str, turns: int) -> dict[str, Any]:
    """Many clients, each with requests of 200 rows."""
    scorer, batches = Scorer(model_dir), _batches(config, CANDIDATES)
    tensors = list(map(scorer.tensors, batches))
    whole, shared = zip(*map(_ranking_requests, batches), strict=True)
    loads = {
        "rest_rows": (rest_client, list(whole)),
        "rest_columns": (rest_client, [_body({"inputs": batch.to_pydict()}) for batch in batches]),
        "rest_context": (rest_client, list(shared)),
        "grpc": (_grpc, [_predict_request(config.name, inputs) for inputs in tensors]),
    }
    options = f"--model-dir={model_dir}", f"--set=name={config.name}", "--port=0"
    async with AsyncExitStack() as stack:
        cases: dict[str, Case] = {"in_process": ([_in_process(scorer)], tensors)}
        server = stack.enter_context(serving(*options))
        for name, (connect, bodies) in loads.items():
            cases[name] = [await connect(server, stack) for _ in range(CLIENTS)], bodies
        workers = stack.enter_context(serving(*options, "--workers=2"))
        cases["rest_rows_2_workers"] = (
            [await rest_client(workers, stack) for _ in range(CLIENTS)],
            list(whole),
        )
        found = await take_turns(cases, turns)
    return {name: f | {"rows_per_second": round(f["per_second"] * CANDIDATES)} for name, f in found.items()}


def _batches(config: Config, size: int) -> list[pa.RecordBatch]:
    log = read_log(config.data.path or "", config.data, need_label=False)
    rows = next((parsed.rows for parsed in log if len(parsed.rows) >= size), None)
    if rows is None:
        raise SystemExit(f"{config.data.path} has fewer than {size} rows.")
    rows = rows.select([column.name for column in config.inputs.columns])
    return [rows.slice(at * size, size) for at in range(min(DISTINCT_REQUESTS, len(rows) // size))]


def _body(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields, default=lambda time: f"{time.isoformat()}Z").encode()


def _ranking_requests(batch: pa.RecordBatch) -> tuple[bytes, bytes]:
    """Every second column is the user's. One request repeats them in each row, and one has a context."""
    names = batch.schema.names
    (user,), items = batch[:1].select(names[1::2]).to_pylist(), batch.select(names[::2]).to_pylist()
    forms = {"instances": [user | item for item in items]}, {"context": user, "instances": items}
    return _body(forms[0]), _body(forms[1])


def _in_process(scorer: Scorer) -> Send:
    async def call(inputs: dict[str, tf.Tensor]) -> None:
        scorer.signature(**inputs)["probability"].numpy()

    return call


def _predict_request(name: str, inputs: dict[str, tf.Tensor]) -> bytes:
    protos = {key: tf.make_tensor_proto(tensor.numpy()) for key, tensor in inputs.items()}
    return predict_pb2.PredictRequest(model_spec={"name": name}, inputs=protos).SerializeToString()


async def rest_client(server: Server, stack: AsyncExitStack) -> Send:
    """A bare connection: an HTTP library would take a good part of the cores that are being measured."""
    url = urlsplit(server.rest)
    reader, writer = await asyncio.open_connection(url.hostname, url.port)
    stack.callback(writer.close)
    start = f"POST {url.path}:predict HTTP/1.1\r\nHost: {url.netloc}\r\nContent-Length: ".encode()

    async def send(body: bytes) -> bytes:
        writer.write(b"%s%d\r\n\r\n%s" % (start, len(body), body))
        head = await reader.readuntil(b"\r\n\r\n")
        answer = await reader.readexactly(int(head.partition(b"Content-Length:")[2].split()[0]))
        if head.split()[1] != b"200":
            raise SystemExit(f"A request failed: {answer.decode()}")
        return answer

    return send


async def _grpc(server: Server, stack: AsyncExitStack) -> Send:
    channel = grpc.aio.insecure_channel(server.grpc, [("grpc.enable_http_proxy", 0)])
    return (await stack.enter_async_context(channel)).unary_unary(
        "/tensorflow.serving.PredictionService/Predict"
    )


async def take_turns(cases: dict[str, Case], turns: int) -> dict[str, dict[str, float]]:
    """Each client sends its next request as soon as it has an answer."""
    waits: dict[str, list[float]] = {name: [] for name in cases}
    spent = dict.fromkeys(cases, 0.0)

    async def keep_sending(send: Send, requests: list[Any], until: float, into: list[float]) -> None:
        while (sent := time.perf_counter()) < until:
            await send(requests[len(into) % len(requests)])
            into.append(time.perf_counter() - sent)

    for clients, requests in cases.values():  # To warm up.
        await asyncio.gather(*(keep_sending(c, requests, time.perf_counter() + 0.1, []) for c in clients))
    for _ in range(turns):
        for name, (clients, requests) in cases.items():
            started = time.perf_counter()
            await asyncio.gather(
                *(keep_sending(c, requests, started + TURN_SECONDS, waits[name]) for c in clients)
            )
            spent[name] += time.perf_counter() - started
    return {
        name: {
            "p50_ms": round(np.median(seconds) * 1000, 3),
            "mean_ms": round(np.mean(seconds) * 1000, 3),
            "p99_ms": round(np.percentile(seconds, 99) * 1000, 3),
            "per_second": round(len(seconds) / spent[name], 1),
        }
        for name, seconds in waits.items()
    }


if __name__ == "__main__":
    main()
