"""A site whose truth is known, and the mishaps that befall its logs and its runs."""

import gzip
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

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
    "no clicks": lambda t, _, r: {".csv": csv(t.assign(click=0))},
    "most clicks lost": lambda t, _, r: {".csv": csv(t.assign(click=t.click * _some(t, r, 0.15)))},
    "leak in a missing value": lambda t, _, r: {
        ".csv": csv(t.assign(price=t.price.where((t.click == 0) | _some(t, r, 0.33))))
    },
    "leak in a value": lambda t, _, r: {".csv": csv(t.assign(price=t.price * (1 + 9 * t.click)))},
    "swapped columns": lambda t, _, r: {".csv": csv(t.assign(ad=t.site, site=t.ad))},
    "empty column": lambda t, _, r: {".csv": csv(t.assign(ad=""))},
    "respelt ids": lambda t, _, r: {".csv": csv(t.assign(ad=t.ad.str.upper()))},
    "price in cents": lambda t, _, r: {".csv": csv(t.assign(price=t.price * 100))},
    "yesterday again, gzipped": lambda _, last, r: {".csv.gz": gzip.compress(csv(last))},
    "yesterday again, reordered": lambda _, last, r: {".csv": csv(last.iloc[r.permutation(len(last))])},
    "cumulative export": lambda t, last, r: {".csv": csv(pd.concat([last, t]))},
    "every row twice": lambda t, _, r: {".csv": csv(t), "_retry.csv": csv(t[::-1])},
    "cut-off file": lambda t, _, r: {".csv": csv(t)[: int(len(csv(t)) * r.uniform(0.03, 0.12))]},
    "cut-off archive": lambda t, _, r: {".csv.gz": gzip.compress(csv(t))[:-9000]},
    "another layout": lambda t, _, r: {".csv": csv(t.drop(columns="click"))},
    "empty file": lambda t, _, r: {".csv": b""},
}
HARMLESS = {
    "sale day": lambda t, more, r: {".csv": csv(pd.concat([t, more]))},
    "copy of the file": lambda t, _, r: {".csv": csv(t), " (1).csv": csv(t)},
}
DELIVERY = ("missing file", "late file", "corrected export", "exported again with more clicks")
LASTING = ("new country", "other click rate")
FAULTS = ("kill", "full disk", "two runs at once")
MISHAPS = (*HARMFUL, *HARMLESS, *DELIVERY, *LASTING, *FAULTS)
