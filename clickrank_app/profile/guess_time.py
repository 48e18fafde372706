"""Finds the column that says when each row happened, among all the columns that hold times."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from clickrank.logs import reader
from clickrank.logs.reader.records import matches
from clickrank.logs.reader.times import YEAR_LAST
from clickrank_app.profile import names
from clickrank_app.profile.row_sample import SampledRows, determines

HOUR = 3_600_000
DAY = 24 * HOUR
READABLE = 0.99
"""A row without a time is a bad row, and a run accepts this few of them."""
_YEAR_1990, _YEAR_2100 = 631_152_000_000, 4_102_444_800_000
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
MONTH_NAMED = rf"(?:[A-Za-z]{{3,9}},? )?(?:\d\d?[-/ ]{_MONTH}[-/ ]\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}})"
"""Dates such as `1 Mar 2026`, `01-Mar-26` and `Sunday, March 1, 2026`."""
_DATE_PARTS = (
    *((r"^[A-Za-z]+day", "%A"), (r"^(?i:mon|tue|wed|thu|fri|sat|sun)", "%a"), (r"[A-Za-z]{3,}", "%b")),
    *((r"\d{4}", "%Y"), (r"\d\d?", "%d"), (r"\d\d", "%y")),
)
_PACKED = {"%y%m%d%H": r"[1-3]\d[01]\d[0-3]\d[0-2]\d", "%y%m%d": r"[1-3]\d[01]\d[0-3]\d"}


@dataclass(frozen=True)
class TimeColumn:
    """A column whose values can be read as times."""

    name: str
    format: str | None
    times: np.ndarray
    """Milliseconds since 1970 for each sampled row, reading a time with no offset as UTC. NaN if missing."""
    ambiguous: bool = False
    """Whether the day and the month could be the other way round."""

    @classmethod
    def read(cls, name: str, sample: SampledRows, format: str | None) -> Self:
        times = reader.parse_times(sample.column(name), format=format).cast(pa.int64())
        return cls(name, format, times.to_numpy(zero_copy_only=False).astype(np.float64))

    @property
    def known(self) -> np.ndarray:
        return self.times[np.isfinite(self.times)]

    @property
    def step(self) -> int:
        """A day or an hour if the times are whole days or hours, and otherwise 0."""
        # A date with a zone is not midnight in UTC, but all such dates are whole days apart.
        apart = self.known - self.known[0]
        return next((step for step in (DAY, HOUR) if not np.any(apart % step)), 0)

    @property
    def readable(self) -> float:
        return float(np.mean((self.times >= _YEAR_1990) & (self.times < _YEAR_2100)))


def read_as_time(name: str, sample: SampledRows, told: bool = False) -> TimeColumn | None:
    """The column with the format that reads it; None if it holds no times.

    Args:
        told: The user says that these are times, so that any reading will do.
    """
    first = sample.column(name).drop_null()[:200]
    if not len(first) or not pa.types.is_string(first.type):
        return None
    named = told or names.is_clock(name)
    formats: list[str | None] = [None]
    if matches(first, YEAR_LAST).mean() > 0.9:
        formats = [*_year_last_formats(first.filter(matches(first, YEAR_LAST))[0].as_py())]
    elif matches(first, MONTH_NAMED + ".*").mean() > 0.9:
        formats = [*_month_name_formats(first.filter(matches(first, MONTH_NAMED + ".*"))[0].as_py())]
    elif is_serial_date(name, first):
        formats = ["serial"]
    elif named:
        formats = [*(it for it, packed in _PACKED.items() if matches(first, packed).mean() > 0.9), None]
    formats = [it for it in formats if reader.parse_times(first, format=it).null_count < 0.1 * len(first)]
    readings = [TimeColumn.read(name, sample, it) for it in formats]
    readings = [it for it in readings if it.readable >= (0.5 if told else 0.9)]
    if not readings or (
        not named and matches(first, r"[\d.]+").all() and not _runs_like_a_clock(readings[0])
    ):
        return None
    # Read the wrong way round, consecutive days lie a month apart.
    readings.sort(key=lambda it: (-round(it.readable, 2), np.ptp(it.known)))
    best, *others = readings
    tied = [it for it in others if it.readable == best.readable and np.ptp(it.known) < 2 * np.ptp(best.known)]
    return replace(best, ambiguous=any(not np.array_equal(it.known, best.known) for it in tied))


def is_serial_date(name: str, text: pa.Array) -> bool:
    """Whether the values are a spreadsheet's day numbers, of the years 2009 to 2036."""
    named = names.is_clock(name) and not names.is_engagement(name)
    return named and bool(matches(text, r"4\d{4}(?:[.,]\d+)?").mean() > 0.95)


