"""A model without TensorFlow that keeps the live inputs it is given, and a log to replay through it."""

import dataclasses
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from clickrank.config.load import validate
from clickrank.judging.skew.profile import TrainingFigures
from clickrank.live.counts import counts_at, tally
from clickrank.live.history import history_at, list_clicks, user_keys
from clickrank.live.keys import live_keys
from clickrank.live.shipped import Shipped
from clickrank.schema.live import VALUES
from clickrank_app.server.model import Model, signatures
from clickrank_app.server.packing import Packer
from clickrank_app.server.service import Service
from tests.clickrank_app.server.fakes import PREDICT, FakeScorer, fake_server

FEEDBACK = "/v1/models/ads:feedback"
START = int(datetime(2026, 3, 1, tzinfo=UTC).timestamp())
KINDS = {"click": "label", "at": "time", "visit": "group", "user": "categorical", "item": "categorical"}
SETTINGS = {
    "name": "ads",
    "data": {
        "columns": [
            *({"name": name, "kind": kind} for name, kind in KINDS.items()),
            {"name": "buy", "kind": "label", "given": "click"},
            {"name": "pos", "kind": "position"},
        ]
    },
    "window": {"learn_newest": True},
    "counters": {"enabled": True, "columns": ["item"], "live": True, "user": "user", "item": "item"},
}
CONFIG = validate(SETTINGS | {"counters": SETTINGS["counters"] | {"lag": "10s", "history": 3}})
LAYOUT = CONFIG.live_layout
ITEM = LAYOUT.counters.index(("item",)) * VALUES


class LiveScorer(FakeScorer):
    """Scores every row 0.25."""

    def __init__(self, shipped=None):
        super().__init__({column.name: column for column in CONFIG.inputs.with_optional.columns})
        self.shipped, self.blocks, self.histories = shipped or Shipped(end=START // 60), [], []

    def model(self, version=1):
        packer = Packer(self.columns.values(), dict.fromkeys(self.columns), LAYOUT.width)
        model = Model(version, self.columns, signatures(packer, self.score, None), {}, TrainingFigures())
        return dataclasses.replace(
            model, labels=CONFIG.data.labels, live=LAYOUT, load_shipped=lambda: self.shipped
        )

    def score(self, rows):
        self.blocks.append(rows.live)
        self.histories += rows.columns()["item_history"].to_pylist()
        return np.full(len(rows), 0.25, np.float32)


def live_server(scorer=None, *, workdir=None, access=None, serving=None, **feedback):
    serving = {"feedback": {"clock": "requests"} | feedback} | (serving or {})
    config = validate(SETTINGS | {"serving": serving, "workdir": str(workdir)})
    return fake_server(Service(config, access, has_ledger=bool(workdir)), scorer=scorer or LiveScorer())


def ask(server, name, items, second=None, user="u", **more):
    """Gives each item's impressions and clicks of the last day."""
    context = {"user": user, "at": second if second is None else START + second}
    body = {"request_id": name, "context": context, "instances": [{"item": item} for item in items]}
    server.http.post(PREDICT, json=body | more).raise_for_status()
    return server.scorer.blocks[-1][:, ITEM + 6 : ITEM + 8].tolist()


def tell(server, *events):
    return server.http.post(FEEDBACK, json={"events": events})


def outcomes(server):
    server.http.get("/metrics")
    samples = next(m for m in server.service.metrics.registry.collect() if "feedback" in m.name).samples
    return {s.labels["outcome"]: s.value for s in samples if s.name.endswith("total") and s.value}


def check_replay(connect, servers, requests=80):
    """The end of a log, spread over several servers, must give the inputs that training computes."""
    random, size = np.random.default_rng(0), 4
    seconds = np.sort(np.concatenate([random.integers(-9000, 0, 50), random.integers(0, 6 * 3600, requests)]))
    times = np.repeat(START + seconds, size) * 1000
    users = pa.array(np.repeat(random.integers(0, 5, len(seconds)), size).astype(str))
    items = pa.array(np.concatenate([random.choice(12, size, replace=False) for _ in seconds]).astype(str))
    clicked, old = random.random(len(times)) < 0.25, times < START * 1000
    keys = live_keys({"user": users, "item": items}, LAYOUT.counters, len(times))
    buckets = tally(keys, times // 60_000, np.ones(len(times)), clicked)
    clicks = list_clicks(user_keys(users)[clicked], times[clicked] // 60_000, items.filter(clicked))
    end = START // 60
    shipped = Shipped(
        buckets.where(buckets.index.minutes < end), clicks.where(clicks.index.minutes < end), end
    )

    scorer = LiveScorer(shipped)
    running = [connect(scorer) for _ in range(servers)]
    for row in np.flatnonzero(~old)[::size].tolist():
        own, first, second = slice(row, row + size), *random.choice(servers, 2)
        names = items[own].to_pylist()
        ask(running[first], f"r{row}", names, int(times[row]) // 1000 - START, users[row].as_py())
        events = [{"request_id": f"r{row}", "item": int(name)} for name in np.array(names)[clicked[own]]]
        tell(running[second], *events).raise_for_status()

    cutoffs = LAYOUT.cutoff(times[~old])
    expected = counts_at([buckets], keys[~old].ravel(), np.repeat(cutoffs, keys.shape[1]))
    assert expected.any() and np.array_equal(np.vstack(scorer.blocks), expected.reshape(len(cutoffs), -1))
    assert (
        scorer.histories == history_at([clicks], user_keys(users)[~old], cutoffs, LAYOUT.history).to_pylist()
    )
    return running
