"""What can befall a site's logs and runs, and the stories that a seed makes of them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tests.simulation.world import World


def _some(rows, random, share):
    return random.random(len(rows)) < share


def _lose_clicks(rows, size, random):
    kept = ~_some(rows, random, size)
    return rows.assign(**{name: rows[name] * kept for name in ("click", "buy") if name in rows})


def _bot(rows, size, random):
    """It adds up to twice the period's clicks, all on the item that is least liked."""
    count = min(int(2 * size * rows.click.sum()), len(rows))
    bot = rows.iloc[random.permutation(len(rows))[:count]].assign(
        click=1, item=rows.item.iloc[rows.truth.argmin()]
    )
    bot = bot.assign(request="b" + bot.request, user=[f"u{n}" for n in random.integers(0, 300, count)])
    return pd.concat([rows, bot]).sort_values("time", kind="stable")


def _leaking(column, value):
    def leak(rows, size, random):
        leaked = (rows.click == 1) & _some(rows, random, size)
        return rows.assign(**{column: rows[column].mask(leaked, value(rows))})

    return leak


def _future_rows(rows, size, random):
    return rows.assign(
        time=rows.time.mask(_some(rows, random, size / 4), rows.time + pd.DateOffset(years=74))
    )


SPOIL_ROWS = {
    "lost clicks": _lose_clicks,
    "dead label": lambda rows, _, random: _lose_clicks(rows, 1, random),
    "bot": _bot,
    "shuffled labels": lambda rows, _, random: rows.assign(
        **dict(
            zip(
                labels := [n for n in ("click", "buy") if n in rows],
                random.permutation(rows[labels]).T,
                strict=True,
            )
        )
    ),
    "leak in a value": _leaking("page", lambda _: "app"),
    "leak in a missing value": _leaking("price", lambda _: np.nan),
    "leak in a number": _leaking("price", lambda rows: rows.price * 20),
    "leak in a pair": _leaking("seen_after", lambda rows: rows.seen_after + 1),
    "swapped columns": lambda rows, *_: rows.assign(item=rows.page, page=rows.item),
    "empty column": lambda rows, *_: rows.assign(page=None),
    "respelt ids": lambda rows, *_: rows.assign(page=rows.page.str.upper()),
    "price in cents": lambda rows, *_: rows.assign(price=rows.price * 100),
    "rows twice": lambda rows, _, random: pd.concat([rows, rows]),
    "future rows": _future_rows,
}
"""Each gives a period's rows as they are logged, from the honest ones and the mishap's size."""
MAY_LAST = ("lost clicks", "bot", "swapped columns", "empty column", "respelt ids", "price in cents")
"""The site itself could have changed in these ways."""
DELIVERY = ("repeated", "late", "growing", "renamed", "recompressed", "future name", "cut off")
FAULTS = ("kill", "full disk", "two runs at once", "changed bytes")
PERSON = ("quarantine", "accept", "rollback")
KINDS = (*SPOIL_ROWS, *DELIVERY, *FAULTS, *PERSON)


@dataclass(frozen=True)
class Mishap:
    kind: str
    start: int
    length: int = 1
    size: float = 1.0
    ramp: int = 1
    """The periods that it takes to reach its size."""

    def size_at(self, period):
        """0 outside it."""
        age = period - self.start
        return self.size * min(1, (age + 1) / self.ramp) if 0 <= age < self.length else 0

    def __str__(self):
        shape = f" for {self.length}, size {self.size:g}, ramp {self.ramp}" * (self.kind in SPOIL_ROWS)
        return f"{self.kind} at period {self.start}{shape}"


@dataclass(frozen=True)
class Story:
    world: World
    first_run: int
    """The newest period when the first run starts. After that there is a run for each period."""
    periods: int
    mishaps: tuple[Mishap, ...] = ()

    @classmethod
    def drawn(cls, seed, kinds=KINDS, runs=None, modest=False):
        """A `modest` world has days of 4,000 rows, with clicks enough for any mishap to show."""
        world, random = World.drawn(seed), np.random.default_rng([seed, 4])
        world = replace(world, hours=24, rows=4000, rate=max(world.rate, 0.1)) if modest else world
        is_daily = world.hours == 24
        first_run = int(random.integers(2, 9) if is_daily else random.integers(10, 40))
        runs = runs or (16 if is_daily else int(random.choice([24, 24, 64])))
        periods, mishaps = first_run + runs, []
        for _ in range(max(1, round(runs * random.uniform(0.2, 1.4)))):
            kind = str(random.choice(kinds))
            longest = 1 if kind not in SPOIL_ROWS else 5 if is_daily else int(random.choice([6, 6, 6, 56]))
            length = int(1 + (longest - 1) * random.random() ** 2 + 0.5)
            start = int(random.integers(0 if kind in SPOIL_ROWS else first_run, periods - 3))
            mishaps.append(
                Mishap(
                    kind,
                    start,
                    length,
                    round(random.uniform(0.15, 1), 2),
                    int(random.integers(1, length + 1)),
                )
            )
        if random.random() < 0.15:
            world = replace(world, changes_at=int(random.integers(first_run + 2, first_run + 10)))
        return cls(world, first_run, periods, tuple(sorted(mishaps, key=lambda mishap: mishap.start)))

    def at(self, period, kinds):
        return [mishap for mishap in self.mishaps if mishap.kind in kinds and mishap.size_at(period)]

    def logged(self, period, age=0):
        """The period's rows as its export has them, `age` periods later."""
        source = period - bool(period and self.at(period, ["repeated"]))
        rows = self.world.period(source)
        for mishap in self.at(period, SPOIL_ROWS):
            random = np.random.default_rng([self.world.seed, 5, period, KINDS.index(mishap.kind)])
            rows = SPOIL_ROWS[mishap.kind](rows, mishap.size_at(period), random)
        return self.world.exported(rows, source, age)

    def __str__(self):
        lines = [
            f"{self.world}",
            f"runs from period {self.first_run} to {self.periods - 1}",
            *map(str, self.mishaps),
        ]
        return "\n  ".join(lines)
