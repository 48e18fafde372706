"""A site whose true click probabilities are known. A seed draws its size, its rhythms and its ids."""

import functools
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

ORIGIN = datetime(2025, 1, 6, tzinfo=UTC)
PURCHASE_RATE = 0.3
"""Of the clicks."""
_ROWS_A_REQUEST = 4


@dataclass(frozen=True)
class World:
    seed: int
    hours: int = 24
    rate: float = 0.1
    rows: int = 4000
    """In an average period."""
    items: int = 40
    new_share: float = 0.0
    """Of the rows: those that show an item of the last two days."""
    rhythm: float = 0.0
    """How far volume and click rate follow the hour and the weekday, from 0 to 1."""
    growth: float = 0.0
    """A day."""
    has_purchases: bool = False
    purchase_delay: int = 0
    """Purchases arrive up to this many periods late, and each export writes those periods again."""
    kept: float = 1.0
    """The share of the rows without a click that the log keeps."""
    changes_at: int | None = None
    """The period from which the true click rate is half as high, for good."""

    @classmethod
    def drawn(cls, seed):
        random = np.random.default_rng([seed, 1])
        hours = int(random.choice([24, 1], p=[0.85, 0.15]))
        rows = int(200 * (1000 if hours == 24 else 30) ** random.random() ** 1.6)
        # One world in ten has too few clicks to release from. It must then say so.
        lowest = 0.001 if random.random() < 0.1 else min(max(0.001, 10 * hours / rows), 0.2)
        return cls(
            seed,
            hours,
            rate=round(float(np.exp(random.uniform(np.log(lowest), np.log(0.25)))), 4),
            rows=rows,
            items=int(random.choice([6, 40, 1000])),
            new_share=float(random.choice([0, 0, 0.4])),
            rhythm=round(random.random(), 2),
            growth=float(random.choice([0, 0.02])),
            has_purchases=bool(random.random() < 0.3),
            purchase_delay=int(random.choice([0, 2])),
            kept=float(random.choice([1, 1, 1, 0.3])),
        )

    @property
    def columns(self):
        kinds = {"click": "label", "time": "time", "request": "group"}
        kinds |= dict.fromkeys(("item", "user", "page"), "categorical")
        kinds |= dict.fromkeys(("price", "seen_before", "seen_after"), "dense")
        kinds |= {"kept": "sampling_rate"} if self.kept < 1 else {}
        delay = {"delay": f"{self.purchase_delay * self.hours}h"} if self.purchase_delay else {}
        purchases = [{"name": "buy", "kind": "label", "given": "click"} | delay] * self.has_purchases
        return [*({"name": name, "kind": kind} for name, kind in kinds.items()), *purchases]

    @property
    def daily_clicks(self):
        return self.rate * self.rows * 24 / self.hours

    def start(self, period):
        return ORIGIN + timedelta(hours=period * self.hours)

    def name(self, period):
        return f"{self.start(period):%Y-%m-%d}" + f"T{self.start(period):%H}" * (self.hours < 24)

    def period(self, number):
        """Its honest rows. `truth` holds each one's chance of a click."""
        hour = number * self.hours
        weekend, night = hour // 24 % 7 >= 5, np.cos(hour % 24 / 24 * 2 * np.pi) * (self.hours < 24)
        volume = (
            (1 - 0.35 * self.rhythm * weekend)
            * (1 - 0.8 * self.rhythm * night)
            * (1 + self.growth) ** (hour / 24)
        )
        return self.draw(number, max(int(self.rows * volume), 20), 0)

    def draw(self, number, rows, stream):
        random, requests = np.random.default_rng([self.seed, 2, number, stream]), -(-rows // _ROWS_A_REQUEST)
        hours = (number + np.sort(random.random(requests))).repeat(_ROWS_A_REQUEST) * self.hours
        user, page = (random.integers(0, count, requests).repeat(_ROWS_A_REQUEST) for count in (300, 3))
        is_new = random.random(len(hours)) < self.new_share
        recent = self.items + 96 + np.floor(2 * (hours - 48 * random.random(len(hours)))).astype(int)
        item = np.where(is_new, recent, random.integers(0, self.items, len(hours)))
        price, seen = random.lognormal(3, 0.6, len(hours)).round(2), random.integers(0, 6, len(hours))
        appeal, keenness = self._effects
        rhythm = 0.1 * self.rhythm * ((hours // 24 % 7 >= 5) + np.cos(hours % 24 / 24 * 2 * np.pi))
        changed = self.changes_at is not None and number >= self.changes_at
        logits = appeal[item % len(appeal)] + keenness[user] + 0.6 * (page - 1) - 0.5 * (np.log(price) - 3)
        logits += np.log(self.rate / (1 - self.rate)) - 0.45 + rhythm + 0.4 * is_new - 0.8 * changed
        truth = 1 / (1 + np.exp(-logits))
        click = (random.random(len(hours)) < truth).astype(np.int8)
        table = {
            "click": click,
            "time": np.datetime64(ORIGIN.replace(tzinfo=None), "s") + (hours * 3600).astype("timedelta64[s]"),
            "request": np.char.add(
                f"r{number}x{stream}x", np.arange(requests).repeat(_ROWS_A_REQUEST).astype(str)
            ),
            "item": np.char.add("i", item.astype(str)),
            "user": np.char.add("u", user.astype(str)),
            "page": np.array(["home", "list", "search"])[page],
            "price": price,
            "seen_before": seen,
            "seen_after": seen,
            "truth": truth,
        }
        purchases = {"buy": click * (random.random(len(hours)) < PURCHASE_RATE)} if self.has_purchases else {}
        return pd.DataFrame(table | purchases)

    def exported(self, rows, period, age):
        """The rows as the log has them, `age` periods after theirs has ended."""
        random = np.random.default_rng([self.seed, 6, period])
        if self.has_purchases and self.purchase_delay:
            rows = rows.assign(buy=rows.buy * (random.random(len(rows)) * self.purchase_delay <= age))
        if self.kept < 1:
            rows = rows.assign(kept=np.where(rows.click == 1, 1, self.kept))
            rows = rows[random.random(len(rows)) < rows.kept]
        return rows.drop(columns="truth")

    @functools.cached_property
    def _effects(self):
        random = np.random.default_rng([self.seed, 3])
        return random.normal(0, 0.7, 8192), random.normal(0, 0.3, 300)
