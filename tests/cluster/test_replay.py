"""A day that is replayed through the real server gets the scores that `backtest` gave it."""

import contextlib
import itertools
from types import SimpleNamespace

import httpx
import numpy as np
import pandas as pd
import pytest

from benchmarks.server_process import serving
from clickrank.config.load import load_config
from clickrank.releases.ledger import Ledger
from clickrank_app.backtesting.replay import replay
from clickrank_app.experiments.scratch import open_scratch
from tests.cloud.services import Valkey
from tests.command import clickrank


@pytest.fixture(scope="module")
def backtest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replay")
    size = "--rows=16000", "--days=4", "--period=day", "--format=parquet"
    clickrank("synth", "--profile=feed", *size, f"--out={folder}/log")
    clickrank("init", folder / "log", "--out", folder / "config.yaml")
    config = load_config(str(folder / "config.yaml"), workdir=str(folder / "work"))
    assert config.live_layout.history
    with open_scratch(config.workdir) as scratch:
        (files,) = replay(config, 1, scratch, lambda *_: None).scores.values()
        yield SimpleNamespace(
            model=Ledger(scratch.config(config)).serving.path(1),
            rows=pd.read_parquet(max((folder / "log").glob("*.parquet"))),
            scores=pd.concat(map(pd.read_parquet, files))["candidate"].to_numpy(),
        )


def replayed(rows, urls):
    """Each call has a connection of its own, so that it may reach any worker."""
    scores, turns = np.empty(len(rows)), itertools.cycle(urls)
    with httpx.Client(trust_env=False, timeout=60, headers={"Connection": "close"}) as http:
        for name, own in rows.sort_values("time", kind="stable").groupby("request_id", sort=False):
            context = {"request_id": name, "time": own["time"].iloc[0].isoformat()}
            instances = own.drop(columns=["click", *context]).to_dict("records")
            answer = http.post(f"{next(turns)}:predict", json={"context": context, "instances": instances})
            scores[own.index] = answer.raise_for_status().json()["predictions"]
            if events := [context | {"item_id": item} for item in own["item_id"][own["click"] == 1].tolist()]:
                http.post(f"{next(turns)}:feedback", json={"events": events}).raise_for_status()
    return scores


@pytest.mark.parametrize("layout", ["one worker", "two workers", "two servers"])
def test_a_replay_gives_the_scores_of_the_backtest(backtest, layout, tmp_path):
    options, environment = [f"--model-dir={backtest.model}", "--clock=requests", "--port=0"], {}
    with contextlib.ExitStack() as stack:
        if layout == "two servers":
            valkey = stack.enter_context(Valkey(tmp_path))
            options, environment = [*options, f"--journal={valkey.url}"], valkey.environment
        options += ["--workers=2"] * (layout == "two workers")
        count = 2 if layout == "two servers" else 1
        urls = [stack.enter_context(serving(*options, environment=environment)).rest for _ in range(count)]
        assert np.abs(replayed(backtest.rows, urls) - backtest.scores).max() < 1e-5
