"""Proposes a `delay` for a label whose rate falls off towards the log's newest days."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from clickrank.logs import reader
from clickrank.schema.task import labels_among
from clickrank_app.profile import names
from clickrank_app.profile.guess import Guess
from clickrank_app.profile.guess_time import DAY
from clickrank_app.profile.row_sample import SampledRows

_SETTLED_DAYS = 2
_MOST_DAYS = 5
"""The longest delay that the default window allows."""
_FAR_BELOW, _STILL_RISING = 0.7, 0.75


def with_delays(guesses: list[Guess], sample: SampledRows, period_hours: int) -> list[Guess]:
    """For a log with periods. Without a time column, a row is as old as its file's name says."""
    time = next((it.column for it in guesses if it.column.kind == "time"), None)
    if time:
        stamps = reader.parse_times(sample.column(time.name), time.zone, time.format).cast(pa.int64())
        times = stamps.to_numpy(zero_copy_only=False).astype(np.float64)
        ages = (np.nanquantile(times, 0.99) - times) // DAY
    else:
        ages = (sample.periods.max() - sample.periods) * period_hours // 24
    ages = np.nan_to_num(np.clip(ages, 0, 60), nan=60).astype(np.int64)
    first = labels_among(it.column for it in guesses)[0]
    return [
        _with_delay(it, sample, ages, it.column == first) if it.column.kind == "label" else it
        for it in guesses
    ]


def _with_delay(guess: Guess, sample: SampledRows, ages: np.ndarray, is_first: bool) -> Guess:
    label = guess.column
    if label.delay or label.name not in sample.table.column_names:
        return guess

    def by_age(name: str) -> np.ndarray:
        return np.bincount(ages, np.nan_to_num(sample.column(name).to_numpy(zero_copy_only=False)) != 0)

    if not (
        days := days_to_arrive(by_age(label.name), by_age(label.given) if label.given else np.bincount(ages))
    ):
        return guess
    days = min(days, _MOST_DAYS)
    why = f"its rate falls off in the newest days, as if it took {days} days to arrive"
    if is_first and not names.is_reaction(label.name):  # Clicks come at once, so an outage is likelier.
        return replace(guess, warning=f"{why}. If it does, give it a delay. Otherwise check those days")
    column = label.model_copy(update={"delay": f"{days}d"})
    return replace(guess, column=column, why="; ".join(filter(None, [guess.why, why])))


def days_to_arrive(events: np.ndarray, chances: np.ndarray) -> int:
    """0 unless the newest day is far below the oldest. Both arrays count by day, the newest first."""

    def share_arrived(day: int) -> float:
        """Of what the older days lead one to expect; 1 where the shortfall may be chance."""
        older = events[day + 1 :].sum()
        expected = chances[day] * older / max(chances[day + 1 :].sum(), 1)
        noise = np.sqrt(expected * (1 + expected / max(older, 1)))
        return events[day] / expected if events[day] < expected - 3 * noise else 1

    shares = [share_arrived(day) for day in range(len(events) - _SETTLED_DAYS)]
    if not shares or shares[0] > _FAR_BELOW:
        return 0
    days = next((day for day, share in enumerate(shares) if share == 1), len(shares))
    # The last of the shortfall hides in the noise, and a day too many costs little.
    return days + int(0 < shares[days - 1] < _STILL_RISING)
