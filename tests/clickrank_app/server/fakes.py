"""A model without TensorFlow, and the real server around it on loopback."""

import asyncio
import contextlib
import functools
import threading
import time
from types import SimpleNamespace

import httpx
import numpy as np

from clickrank.config.serving import ServingConfig
from clickrank.schema.columns import Column
from clickrank_app.server.addresses import Addresses
from clickrank_app.server.lifecycle import running
from clickrank_app.server.model import Model
from clickrank_app.server.service import Service
from clickrank_app.server.signatures import signatures

COLUMNS = {
    "price": Column(name="price", kind="dense"),
    "age": Column(name="age", kind="dense"),
    "place": Column(name="place", kind="dense", width=2),
    "site": Column(name="site", kind="categorical"),
    "ad_id": Column(name="ad id", kind="categorical"),
    "tags": Column(name="tags", kind="multi_hot", max_length=3),
}
PREDICT = "/v1/models/ads:predict"
POISON = "poison"


class FakeScorer:
    """Scores a row with its price over 1024, and fails on a batch with a poisoned site."""

    def __init__(self, columns=COLUMNS):
        self.columns = columns
        self.batches = []
        self.may_score = threading.Event()
        self.may_score.set()

    def model(self, version=1):
        definitions = {"serving_default": {"inputs": {"price": {"dtype": "DT_FLOAT"}}}}
        return Model(version, signatures(self.columns, self.score, self.score_examples), definitions)

    def score(self, batch):
        assert batch.schema.names == [column.name for column in self.columns.values()]
        self.batches.append(batch)
        assert self.may_score.wait(30)
        if "site" in self.columns and POISON in batch["site"].to_pylist():
            raise RuntimeError("poisoned")
        return batch["price"].fill_null(0).to_numpy() / np.float32(1024)

    def score_examples(self, examples):
        return np.array([len(example) / 1024 for example in examples], np.float32)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


@functools.cache
def _loop():
    """One for all servers, since gRPC keeps state for each loop that it has seen."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def in_background(coroutine):
    return asyncio.run_coroutine_threadsafe(coroutine, _loop())


def new_service(**limits):
    return Service("ads", ServingConfig(**limits))


@contextlib.contextmanager
def fake_server(service=None, *, scorer=None, follower=None, **addresses):
    service = service or new_service()
    scorer = scorer or FakeScorer()
    where = Addresses(**{"host": "127.0.0.1", "port": 0, "grpc_ports": (0,)} | addresses)
    stack = contextlib.AsyncExitStack()
    listening = in_background(
        stack.enter_async_context(running(service, where, scorer.model, follower))
    ).result()
    stop = functools.cache(lambda: in_background(stack.aclose()))
    try:
        with httpx.Client(base_url=listening.rest, trust_env=False, verify=False, timeout=30) as http:
            yield SimpleNamespace(
                http=http,
                port=http.base_url.port,
                grpc=listening.grpc,
                service=service,
                scorer=scorer,
                stop=stop,
                metric=lambda name, **labels: service.metrics.registry.get_sample_value(name, labels),
            )
    finally:
        scorer.may_score.set()
        stop().result(30)
