"""Settles, once a log is read, its time column, the column of its requests, and whether it has periods."""

import time
from dataclasses import dataclass, replace

import numpy as np

from clickrank.errors import DataError
from clickrank.schema.columns import CRITEO_COLUMNS, Column
from clickrank_app.profile import names
from clickrank_app.profile.guess import Guess
from clickrank_app.profile.guess_group import find_request, stays_in_one_period
from clickrank_app.profile.guess_time import (
    DAY,
    HOUR,
    READABLE,
    TimeColumn,
    find_event_time,
    is_coarser_copy,
    read_as_time,
)
from clickrank_app.profile.named_periods import PERIOD_BY_HOURS, NamedPeriods
from clickrank_app.profile.row_sample import SampledRows
from clickrank_app.profile.zones import named_zone, offset_text, period_offset, stated_offsets, zone_name

_MIN_PERIODS = 3
_MIN_PERIOD_ROWS = 300
"""With fewer, a period's holdout cannot judge a model."""


@dataclass(frozen=True)
class Chronology:
    guesses: list[Guess]
    period: str | None = None
    """A value of `window.period`; None for a log without periods."""
    rows_by_day: tuple[int, ...] = ()
    """Where the time column cuts the log: about how many rows each day has, oldest first."""
    dates_only: bool = False
    """Whether the time column says no more than the day."""
    has_minutes: bool = False
    """Whether it says more than the hour."""


def settle_chronology(
    guesses: list[Guess], head: SampledRows, spread: SampledRows, rows: int, periods: NamedPeriods
) -> Chronology:
    """Gives the kinds `time` and `group` to the columns that deserve them.

    Args:
        head: The log's first rows.
        spread: A uniform sample of its `rows` rows.
    """
    by_name = {it.column.name: it for it in guesses if it.column.name in spread.table.column_names}
    tokens = [name for name, it in by_name.items() if it.column.kind in ("key", "categorical")]
    free = [name for name in tokens if not by_name[name].told and by_name[name].column not in CRITEO_COLUMNS]
    clocks = [clock for name in free if (clock := read_as_time(name, spread))]
    told = next((it.column for it in by_name.values() if it.column.kind == "time"), None)
    event = (
        _told_time(told, spread) if told else find_event_time(clocks, spread, tokens, len(periods.files) > 1)
    )

    changed = [
        _ignored(it.name, "it repeats the period's name, so each new period has a new value")
        for it in clocks
        if _names_the_period(it, spread, periods)
    ]
    by_day: tuple[int, ...] = ()
    if event:
        timed, by_day = _settle_time(event, by_name[event.name], clocks, spread, rows, periods)
        changed += timed
    else:
        changed += [_unreadable(it, by_name[it.name]) for it in clocks if _is_patchy(it)]
    period = PERIOD_BY_HOURS[_hours(periods, event)] if periods.files else _period_for(by_day)

    ids = [name for name in free if all(name != it.name for it in clocks)]
    changed += [
        Guess(Column(name=name, kind="key"), "no value of it comes back in a later period")
        for name in ids
        if period
        and by_name[name].column.kind != "key"
        and names.is_visit(name)
        and stays_in_one_period(name, spread)
    ]
    candidates = [*ids, *(name for name, it in by_name.items() if it.unclear)]
    grouped = any(it.column.kind == "group" for it in guesses)
    if not grouped and (name := find_request(head, spread, candidates, event)):
        column = Column(name=name, kind="group", whole_numbers=by_name[name].column.whole_numbers)
        changed.append(Guess(column, "names the request, whose rows stay together in every split"))
    latest = {it.column.name: it for it in changed}
    settled = [latest.get(it.column.name, it) for it in guesses]
    step = event.step if event else None
    return Chronology(settled, period, by_day, dates_only=step == DAY, has_minutes=step == 0)


def _settle_time(
    event: TimeColumn,
    guessed: Guess,
    clocks: list[TimeColumn],
    spread: SampledRows,
    rows: int,
    periods: NamedPeriods,
) -> tuple[list[Guess], tuple[int, ...]]:
    """New guesses for the event time and its copies, and the rows of each day if it cuts the log."""
    copies = [it for it in clocks if it is not event and is_coarser_copy(it, event)]
    told = guessed.column if guessed.column.kind == "time" else None
    guess, offset = _with_zone(event, guessed.zone, spread, copies, periods)
    by_day = () if periods.files else _rows_by_day(event, offset, rows)
    by_day = by_day if _period_for(by_day) else ()
    # Whole hours or days that cut nothing serve better as tokens.
    if not (told or by_day or not event.step or (event.step == HOUR and periods.files)):
        return [], ()
    configured = told is not None and told != Column(name=told.name, kind="time")
    ignored = [_ignored(it.name, f"a coarser copy of {event.name}") for it in copies]
    return ignored if configured else [guess, *ignored], by_day


def _period_for(rows_by_day: tuple[int, ...]) -> str | None:
    """The shortest period with enough rows. None for a log that is better learnt as a whole."""
    for period, days in (("day", 1), ("week", 7)):
        if len(rows_by_day) >= _MIN_PERIODS * days:
            recent = np.convolve(rows_by_day[-7 * days :], np.ones(days), "valid")
            if np.median(recent) >= _MIN_PERIOD_ROWS:
                return period
    return None


