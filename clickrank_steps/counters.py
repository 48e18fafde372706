"""Takes the counters through the periods of the window."""

import math

import numpy as np

from clickrank import storage
from clickrank.logs.periods.holdout import milliseconds
from clickrank.logs.periods.names import EPOCH_HOUR, start_of
from clickrank.mapping import Stage
from clickrank.runs.dataset import Dataset, Segment
from clickrank.runs.periods import Period
from clickrank.runs.plan import RunPlan
from clickrank.schema.counters import CounterLayout
from clickrank_steps.env import Env
from transforms.counting.counters import CountedPart, CountedPeriod, Counting, base_uri

FOLDER = "counters"


def advance(
    dataset: Dataset, layout: CounterLayout, parent_features: str | None, folder: str, env: Env
) -> None:
    """Fills Transform's entry `folder` with the counts before each period, and after the last."""
    plan, config, periods = dataset.plan, dataset.plan.config, dataset.by_period()
    # The parent's counters stand before the first period that it had not added whole.
    learnt = plan.parent.trained_on if plan.parent else []
    through = max((start_of(item.day) for item in learnt), default=-math.inf) + 1
    through = min((start_of(item.day) for item in learnt if item.held_out or item.waits_for), default=through)
    resume = sum(own[0].period.start < through for own in periods)
    bases = (base_uri(parent_features or "", layout, at) for at in range(len(layout.counters)))
    first = resume if parent_features and all(map(storage.is_file, bases)) else 0
    counting = Counting(
        task=config.task,
        layout=layout,
        max_keys=config.counters.max_keys,
        period_hours=config.window.hours,
        periods=[_counted(plan, own, whole=at >= first) for at, own in enumerate(periods)],
        keys_of=env.learner.keys_of,
        resume=resume,
        earlier_dir=parent_features,
        settled=next(
            (at for at, own in enumerate(periods) if any(map(_is_held, own)) or own[0].period.immature),
            len(periods),
        ),
        folder=storage.join(folder, FOLDER),
        base_dir=storage.join(folder, "features"),
        scratch=storage.join(env.scratch, FOLDER),
    )
    parts = [(at, part) for at, period in enumerate(counting.periods) for part in range(len(period.parts))]
    env.map(_advance, range(len(layout.counters)), counting, after=[Stage(_tally, parts, (counting,))])


def _counted(plan: RunPlan, segments: list[Segment], whole: bool) -> CountedPeriod:
    """Unless `whole`, the counters hold the rows that have been learnt already."""
    period, is_read = segments[0].period, any(segment.role != "seen" for segment in segments)
    parts = [
        CountedPart(piece, not _is_held(segment), segment.role == "train")
        for segment in segments
        if whole or segment.role != "seen"
        for piece in segment.rows.pieces
    ]
    return CountedPeriod(period.start, end_of(plan, period) if parts else 0, parts, is_read)


def _is_held(segment: Segment) -> bool:
    return segment.role in ("eval", "reserve")


def end_of(plan: RunPlan, period: Period) -> float:
    """The hour since 1970 at which the period's rows end. Rows with a wrong clock do not move it."""
    if not (time := plan.config.task.time):
        return period.start - EPOCH_HOUR * (period.start >= EPOCH_HOUR) + plan.config.window.hours
    times = milliseconds(period.log.sample[time.name])
    if plan.split.hours:
        times = times[times <= np.quantile(times, 0.1, method="lower") + (plan.split.hours + 24) * 3_600_000]
    return (
        math.ceil(np.quantile(times, 0.999, method="higher") / 900_000) / 4
    )  # Quarters are exact in float32.


def _tally(item: tuple[int, int], counting: Counting) -> None:
    counting.tally(*item)


def _advance(counter: int, counting: Counting) -> None:
    counting.advance(counter)
