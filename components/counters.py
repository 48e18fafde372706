"""Transform's advance of the counters, on Beam."""

import math

import numpy as np

from clickrank import storage
from clickrank.logs.periods.names import EPOCH_HOUR
from clickrank.logs.periods.routing import milliseconds
from clickrank.runs.periods import PeriodFiles
from clickrank.runs.plan import RunPlan
from clickrank.runs.splits import Segment, Splits
from components.beam_options import for_each, run_beam
from transforms.counting.counters import CountedPart, CountedPeriod, Counting, base_uri

FOLDER = "counters"


def by_period(splits: Splits) -> list[list[Segment]]:
    """The segments of each trusted period, oldest first. A log without periods has one, and so no history."""
    periods: dict[str | None, list[Segment]] = {}
    for segment in splits.segments:
        if segment.role != "quarantined":
            periods.setdefault(segment.period.day, []).append(segment)
    return list(periods.values())


def plan_counting(splits: Splits, parent_features: str | None, folder: str) -> Counting | None:
    """None without counters. `folder` is Transform's entry in the store."""
    plan, config, periods = splits.plan, splits.plan.config, by_period(splits)
    if not (layout := config.counter_layout):
        return None
    # The parent's counters stand before the first period that it had not added whole.
    resume = next((at for at, own in enumerate(periods) if any(s.role != "seen" for s in own)), len(periods))
    settled = next(
        (at for at, own in enumerate(periods) if any(s.role in ("eval", "reserve") for s in own)),
        len(periods),
    )
    kept = [
        bool(parent_features and storage.is_file(base_uri(parent_features, layout, at)))
        for at in range(len(layout.counters))
    ]
    starts = [resume if is_kept else 0 for is_kept in kept]
    counted = [
        CountedPeriod(
            end=_end(plan, own[0].period),
            parts=[
                CountedPart(uri, s.role in ("train", "seen")) for s in own for uri in plan.parsed(s.key).files
            ],
            is_read=any(segment.role != "seen" for segment in own),
        )
        if at >= min(starts)
        else CountedPeriod(0, [], False)
        for at, own in enumerate(periods)
    ]
    return Counting(
        task=config.task,
        layout=layout,
        max_keys=config.counters.max_keys,
        period_hours=config.window.hours,
        periods=counted,
        starts=starts,
        earlier_dir=parent_features,
        settled=settled,
        folder=storage.join(folder, FOLDER),
        base_dir=storage.join(folder, "features"),
    )


def advance(counting: Counting, beam_args: list[str]) -> None:
    parts = [(at, part) for at, period in enumerate(counting.periods) for part in range(len(period.parts))]
    with run_beam(beam_args) as pipeline:
        tallied = for_each(pipeline, "Tally", parts, _tally, counting)
        for_each(pipeline, "Advance", range(len(counting.starts)), _advance, counting, after=tallied)


def _end(plan: RunPlan, period: PeriodFiles) -> float:
    """The hour since 1970 at which the period's rows end. A few rows with a wrong clock do not move it."""
    if time := plan.config.task.time:
        latest = np.quantile(milliseconds(plan.parsed(period.key).sample[time.name]), 0.999, method="higher")
        return math.ceil(latest / 900_000) / 4  # Quarters of an hour are exact in float32.
    return period.start - EPOCH_HOUR * (period.start >= EPOCH_HOUR) + plan.config.window.hours


def _tally(item: tuple[int, int], counting: Counting) -> None:
    counting.tally(*item)


def _advance(counter: int, counting: Counting) -> None:
    counting.advance(counter)
