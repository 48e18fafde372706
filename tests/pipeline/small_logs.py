"""Small logs with every kind of column and a known signal, and whole runs on them in this process."""

import numpy as np
import pandas as pd
import pyarrow as pa

from clickrank.config import load_config
from clickrank.logs.reader import read_log
from clickrank.releases.ledger import Ledger
from pipeline.local import run
from transforms.scorer import Scorer

CONFIG = """
workdir: work
data:
  path: logs
  columns:
    - {name: click, kind: label}
    - {name: price, kind: dense}
    - {name: site, kind: categorical}
    - {name: "ad <id>", kind: categorical}
    - {name: tags, kind: multi_hot, separator: "|", max_length: 3}
    - {name: weight, kind: weight}
    - {name: region, kind: slice}
features:
  columns: {"ad <id>": {encoding: hash, hash_buckets: 64}}
model: {embedding_dim: 4, bottom_mlp: [4], top_mlp: [8, 1]}
gate: {slices: [region]}
"""
SITES = np.arange(10)


def rows_of(seed, rows=4000, site_shares=SITES + 5):
    random = np.random.default_rng(seed)
    site = random.choice(SITES, rows, p=site_shares / site_shares.sum())
    price, ad = random.exponential(5, rows).round(1), random.integers(0, 20, rows)
    tags = random.choice(["", "a", "a|b", "c|b|a|d"], rows)
    logits = np.where(site % 2, 1, -1) + (ad % 3 - 1) / 2 - price / 10 + (tags == "a") / 2 - 0.5
    return pd.DataFrame(
        {
            "click": (random.random(rows) < 1 / (1 + np.exp(-logits))).astype(int),
            "price": price,
            "site": np.char.add("s", site.astype(str)),
            "ad <id>": ad,
            "tags": tags,
            "weight": random.choice([1, 2], rows),
            "region": random.choice(["north", "south"], rows),
        }
    )


class Project:
    """A folder with a config, days of logs and a work folder."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "logs").mkdir(parents=True, exist_ok=True)
        (folder / "config.yaml").write_text(CONFIG)

    def deliver(self, day, rows=None):
        (rows_of(day) if rows is None else rows).to_csv(self.folder / f"logs/day_{day}.csv", index=False)

    def config(self, *sets):
        return load_config(str(self.folder / "config.yaml"), sets=sets)

    def run(self, *sets, **options):
        return run(self.config(*sets), **options)

    @property
    def ledger(self):
        return Ledger(self.config())

    def live_scores(self):
        rows = pa.Table.from_batches(
            p.rows for p in read_log(str(self.folder / "logs/day_0.csv"), self.config().data)
        )
        return Scorer(self.ledger.model_dir(self.ledger.live())).score(rows.combine_chunks().to_batches()[0])
