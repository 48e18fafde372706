"""Gives each row its role. Nothing else decides which rows train and which judge."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from clickrank.errors import DataError, HeldError
from clickrank.logs.periods.holdout import Holdout
from clickrank.logs.periods.names import period_name
from clickrank.logs.periods.pieces import RowFilter
from clickrank.logs.periods.rows import Rows, select, tail
from clickrank.logs.periods.sketch import SAME_UP_TO
from clickrank.logs.periods.window import window_start
from clickrank.mapping import Map
from clickrank.releases.record import Release
from clickrank.runs.dataset import Dataset, Segment
from clickrank.runs.lineage import overlaps, rows_learnt
from clickrank.runs.periods import Period
from clickrank.runs.plan import RunPlan
from clickrank.runs.summary import Role

ENOUGH_CLICKS = 300
"""The gate's rows reach back over earlier periods until they hold this many of the rarer class."""
_FEW_CLICKS = 60
_MOST_HELD_ROWS, _MOST_HELD_SHARE = 200_000, 0.3


class _Assigned(NamedTuple):
    period: Period
    role: Role
    filter: RowFilter | None = None
    judges: bool = False
    held_out: float = 0


def assign_roles(plan: RunPlan, trusted: Collection[str | None], map: Map, since: int = -1) -> Dataset:
    """The validation set reaches back no further than the hour `since`, at which a lasting change began."""
    periods = [period for period in plan.periods if period.day in trusted and period.log.rows]
    if not plan.split.has_periods:
        assigned = _last_rows_judge(plan, plan.periods[0])
    elif plan.split.trains_later:
        assigned = list(_holdouts_judge(plan, periods, since))
    else:
        assigned = _newest_periods_judge(plan, periods)
    assigned += [_Assigned(p, "quarantined") for p in plan.periods if p.day not in trusted and p.log.rows]
    assigned.sort(key=lambda one: one.period.start)
    selected = select([(one.period.log, one.filter) for one in assigned], plan.config.task, map)
    if not plan.split.has_periods and not all(rows.rows for rows in selected):
        raise DataError(
            f"{plan.config.data.path} cannot be split: its rows are too few, or all of one request."
        )
    segments = [
        _with_matured_labels(
            Segment(period=one.period, rows=rows, role=one.role, judges=one.judges, held_out=one.held_out),
            plan,
        )
        for one, rows in zip(assigned, selected, strict=True)
    ]
    return Dataset(plan=plan, segments=segments)


def _with_matured_labels(segment: Segment, plan: RunPlan) -> Segment:
    """Rows that were learnt before a slow label had arrived train once more, for that label alone."""
    period, learnt = segment.period, plan.parent.trained_on if plan.parent else []
    awaited = next((item.waits_for for item in reversed(learnt) if item.day == period.day), ())
    labels = [label.name for label in plan.config.task.further]
    matured = tuple(name for name in awaited if name in labels and name not in period.immature)
    if segment.role != "seen" or not matured:
        return segment
    return segment.model_copy(update={"role": "train", "only": matured})


def without_holdouts(plan: RunPlan, trusted: Collection[str | None]) -> Dataset:
    """Each period whole, to describe the window where no model will be trained on it."""
    segments = [
        Segment(
            period=p,
            rows=Rows(log=p.log),
            role=_learning(plan, p)[-1].role if p.day in trusted else "quarantined",
        )
        for p in plan.periods
        if p.log.rows
    ]
    return Dataset(plan=plan, segments=segments)


def has_same_holdout(release: Release, period: Period, plan: RunPlan) -> bool:
    """Whether a share of the period's requests would be the rows that it was when the release was made."""
    group = plan.config.task.group
    return not group or period.log.statistics[group.name].longest <= SAME_UP_TO[release.hash_version]


def _learning(plan: RunPlan, period: Period, holdout: Holdout | None = None) -> list[_Assigned]:
    """The rows outside the holdout: those that the parent has learnt, then those that train."""
    learnt = rows_learnt(plan.parent, period) if plan.parent else 0
    if 0 < learnt < period.log.rows:
        return [
            _Assigned(period, "seen", RowFilter(holdout=holdout, stop=learnt)),
            _Assigned(period, "train", RowFilter(holdout=holdout, start=learnt)),
        ]
    return [_Assigned(period, "seen" if learnt else "train", RowFilter(holdout=holdout) if holdout else None)]


def _holdout(plan: RunPlan, period: Period, fraction: float) -> Holdout:
    if plan.split.held == "tail":
        return tail(plan.config.task, fraction, period.log)
    return Holdout.share(plan.config.task, fraction, period.day or "")


