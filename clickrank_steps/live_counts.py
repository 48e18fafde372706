"""Gives parsed rows the live counts and histories that a server would have had at their time."""

from collections.abc import Sequence

from clickrank import storage
from clickrank.live.answers import answers_for
from clickrank.live.periods import LoggedPeriod, PointInTime
from clickrank.live.rows import LiveRows
from clickrank.live.shipped import Shipped, buckets_in, clicks_in
from clickrank.runs import keys
from clickrank.runs.periods import Period
from clickrank.runs.plan import RunPlan
from clickrank.schema.live import DAY, LiveLayout
from clickrank_steps.counters import end_of
from clickrank_steps.env import Env

FOLDER = "live"
"""In Transform's entry: what the export ships."""


def live_rows(
    layout: LiveLayout, plan: RunPlan, trusted: Sequence[Period], wanted: Sequence[Period], env: Env
) -> LiveRows:
    """For the `wanted` periods. Every row of the `trusted` ones counts, holdouts too, as in a server."""
    starts, used = {period.start for period in wanted}, set[str]()
    logged = [own for own in _logged(trusted) if own.start in starts]
    counting = _point_in_time(layout, plan, trusted)
    for own in counting:
        own.answer(logged, storage.join(env.scratch, FOLDER), env.map)
        used |= {*map(own.answer_entry, logged), *map(own.tally_entry, own.sources(logged))}
    entries = {p.files[0].rpartition("/")[0]: [own.answer_entry(p) for own in counting] for p in logged}
    return LiveRows(layout, plan.config.task, entries, sorted(entry.rpartition("/")[2] for entry in used))


def ship(layout: LiveLayout, plan: RunPlan, trusted: Sequence[Period], folder: str, env: Env) -> None:
    """Writes what a server needs to answer the first request after the trusted periods."""
    end = round(60 * end_of(plan, trusted[-1]))
    cutoff, scratch = layout.cutoff(60_000 * end), storage.join(env.scratch, FOLDER)
    counts, *clicks = (
        own.last_events(cutoff - own.answers.minutes, scratch, env.map)
        for own in _point_in_time(layout, plan, trusted)
    )
    buckets = buckets_in(counts)
    minutes = buckets.index.minutes
    last = int(minutes[minutes < end + DAY].max(initial=0))  # Anything later has a wrong clock.
    shipped = Shipped(buckets.where(minutes <= last), end=last + 1)
    shipped._replace(clicks=clicks_in(clicks[0]) if clicks else shipped.clicks).save(folder)


def _point_in_time(layout: LiveLayout, plan: RunPlan, trusted: Sequence[Period]) -> list[PointInTime]:
    periods, section = _logged(trusted), storage.join(plan.workdir.store, "counts")
    return [
        PointInTime(answers, periods, plan.config.window.hours, section, keys.code("live"))
        for answers in answers_for(layout, plan.config.task)
    ]


def _logged(periods: Sequence[Period]) -> list[LoggedPeriod]:
    return [
        LoggedPeriod(
            period.log.key, period.start, [piece.uri for piece in period.log.pieces], period.log.rows
        )
        for period in periods
        if period.log.rows
    ]
