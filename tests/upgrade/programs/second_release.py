"""A program that uses the names which the manual of release 1.1 added, and no others."""

import subprocess
import sys
from pathlib import Path

import pandas as pd

from clickrank_app import api
from components.tf_examples import tf_examples

SCHEMA = """
click_rate: 0.3
planted: {auc: 0.9, crosses: 0, new_tokens: 0}
columns: {click: {kind: label}, price: {kind: dense}, items: {kind: categorical, cardinality: 12}}
"""
CONFIG = """
workdir: work
data:
  path: logs
  columns: [{name: click, kind: label}, {name: price, kind: dense}, {name: items, kind: categorical}]
model: {deep: false}
"""

if __name__ == "__main__":
    assert callable(tf_examples)
    Path("schema.yaml").write_text(SCHEMA)
    Path("config.yaml").write_text(CONFIG)
    synth = "synth --rows 4000 --days 3 --profile schema.yaml --format csv --out logs"
    subprocess.run([Path(sys.executable).with_name("clickrank"), *synth.split()], check=True)

    assert api.run("config.yaml").status == "released"
    assert api.releases("work")["version"].tolist() == [1] and api.releases("work")["auc"][0] > 0.7
    assert api.served("work").empty
    scores = api.score("work", pd.read_csv("logs/day_2.csv", dtype={"items": str})[:50], version=1)
    assert scores["probability"].between(0, 1).all() and scores["error"].isna().all()
    replayed = api.backtest("config.yaml", periods=1)
    assert len(replayed) == 1 and replayed.attrs["metrics"]["auc"] > 0.7
