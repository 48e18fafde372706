"""A model without TensorFlow, and the real server around it on loopback."""

import asyncio
import contextlib
import functools
import threading
import time
from types import SimpleNamespace

import httpx
import numpy as np
import pyarrow as pa

from clickrank.config import Config
from clickrank.config.data import DataConfig
from clickrank.config.serving import ServingConfig
from clickrank.judging.skew.profile import TrainingFigures
from clickrank.schema.columns import Column
from clickrank_app.server.access import Access
from clickrank_app.server.addresses import Addresses
from clickrank_app.server.lifecycle import running
from clickrank_app.server.lineup import Lineup
from clickrank_app.server.model import Model, signatures
from clickrank_app.server.packing import Packer
from clickrank_app.server.service import Service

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
VOCABULARIES = {"site": ["a", "b", "17"], "ad id": ["x", "007"], "tags": ["a", "b", "c"]}
KEYS = [Column(name="impression", kind="key")]


def as_batch(rows, columns=COLUMNS):
    found = rows.columns()
    in_order = {c.name: found[c.name] for c in columns.values() if c.name in found}
    return pa.record_batch(in_order | found)


def batch_of(request, model):
    """What the model would be given for a parsed request."""
    return as_batch(model.signatures[request.signature].pack(request.values, request.rows), model.columns)


def alone(model):
    return Lineup(model, None, ServingConfig().second, KEYS)


class FakeScorer:
    """Scores a row with its price over 1024, and fails on a batch with a poisoned site."""

    def __init__(self, columns=COLUMNS, figures=None, scale=1024):
        self.columns = columns
        self.figures = figures or TrainingFigures(None, {k: pa.array(v) for k, v in VOCABULARIES.items()})
        self.scale = scale
        self.batches = []
        self.may_score = threading.Event()
        self.may_score.set()

    def model(self, version=1):
        definitions = {"serving_default": {"inputs": {"price": {"dtype": "DT_FLOAT"}}}}
        packer = Packer(self.columns.values(), self.figures.padded_tokens())
        ways = signatures(packer, self.score, self.score_examples)
        return Model(version, self.columns, ways, definitions, self.figures)

    def score(self, rows):
        batch = as_batch(rows, self.columns)
        self.batches.append(batch)
        assert self.may_score.wait(30)
        if "site" in self.columns and POISON in batch["site"].to_pylist():
            raise RuntimeError("poisoned")
        return batch["price"].fill_null(0).to_numpy() / np.float32(self.scale)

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


def new_service(access=None, **limits):
    data = DataConfig(columns=[*KEYS, Column(name="click", kind="label"), COLUMNS["price"]])
    return Service(Config(name="ads", data=data, serving=ServingConfig(**limits)), access or Access())


@contextlib.contextmanager
def fake_server(service=None, *, scorer=None, second=None, follower=None, **addresses):
    service = service or new_service()
    scorer = scorer or FakeScorer()
    where = Addresses(**{"host": "127.0.0.1", "port": 0, "grpc_ports": (0,)} | addresses)
    stack = contextlib.AsyncExitStack()

    def load():
        service.swap(scorer.model(), second and second.model(2))

    listening = in_background(stack.enter_async_context(running(service, where, load, follower))).result()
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
