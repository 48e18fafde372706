"""Five hours of a site whose feedback stops, lags, doubles or comes from a bot, through the real service.

The model is a stand-in: like the real one, it scales a base rate by an item's recent click rate over that of
all rows. A run is judged by the generator's probabilities, and against the same traffic without the mishap.
"""

import asyncio
import sys
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from clickrank.config.load import validate
from clickrank_app.server.request import Request
from clickrank_app.server.service import Service
from tests.clickrank_app.server.live_site import ITEM, SETTINGS, START, LiveScorer

KINDS = ("stops", "lags", "doubles", "forging bot", "browsing bot")
MINUTES, VISITS, PAGE, ITEMS, BASE = 300, 20, 8, 24, 0.1
CALIBRATION, STRETCH = (0.8, 1.25), 15
"""Of the honest rows' scores to their true probabilities, in every stretch of this many minutes."""
NOTICE_MINUTES, RESUME_MINUTES = 15, 10


class Mishap(NamedTuple):
    kind: str | None
    start: int = 0
    length: int = 0
    ramp: int = 1
    size: float = 0
    """The share of clicks that it touches, or the bot's visits as a share of the honest ones."""
    delay: int = 0

    def strength(self, minute):
        during = self.start <= minute < self.start + self.length
        return self.size * min((minute - self.start + 1) / self.ramp, 1) if during else 0


def draw(seed):
    random = np.random.default_rng(seed)
    start, length, ramp, delay = (
        int(random.integers(*span)) for span in ((70, 100), (40, 100), (1, 20), (2, 80))
    )
    return Mishap(KINDS[seed % len(KINDS)], start, length, ramp, min(random.uniform(0.3, 1.5), 1), delay)


class StandIn(LiveScorer):
    def score(self, rows):
        (total, clicks), (shown, clicked) = rows.live[:, 2:4].T, rows.live[:, ITEM + 2 : ITEM + 4].T
        lift = (clicked + 3) / (shown * clicks / np.maximum(total, 1) + 3)
        return np.minimum(BASE * lift, 0.99).astype(np.float32)


class Minute(NamedTuple):
    scores: np.ndarray
    truth: np.ndarray
    is_live: bool
    says_stopped: bool


async def live_through(seed, mishap):
    honest, other = np.random.default_rng([seed, 1]), np.random.default_rng([seed, 2])
    rates = honest.lognormal(0, 0.7, ITEMS)
    rates = np.minimum(rates * BASE / rates.mean(), 0.9)
    service = Service(validate(SETTINGS | {"serving": {"feedback": {"clock": "requests"}}}))
    service.swap(StandIn().model())
    lineup, due, minutes = service.lineup(), defaultdict(list), []

    async def visit(names, users, pages, minute):
        values = {"visit": np.repeat(names, PAGE).tolist(), "user": np.repeat(users, PAGE).tolist()}
        values |= {"item": pages.ravel().tolist(), "at": [START + 60 * minute + 30]}
        answer = await service.answer(lineup, Request("serving_default", values, pages.size))
        return answer.outputs["probability"]

    for minute in range(MINUTES):
        strength, names = mishap.strength(minute), [f"{minute}-{n}" for n in range(VISITS)]
        pages = honest.random((VISITS, ITEMS)).argsort()[:, :PAGE]
        scores = await visit(names, users := honest.integers(0, 2000, VISITS), pages, minute)
        for row, slot in zip(*np.nonzero(honest.random(pages.shape) < rates[pages]), strict=True):
            event, touched = {"visit": names[row], "item": int(pages[row, slot])}, other.random() < strength
            delays = {"stops": [], "lags": [mishap.delay], "doubles": [0, 0, mishap.delay]}
            for delay in delays.get(mishap.kind, [0]) if touched else [0]:
                due[minute + delay].append(event)
        bots, target = [f"bot-{minute}-{n}" for n in range(round(strength * VISITS))], int(rates.argmin())
        if mishap.kind == "doubles" and strength:
            await visit(names, users, pages, minute)
        if mishap.kind == "browsing bot" and bots:
            others = other.random((len(bots), ITEMS - 1)).argsort()[:, :PAGE]
            others += others >= target
            others[:, 0] = target
            await visit(bots, [-1] * len(bots), others, minute)
        if mishap.kind in ("forging bot", "browsing bot"):
            due[minute] += [{"visit": name, "item": target} for name in bots]
        service.take_feedback(lineup, due.pop(minute, []))
        service.traffic.report()
        gauge = service.metrics.registry.get_sample_value
        says_stopped = gauge("clickrank_live_fallback", {"reason": "clicks_stopped"})
        minutes.append(Minute(scores, rates[pages].ravel(), gauge("clickrank_live_counts"), says_stopped))
    service.close()
    return minutes


def error(minutes):
    return np.mean([np.abs(minute.scores - minute.truth).mean() for minute in minutes])


def run(seed):
    """What went wrong with this seed's mishap, in sentences."""
    mishap, found = draw(seed), []
    minutes, clean = (asyncio.run(live_through(seed, own)) for own in (mishap, Mishap(None)))
    end = mishap.start + mishap.length
    if not all(minute.is_live for minute in clean):
        found.append("healthy feedback was distrusted")
    # A bot that loads pages is counted like any user, so its rows may dilute the honest ones by their share.
    dilution = 1 + mishap.size * (mishap.kind == "browsing bot")
    for first in range(0, MINUTES, STRETCH):
        stretch = minutes[first : first + STRETCH]
        ratio = sum(minute.scores.sum() for minute in stretch) / sum(minute.truth.sum() for minute in stretch)
        if not CALIBRATION[0] / dilution <= ratio <= CALIBRATION[1]:
            found.append(f"calibration was {ratio:.2f} from minute {first}")
    if any(minute.is_live == minute.says_stopped for minute in minutes):
        found.append("the metrics do not say which mode is in force")
    if mishap.kind in ("doubles", "forging bot") and error(minutes) != error(clean):
        found.append("events that should count for nothing changed the scores")
    silent = minutes[mishap.start + mishap.ramp + NOTICE_MINUTES : end]
    if mishap.kind == "stops" and mishap.size > 0.9 and any(minute.is_live for minute in silent):
        found.append("the clicks had stopped, and live counts stayed in force")
    if not all(minute.is_live for minute in minutes[end + RESUME_MINUTES :]):
        found.append("live counts did not resume")
    if error(minutes[end + 70 :]) > 1.2 * error(clean[end + 70 :]):
        found.append("the scores were still worse over an hour after the mishap")
    return [f"seed {seed}, {mishap}: {text}" for text in found]


if __name__ == "__main__":
    violations = [text for seed in range(int(sys.argv[1]), int(sys.argv[2])) for text in run(seed)]
    sys.exit("\n".join(violations) or None)