def _month_name_formats(example: str) -> list[str]:
    """With the month short and in full, since `May` is both."""
    date = re.findall(MONTH_NAMED, example)[0]
    gap, clock = re.split(r"(?=\d|$)", example[len(date) :], maxsplit=1)
    for pattern, code in _DATE_PARTS:
        date = re.sub(pattern, code, date, count=1)
    return [date.replace("%b", month) + gap + _clock_format(clock) for month in ("%b", "%B")]


def _clock_format(clock: str) -> str:
    """The pattern of a time of day, with any zone after it."""
    found = re.fullmatch(r"(\d+(?::\d+){0,2})(\.\d+)?( ?[AaPp][Mm])?( ?)(?:([+-].*|Z)|(UTC|GMT))?", clock)
    if not found:
        return ""
    time, fraction, half, gap, offset, zone = found.groups(default="")
    parts = ["%I" if half else "%H", "%M", "%S"][: time.count(":") + 1]
    return (
        ":".join(parts)
        + ".%f" * bool(fraction)
        + (half and half[:-2] + "%p")
        + gap
        + (offset and "%z")
        + (zone and "%Z")
    )


def _year_last_formats(example: str) -> list[str]:
    date, _, clock = example.partition(" ")
    mark = next(character for character in date if not character.isdigit())
    year = "%Y" if len(date.rpartition(mark)[2]) == 4 else "%y"
    rest = f" {_clock_format(clock)}" if clock else ""
    orders = [("%d", "%m")] if mark == "." else [("%d", "%m"), ("%m", "%d")]
    return [mark.join([*order, year]) + rest for order in orders]


def _runs_like_a_clock(column: TimeColumn) -> bool:
    """Tells epoch numbers from ids of the same size, where the name does not."""
    times, distinct = column.known, np.unique(column.known)
    if names.is_code(column.name) or names.is_row_id(column.name) or len(distinct) < 2:
        return False
    if column.step:
        return bool(np.ptp(times) <= 400 * DAY)
    counts_up = len(distinct) > 20 and np.mean(np.diff(distinct) == np.diff(distinct).min()) > 0.999
    ordered = np.mean(np.diff(times) >= 0) >= 0.95 and len(distinct) >= 20
    scattered = len(distinct) >= 0.05 * len(times) and HOUR <= np.ptp(times) <= 400 * DAY
    return bool((ordered or scattered) and not (counts_up and len(distinct) == len(times)))


def find_event_time(
    columns: Sequence[TimeColumn], sample: SampledRows, ids: Sequence[str], named_periods: bool
) -> TimeColumn | None:
    """The finest of the columns that date the row itself, and not its user or its item.

    Args:
        ids: The columns of tokens, any of which a time may be an attribute of.
        named_periods: Whether the files are periods, each of which holds little more than a day.
    """
    events = [
        column
        for column in columns
        if column.readable >= READABLE
        and not names.is_attribute_time(column.name)
        and not (named_periods and _overflows_periods(column, sample))
        and not any(_is_attribute(column, name, ids, sample) for name in ids if name != column.name)
    ]
    return min(
        events,
        key=lambda it: (it.step, names.is_later_time(it.name), -len(np.unique(it.known))),
        default=None,
    )


def is_coarser_copy(column: TimeColumn, event: TimeColumn) -> bool:
    """Whether the column is the event time cut to the day or the hour, in any zone."""
    late = event.times - column.times
    late = late[np.isfinite(late)]
    if not column.step or not len(late) or names.is_attribute_time(column.name):
        return False
    low, high = np.quantile(late, [0.01, 0.99])
    return bool(high - low <= column.step + 2 * HOUR and low >= -15 * HOUR and high <= DAY + 15 * HOUR)


def _overflows_periods(column: TimeColumn, sample: SampledRows) -> bool:
    fullest = column.times[sample.periods == np.bincount(sample.periods).argmax()]
    low, high = np.nanquantile(fullest, [0.05, 0.95])
    return bool(high - low > 2 * DAY)


def _is_attribute(column: TimeColumn, owner: str, ids: Sequence[str], sample: SampledRows) -> bool:
    """Whether a token that comes back later in the log always brings the same time with it."""
    if names.is_request(owner) or names.is_clock(owner) or len(np.unique(column.known)) < 10:
        return False
    codes = sample.codes(owner)
    known = (codes >= 0) & np.isfinite(column.times)
    # Requests that are served in the same second interleave, but the log is then in the order of its time.
    if not determines(codes[known], column.times[known]) or np.mean(np.diff(column.known) >= 0) >= 0.99:
        return False
    # In a shuffled log a request comes back too. Unlike an item it has one user, who makes several.
    users = [sample.codes(name) for name in ids if names.is_user(name)]
    return not any(user.max() < 0.9 * codes.max() and determines(codes, user) for user in users)
