"""Small generated logs, and what `init` makes of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from clickrank.config.load import load_config
from clickrank.config.root import Config
from tests.clickrank_app.profile.in_process import clickrank_json


def clicks_of(logits, rng):
    return (rng.random(len(logits)) < 1 / (1 + np.exp(-logits))).astype(int)


def ads(rng, rows=4000, base=-1.0):
    """A log with two honest features."""
    ad, price = rng.integers(0, 40, rows), rng.lognormal(3, 0.7, rows).round(2)
    click = clicks_of(base + np.sin(ad) - 0.5 * np.log(price / 20), rng)
    return pd.DataFrame({"click": click, "ad": [f"a{n}" for n in ad], "price": price})


def feed(rng, days=4, requests=400, start="2026-03-01"):
    """Requests of three rows in the order of their time, `requests` a day, from users who come back."""
    count = days * requests
    seconds = np.sort(rng.integers(0, days * 86_400, count))
    users, items = rng.integers(0, 300, count).repeat(3), rng.integers(0, 120, 3 * count)
    return pd.DataFrame(
        {
            "click": clicks_of(np.sin(items) - 1, rng),
            "when": pd.Timestamp(start) + pd.to_timedelta(seconds.repeat(3), "s"),
            "call": [f"c{n}" for n in rng.permutation(count).repeat(3)],
            "user_id": users,
            "item_id": items,
            "topic": [f"t{n % 7}" for n in items],
            "country": [f"k{n % 5}" for n in users],
        }
    )


def save(table, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    table.to_parquet(path, index=False) if path.suffix == ".parquet" else table.to_csv(path, index=False)
    return path


@dataclass
class Written:
    config: Config
    text: str
    kinds: dict
    warnings: list

    def warning_on(self, name):
        return " ".join(it for it in self.warnings if it.startswith(f"{name}: ")) or None

    def column(self, name):
        return next(it for it in self.config.data.columns if it.name == name)


def init(log, *options):
    out = log.parent / "config.yaml"
    result = clickrank_json("init", log, "--out", out, "--force", *options)
    return Written(load_config(str(out)), out.read_text(), result["columns"], result["warnings"])
