"""Throughput and latency of 100-row requests, against the same rows through the signature in-process.

The baseline gets tensors that are ready-made. The clients send ready-made bytes, from this same machine.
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

ROWS = 100
DISTINCT_REQUESTS = 20
CLIENTS = (1, 16)
GENERATED_ROWS = 50_000

Send = Callable[[bytes], Awaitable[object]]
Connect = Callable[[Server, AsyncExitStack], Awaitable[Send]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.server", description=__doc__)
    parser.add_argument("--workdir", help="a work folder with a release; by default one is made")
    parser.add_argument("--data", help="a log for the requests; by default the work folder's own")
    parser.add_argument("--quick", action="store_true", help="one second for each figure, not eight")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        workdir = arguments.workdir or _train(folder, arguments.data)
        config = load_config(workdir=workdir, data=arguments.data, remembered=True)
        print(json.dumps(_benchmark(config, 1 if arguments.quick else 8), indent=2))


def _train(folder: str, data: str | None) -> str:
    if data is None:
        data = f"{folder}/log.tsv"
        write_logs(data, GENERATED_ROWS)
    measure([sys.executable, "-m", "clickrank_app", "run", "--data", data, "--workdir", f"{folder}/work"])
    return f"{folder}/work"


def _benchmark(config: Config, seconds: float) -> dict[str, Any]:
    ledger = Ledger(config)
    scorer = Scorer(ledger.model_dir(ledger.require_live()))
    batches = _batches(config)
    tensors = [scorer.tensors(batch) for batch in batches]
    loads = {
        "rest_rows": (_rest, [json.dumps({"instances": batch.to_pylist()}).encode() for batch in batches]),
        "rest_columns": (_rest, [json.dumps({"inputs": batch.to_pydict()}).encode() for batch in batches]),
        "grpc": (_grpc, [_predict_request(config.name, inputs) for inputs in tensors]),
    }

    async def call(inputs: dict[str, tf.Tensor]) -> None:
        scorer.signature(**inputs)["probability"].numpy()

    baseline = asyncio.run(_drive([call], tensors, seconds))
    result: dict[str, Any] = {"rows_per_request": ROWS, "in_process": baseline}
    with serving("--workdir", config.workdir, "--port=0") as server:
        for name, (connect, bodies) in loads.items():
            for clients in CLIENTS:
                figures = asyncio.run(_load(server, connect, clients, bodies, seconds))
                share = round(figures["rows_per_second"] / baseline["rows_per_second"], 2)
                result.setdefault(name, {})[f"clients_{clients}"] = figures | {"share_of_in_process": share}
    return result


def _batches(config: Config) -> list[pa.RecordBatch]:
    log = read_log(config.data.path or "", config.data, need_label=False)
    rows = next((parsed.rows for parsed in log if len(parsed.rows) >= ROWS), None)
    if rows is None:
        raise SystemExit(f"{config.data.path} has fewer than {ROWS} rows.")
    rows = rows.select([column.name for column in config.data.inputs])
    return [rows.slice(at * ROWS, ROWS) for at in range(min(DISTINCT_REQUESTS, len(rows) // ROWS))]


def _predict_request(name: str, inputs: dict[str, tf.Tensor]) -> bytes:
    protos = {key: tf.make_tensor_proto(tensor.numpy()) for key, tensor in inputs.items()}
    return predict_pb2.PredictRequest(model_spec={"name": name}, inputs=protos).SerializeToString()


async def _rest(server: Server, stack: AsyncExitStack) -> Send:
    """A bare connection: an HTTP library would take a good part of the cores that are being measured."""
    url = urlsplit(server.rest)
    reader, writer = await asyncio.open_connection(url.hostname, url.port)
    stack.callback(writer.close)
    start = f"POST {url.path}:predict HTTP/1.1\r\nHost: {url.netloc}\r\nContent-Length: ".encode()

    async def send(body: bytes) -> None:
        writer.write(b"%s%d\r\n\r\n%s" % (start, len(body), body))
        head = await reader.readuntil(b"\r\n\r\n")
        answer = await reader.readexactly(int(head.partition(b"Content-Length:")[2].split()[0]))
        if head.split()[1] != b"200":
            raise SystemExit(f"A request failed: {answer.decode()}")

    return send


async def _grpc(server: Server, stack: AsyncExitStack) -> Send:
    channel = grpc.aio.insecure_channel(server.grpc, [("grpc.enable_http_proxy", 0)])
    return (await stack.enter_async_context(channel)).unary_unary(
        "/tensorflow.serving.PredictionService/Predict"
    )


async def _load(
    server: Server, connect: Connect, clients: int, bodies: list[bytes], seconds: float
) -> dict[str, float]:
    async with AsyncExitStack() as stack:
        return await _drive([await connect(server, stack) for _ in range(clients)], bodies, seconds)


async def _drive(
    clients: list[Callable[[Any], Awaitable[object]]], requests: list[Any], seconds: float
) -> dict[str, float]:
    """Each client sends its next request as soon as it has an answer."""
    latencies: list[float] = []

    async def keep_sending(send: Callable[[Any], Awaitable[object]], until: float) -> None:
        while (sent := time.perf_counter()) < until:
            await send(requests[len(latencies) % len(requests)])
            latencies.append(time.perf_counter() - sent)

    for length in (seconds / 8, seconds):  # The first round warms up.
        latencies.clear()
        started = time.perf_counter()
        await asyncio.gather(*(keep_sending(send, started + length) for send in clients))
    rate = len(latencies) * ROWS / (time.perf_counter() - started)
    p50, p99 = np.percentile(latencies, [50, 99]) * 1000
    return {"rows_per_second": round(rate), "p50_ms": round(p50, 2), "p99_ms": round(p99, 2)}


if __name__ == "__main__":
    main()