def _rarer_class(plan: RunPlan, period: Period) -> int:
    label = plan.config.task.label
    clicks = period.log.clicks(label.name)
    return min(clicks, period.log.impressions(label) - clicks)


def _last_rows_judge(plan: RunPlan, period: Period) -> list[_Assigned]:
    holdout = _holdout(plan, period, plan.split.fraction)
    return [
        _Assigned(period, "train", RowFilter(holdout=holdout)),
        _Assigned(period, "eval", RowFilter(holdout=holdout, held=True), judges=True),
    ]


def _newest_periods_judge(plan: RunPlan, periods: list[Period]) -> list[_Assigned]:
    """Where clicks are few, periods before the newest evaluate too, if no model has trained on them."""
    if len(periods) < 2:
        raise HeldError(f"Only {periods[0].day} is trusted, which leaves no period to train on.")
    learning, first = [_learning(plan, period) for period in periods], len(periods) - 1
    while (
        sum(_rarer_class(plan, period) for period in periods[first:]) < _FEW_CLICKS
        and 2 * (first - 1) >= len(periods)
        and any(own[-1].role == "train" for own in learning[: first - 1])
        and not (plan.baseline and overlaps(plan.baseline.trained_on, periods[first - 1]))
    ):
        first -= 1
    judging = [_Assigned(period, "eval", judges=True) for period in periods[first:]]
    return [*(one for own in learning[:first] for one in own), *judging]


def _holdouts_judge(plan: RunPlan, periods: list[Period], since: int) -> Iterator[_Assigned]:
    """The newest periods keep a share out of weights and counters. An older one's share trains now."""
    reserved, unseen = (
        _held_by(plan.parent, periods, plan),
        _held_by(plan.baseline, periods, plan),
    )
    kept = _validation_set(
        plan, periods, since, reserved | {d: f for d, f in unseen.items() if d not in reserved}
    )
    for period in periods:
        if not (fraction := kept.get(period.day) or reserved.get(period.day)):
            yield from _learning(plan, period)
            continue
        holdout = _holdout(plan, period, fraction)
        yield from (rest := _learning(plan, period, holdout))
        held = RowFilter(holdout=holdout, held=True)
        if period.day not in kept:
            yield _Assigned(period, "train", held)
        else:
            role: Role = "eval" if rest[-1].role == "train" else "reserve"
            yield _Assigned(period, role, held, unseen.get(period.day, fraction) >= fraction, fraction)


def _held_by(release: Release | None, periods: list[Period], plan: RunPlan) -> dict[str | None, float]:
    """For each period that the release has learnt from: the share that it has not seen."""
    if not release:
        return {}
    if release.period_hours != plan.split.hours:
        hours = release.period_hours
        within = (
            (p, p.model_copy(update={"day": period_name(p.start // hours * hours, hours)})) for p in periods
        )
        return {period.day: 0 for period, its_own in within if overlaps(release.trained_on, its_own)}
    shares = {item.day: item.held_out for item in release.trained_on}
    return {p.day: shares[p.day] * has_same_holdout(release, p, plan) for p in periods if p.day in shares}


def _validation_set(
    plan: RunPlan, periods: list[Period], since: int, held: dict[str | None, float]
) -> dict[str | None, float]:
    """The share to hold out of each of the newest periods. `held` has the shares that earlier runs chose."""
    # The window's first day is left out, so that its holdouts can still train when the next day comes.
    first = max(since, window_start(periods[-1].start, plan.config.window) + 24)
    in_reach = [period for period in periods if period.start >= first] or periods[-1:]
    wanted = ENOUGH_CLICKS / max(sum(_rarer_class(plan, period) for period in in_reach), 1)
    share, kept, clicks = (
        max(plan.split.fraction, min(wanted, _MOST_HELD_SHARE)),
        dict[str | None, float](),
        0.0,
    )
    is_mature = False
    for period in reversed(in_reach):
        is_learnt = plan.parent and rows_learnt(plan.parent, period)
        if (is_learnt and not held.get(period.day)) or (
            clicks >= ENOUGH_CLICKS and len(kept) > 1 and is_mature
        ):
            break
        is_mature = not period.immature  # A slow label is judged only on rows that have it.
        most = max(_MOST_HELD_ROWS / period.log.rows, ENOUGH_CLICKS / max(_rarer_class(plan, period), 1))
        kept[period.day] = held.get(period.day) or round(min(share, most), 6)
        clicks += kept[period.day] * _rarer_class(plan, period)
    return kept
