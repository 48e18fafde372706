"""A feed with live counts and a late label: its spec runs task by task for three days, and then serves."""

import contextlib
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import requests
import yaml

from clickrank import storage
from clickrank.config import load_config
from clickrank.releases.ledger import Ledger
from clickrank.runs.summary import RunSummary
from clickrank.storage.parquet import read_table
from clickrank.storage.workdir import Workdir
from pipeline.runners.vertex.compiler import compile_spec
from tests.cloud.fixtures import ACCOUNT, IMAGE, WORKDIR
from tests.cloud.prediction import predict, replica
from tests.cloud.services import Valkey
from tests.cloud.storage_server import StorageServer
from tests.cloud.task_runner import run_spec
from tests.cloud.vertex_server import VertexServer

START, DAYS, REQUESTS_A_DAY = pd.Timestamp("2026-03-01"), 6, 1500
RUNS = {"wednesday": 4, "thursday": 5, "friday": 6}
"""Each run's name, and how many days of the log have ended by then."""
LOGS, REQUEST_LOG = "gs://bucket/logs", "gs://bucket/requests"
COLUMNS = [
    {"name": "click", "kind": "label"},
    {"name": "buy", "kind": "label", "given": "click", "delay": "1d"},
    {"name": "time", "kind": "time"},
    {"name": "visit", "kind": "group"},
    {"name": "impression", "kind": "key"},
    {"name": "country", "kind": "slice"},
    {"name": "user", "kind": "categorical"},
    {"name": "item", "kind": "categorical"},
]


def feed():
    """Items live for a few hours, so only live counts can tell the good ones. Purchases come within a day."""
    random = np.random.default_rng(0)
    hours = np.repeat(np.sort(random.uniform(0, 24 * DAYS, DAYS * REQUESTS_A_DAY)), 4)
    rows = len(hours)
    item = (hours // 6).astype(int) * 8 + random.integers(0, 8, rows)
    click = random.random(rows) < random.beta(1, 3, item.max() + 1)[item]
    log = pd.DataFrame(
        {
            "click": click.astype(int),
            "buy": (click & (random.random(rows) < 0.3)).astype(int),
            "time": (START + pd.to_timedelta(hours, "h")).floor("s"),
            "visit": np.arange(rows) // 4,
            "impression": np.arange(rows),
            "country": "fr",
            "user": np.repeat(random.integers(0, 200, rows // 4), 4),
            "item": item,
        }
    )
    return log, log["time"] + pd.to_timedelta(random.uniform(0, 24, rows), "h")


def export_until(days):
    """Each export rewrites every day with the purchases that have come by then."""
    log, bought_at = feed()
    now = START + pd.Timedelta(days=days)
    known = log.assign(buy=log["buy"] * (bought_at < now))[log["time"] < now]
    for day, rows in known.groupby(known["time"].dt.date):
        storage.write_bytes(f"{LOGS}/{day}.csv", rows.to_csv(index=False).encode())


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cloud")
    with (
        StorageServer() as bucket,
        VertexServer() as vertex,
        Valkey(folder) as valkey,
        pytest.MonkeyPatch.context() as patch,
    ):
        vertex.delay, vertex.secrets = 0, {"redis": valkey.environment["CLICKRANK_REDIS_PASSWORD"]}
        patch.setenv("STORAGE_EMULATOR_HOST", bucket.url)
        # TensorFlow's own gs:// client knows no emulator. Should a step use it, it fails on loopback.
        patch.setenv("NO_GCE_CHECK", "true")
        patch.setenv("https_proxy", bucket.url)
        feedback = {"journal": valkey.url, "password_secret": "projects/p/secrets/redis", "clock": "requests"}
        settings = {
            "workdir": WORKDIR,
            "data": {"path": LOGS, "columns": COLUMNS},
            "window": {"learn_newest": True},
            "counters": {"enabled": True, "live": True, "user": "user", "item": "item"},
            "model": {"embedding_dim": 4, "top_mlp": [16, 1]},
            "serving": {"request_log": {"path": REQUEST_LOG}, "feedback": feedback},
            "vertex": {"project": "my-project", "image": IMAGE, "service_account": ACCOUNT},
        }
        settings["vertex"] |= {"api_endpoint": vertex.url, "endpoint": {"min_replicas": 2}}
        (folder / "feed.yaml").write_text(yaml.safe_dump(settings))
        spec = compile_spec(config := load_config(str(folder / "feed.yaml")))
        for name, days in RUNS.items():
            export_until(days)
            run_spec(spec, name, folder)
        yield SimpleNamespace(vertex=vertex, ledger=Ledger(config))


def test_each_day_continues_the_last_model_and_is_deployed(cloud):
    summaries = [RunSummary.load(Workdir(WORKDIR).summary(name)) for name in RUNS]
    found = [(summary.status, summary.warm_start) for summary in summaries]
    assert found == [("released", False), ("released", True), ("released", True)], summaries[-1].reasons
    assert cloud.vertex.traffic() == {"friday": 100}
    assert cloud.ledger.live().metrics["auc"] > 0.65


def test_a_click_at_one_replica_changes_the_scores_of_another_and_all_is_logged(cloud, tmp_path):
    def call(url, instances, **parameters):
        body = {"instances": instances, "parameters": parameters}
        return predict(lambda sent: requests.post(f"{url}/predict", json=sent), body)

    def rank(url, minute, **more):
        time = (START + pd.Timedelta(days=DAYS, minutes=minute)).isoformat()
        items = [{"item": item, "impression": item + minute} for item in (9000, 8000)]
        context = {"user": minute, "time": time, "visit": minute, "country": "fr"}
        return call(url, items, context=context, request_id=f"r{minute}", **more)

    with contextlib.ExitStack() as stack:
        first, second = (stack.enter_context(replica(cloud.vertex.versions[-1], tmp_path / n)) for n in "ab")
        for minute in range(1, 31):
            rank(first, minute)
            answer = call(second, [{"request_id": f"r{minute}", "item": 8000}], feedback=True)
            assert answer["predictions"] == [{"accepted": 1}]
        ignored, clicked = rank(first, 40)["predictions"]
        assert clicked["probability"] > ignored["probability"] + 0.2
        assert 0.15 < clicked["probability_buy"] / clicked["probability"] < 0.45
        best = rank(first, 41, top_k=1)["metadata"]
        assert best == {"model_version": 3, "indices": [1], "request_id": "r41"}
    files = [name for name in storage.walk(REQUEST_LOG) if name.endswith(".parquet")]
    rows = {name: read_table(f"{REQUEST_LOG}/{name}").num_rows for name in files}
    assert sum(count for name, count in rows.items() if name.startswith("feedback")) == 30
    assert sum(count for name, count in rows.items() if not name.startswith("feedback")) >= 63
