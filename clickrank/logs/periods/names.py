"""Periods and their names. One is known by its first hour, counted from year 1 or from `day_0`."""

import functools
import re
from collections.abc import Iterable
from datetime import date
from math import gcd
from typing import NamedTuple

from clickrank.config.retraining import DEFAULT_PATTERN

EPOCH_HOUR = date(1970, 1, 1).toordinal() * 24
"""A period that starts before this hour has a number, not a date."""

_NAMED_HOUR = r"[-_ ./]?(?:hour|hr|hh|h)[-_= ]?(\d{1,2})(?!\d)"
_CLOCK = r"[-_ ./t]?([012]\d)(?:[-_:.h]?[0-5]\d){0,2}(?!\d)"
_HOUR = f"(?:{_NAMED_HOUR}|{_CLOCK}|(?!\\d))"
_DATES = [
    re.compile(rf"(?:year|yr|y)=(\d{{4}})/(?:month|mon|mm|m)=(\d\d?)/(?:day|dd|d)=(\d\d?){_HOUR}"),
    # Not inside a hexadecimal id, but after a word.
    re.compile(rf"(?<!\d)(?<![0-9a-f]{{5}})(?<!\d[a-f])(20\d\d)[-/_.]?([01]\d)[-/_.]?([0-3]\d){_HOUR}"),
    re.compile(rf"(?<![0-9a-z])(20\d\d)[-/_.](\d\d?)[-/_.](\d\d?)(?!\d){_HOUR}"),
]
_NUMBERED_DAY = re.compile(rf"(?<![a-z])day[-_= ]?(\d{{1,5}})(?!\d)(?:{_NAMED_HOUR}|t(\d\d)(?!\d))?")
_NUMBERED_HOUR = re.compile(r"(?<![a-z])hour[-_= ]?(\d{1,6})(?!\d)")
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_LOOKS_LIKE_A_PERIOD = re.compile(
    r"(?<![0-9a-z])(\d\d?[-_.]\d\d?[-_.](20)?\d\d|20\d\d[-_./]w?\d\d?|20\d{6}|[0-3]\d[0-3]\d20\d\d"
    r"|2\d[01]\d[0-3]\d|1\d{9}(\d{3})?|(week|month|date|dt|ds)[-_= ]?\d+"
    rf"|({_MONTH})[a-z]{{0,6}}[-_ .]?\d+|\d\d?[-_ .]?({_MONTH}))(?!\d)"
)


class Stamp(NamedTuple):
    """What a file's name says of its time."""

    start: int
    has_hour: bool = False


def period_name(start: int, hours: int) -> str:
    """Such as `2026-03-01`, `2026-03-01T05`, `day_3` or `day_3T05`."""
    day = date.fromordinal(start // 24).isoformat() if start >= EPOCH_HOUR else f"day_{start // 24}"
    return day if hours >= 24 else f"{day}T{start % 24:02d}"


def stamp_of(text: str) -> Stamp | None:
    """The period that a path, a period's name or a day's bare number means. None if it means none."""
    text = text.lower()
    if re.fullmatch(r"\d{1,5}", text):
        return Stamp(24 * int(text))
    for pattern in _DATES:
        for match in pattern.finditer(text):
            try:
                return _with_hour(date(*map(int, match.groups()[:3])).toordinal(), match.groups()[3:])
            except ValueError:
                continue
    if "month=" in text:  # Its `day=` counts within a month.
        return None
    if day := _NUMBERED_DAY.search(text):
        return _with_hour(int(day[1]), day.groups()[1:])
    hour = _NUMBERED_HOUR.search(text)
    return Stamp(int(hour[1]), True) if hour else None


@functools.lru_cache(maxsize=4096)
def start_of(name: str | None) -> int:
    """Of a period with this name, and -1 for a log without periods."""
    stamp = stamp_of(name or "")
    return stamp.start if stamp else -1


def stamp_in(path: str, pattern: str | None) -> Stamp | None:
    """The period of a file, by its path below `data.path` and `window.pattern`."""
    if pattern == DEFAULT_PATTERN:
        return None if path.isdecimal() and len(path) < 8 else stamp_of(path)
    match = re.search(pattern, path) if pattern and path else None
    return stamp_of("-".join(filter(None, match.groups()))) if match else None


def hours_apart(stamps: Iterable[Stamp]) -> int:
    """How fine the names are: 24, 6 or 1. One file a day is a day, whatever hour it was written at."""
    starts = {stamp.start for stamp in stamps if stamp.has_hour}
    if not starts or len({start // 24 for start in starts}) == len(starts) > 1:
        return 24
    return 6 if len(starts) > 1 and gcd(*starts) % 6 == 0 else 1


def looks_like_a_period(path: str) -> bool:
    return bool(_LOOKS_LIKE_A_PERIOD.search(path.lower()))


def _with_hour(day: int, found: Iterable[str | None]) -> Stamp:
    hour = next((int(text) for text in found if text and int(text) < 24), None)
    return Stamp(24 * day + (hour or 0), hour is not None)