def _hours(periods: NamedPeriods, event: TimeColumn | None) -> int:
    """The hour in the name of a first, lone file may be when a longer period began, or was written."""
    if len(periods.files) > 1 or event is None:
        return periods.hours
    span = np.ptp(np.quantile(event.known, [0.02, 0.98])) / HOUR
    return max(periods.hours, 1 if span <= 1.5 else 6 if span <= 7 else 24)


def _told_time(column: Column, spread: SampledRows) -> TimeColumn:
    event = read_as_time(column.name, spread, told=True) or TimeColumn.read(
        column.name, spread, column.format
    )
    if not len(event.known):
        example = spread.column(column.name).drop_null()[:1].to_pylist()
        raise DataError(
            f"Column {column.name!r} holds {repr(example[0][:40]) if example else 'nothing'}, and a time is "
            "ISO text, a date or an epoch number. For another spelling, run init without this --kind, "
            "and give the column `kind: time` and a `format` in the config."
        )
    return event


def _with_zone(
    event: TimeColumn,
    stored: str | None,
    spread: SampledRows,
    copies: list[TimeColumn],
    periods: NamedPeriods,
) -> tuple[Guess, int]:
    """The time column, and the minutes to add to its sampled times to get the log's own clock."""
    offsets = stated_offsets(spread.column(event.name))
    named = named_zone(event.times, offsets, stored)
    dates = next((it for it in copies if it.step == DAY), None)
    offset, source = 0, ""
    if periods.files and np.isfinite(periods.starts).all():
        offset = period_offset(event.times, periods.starts[spread.periods], periods.hours * HOUR)
        source = "the files' days"
    elif dates:
        offset, source = (
            period_offset(event.times, dates.times // DAY * DAY, DAY),
            f"the days of {dates.name}",
        )
    why, warning, zone = "when the row happened; ", "", None
    if np.isnan(offsets).all():
        why += "its values state no zone, so UTC is assumed: set zone if they are local"
        if offset:
            warning = (
                f"{source} begin at {(-offset) % 1440 // 60:02d}:{(-offset) % 60:02d} by this column, "
                "so one of the two is in local time. If it is the column, set its zone"
            )
        offset = 0
    elif named and (not offset or offset in offsets):
        zone, offset = named, int(np.nanmedian(offsets))
        why += f"its values are in the time of {named}"
    elif offset:
        why += f"{source} begin at midnight in {offset_text(offset)}, hence its zone"
    else:
        offset = int(np.nanmedian(offsets))
        why += f"its values are in {offset_text(offset)}, hence its zone" if offset else "its zone is UTC"
    if (lacking := np.isnan(event.times).mean()) > 0:
        warning = f"about {lacking:.2%} of the rows have no readable time, and a run sets them aside as bad"
    if (future := np.mean(event.times > 1000 * time.time() + DAY)) > 0:
        warning = f"about {future:.2%} of the rows are dated in the future, and a run sets them aside"
    if event.ambiguous:
        warning = f"the day and the month could be the other way round. Check its format, {event.format}"
    column = Column(name=event.name, kind="time", zone=zone or zone_name(offset), format=event.format)
    return Guess(column, why, warning=warning), offset


def _rows_by_day(event: TimeColumn, offset: int, rows: int) -> tuple[int, ...]:
    # A few clocks are always wrong, and their rows must not stretch the log.
    past = event.known[event.known <= 1000 * time.time() + DAY]
    times = past if 2 * len(past) > len(event.known) else event.known
    low, high = np.quantile(times, [0.002, 0.998], method="nearest")
    days = (times[(times >= low - DAY) & (times <= high + DAY)] + offset * 60_000) // DAY
    counts = np.bincount((days - days.min()).astype(np.int64)) * rows / len(event.times)
    # Nor does a day count of which the log holds only the first or the last few minutes.
    real = np.flatnonzero(counts >= 0.01 * np.median(counts[counts > 0]))
    return tuple(round(count) for count in counts[real[0] : real[-1] + 1])


def _names_the_period(column: TimeColumn, spread: SampledRows, periods: NamedPeriods) -> bool:
    if not periods.files or not column.step or names.is_attribute_time(column.name):
        return False
    known = np.isfinite(column.times)
    pairs = np.unique(np.stack([column.times[known], spread.periods[known]]), axis=1)
    return pairs.shape[1] == len(np.unique(spread.periods))


def _is_patchy(column: TimeColumn) -> bool:
    return column.readable < READABLE and not column.step and not names.is_attribute_time(column.name)


def _unreadable(column: TimeColumn, guess: Guess) -> Guess:
    return replace(
        guess,
        warning=f"it is not used as the time, as {1 - column.readable:.1%} of its values are missing or "
        "unreadable, and such rows would be bad rows",
    )


def _ignored(name: str, why: str) -> Guess:
    return Guess(Column(name=name, kind="ignore"), why)
