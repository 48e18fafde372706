"""A small site whose days a test delivers one by one, for the real steps with the quick learner."""

import gzip
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from clickrank.config import load_config
from clickrank.releases.ledger import Ledger
from tests.simulation.quick import quick_run

COLUMNS = [
    {"name": "click", "kind": "label"},
    {"name": "ad", "kind": "categorical"},
    {"name": "site", "kind": "categorical"},
    {"name": "country", "kind": "categorical"},
    {"name": "price", "kind": "dense"},
]
ADS, SITES = 30, 10
_WEEK = (1.0, 1.05, 1.0, 0.95, 1.0, 0.7, 0.65)


@dataclass(frozen=True)
class Regime:
    level: float = 0.0
    country: int = 0


@dataclass
class World:
    """Effects wander a little each day, and weekends are quieter."""

    random: np.random.Generator
    rows: int = 4000
    bias: float = 0.2
    regime: Regime = Regime()
    ads: np.ndarray = field(init=False)
    sites: np.ndarray = field(init=False)

    def __post_init__(self):
        self.ads, self.sites = self.random.normal(0, 0.8, ADS), self.random.normal(0, 0.5, SITES)

    def draw(self, rows):
        random = self.random
        ad, site, price = (
            random.integers(0, ADS, rows),
            random.integers(0, SITES, rows),
            random.lognormal(3, 0.7, rows),
        )
        logits = self.bias + self.regime.level + self.ads[ad] + self.sites[site] - 0.5 * np.log(price)
        return pd.DataFrame(
            {
                "click": (random.random(rows) < 1 / (1 + np.exp(-logits))).astype(int),
                "ad": np.array([f"a{n}" for n in range(ADS)])[ad],
                "site": np.array([f"s{n}" for n in range(SITES)])[site],
                "country": np.where(random.random(rows) < 0.8, f"c{self.regime.country}", "other"),
                "price": price.round(3),
            }
        )

    def day(self, number):
        self.ads = 0.9995 * self.ads + self.random.normal(0, 0.025, ADS)
        return self.draw(int(self.rows * _WEEK[number % 7] * self.random.lognormal(0, 0.05)))

    def change_for_good(self, name):
        if name == "new country":
            self.regime = replace(self.regime, country=self.regime.country + 1)
        else:
            self.regime = replace(self.regime, level=0.0 if self.regime.level else -1.1)


def csv(table):
    return table.to_csv(index=False).encode()


def _some(table, random, share):
    return random.random(len(table)) < share


# Each gives a day's files by the end of their names, from its rows and those of the last good day.
HARMFUL = {
    "shuffled labels": lambda t, _, r: {".csv": csv(t.assign(click=r.permutation(t.click)))},
    "leak in a missing value": lambda t, _, r: {
        ".csv": csv(t.assign(price=t.price.where((t.click == 0) | _some(t, r, 0.33))))
    },
    "price in cents": lambda t, _, r: {".csv": csv(t.assign(price=t.price * 100))},
    "yesterday again, gzipped": lambda _, last, r: {".csv.gz": gzip.compress(csv(last))},
    "yesterday again, reordered": lambda _, last, r: {".csv": csv(last.iloc[r.permutation(len(last))])},
    "cumulative export": lambda t, last, r: {".csv": csv(pd.concat([last, t]))},
    "cut-off archive": lambda t, _, r: {".csv.gz": gzip.compress(csv(t))[:-9000]},
}


class Life:
    def __init__(self, folder, seed, *, sets=(), **world):
        self.random, self.logs = np.random.default_rng(seed), folder / "logs"
        self.world, self.day, self.last_good = World(self.random, **world), -1, None
        self.logs.mkdir(parents=True)
        settings = [f"data.columns={COLUMNS}", "window.learn_newest=true", "release.keep=9", *sets]
        self.config = load_config(data=str(self.logs), workdir=str(folder / "work"), sets=settings)
        self.ledger = Ledger(self.config)

    def deliver(self, files, day=None):
        day = self.day if day is None else day
        for path in self.logs.glob(f"day_{day}[._ ]*"):
            path.unlink()
        for ending, content in files.items():
            (self.logs / f"day_{day}{ending}").write_bytes(content)

    def next_rows(self):
        self.day += 1
        return self.world.day(self.day)

    def good_day(self):
        self.last_good = self.next_rows()
        self.deliver({".csv": csv(self.last_good)})

    def run(self):
        return quick_run(self.config)

    def clean_day(self):
        self.good_day()
        return self.run()
