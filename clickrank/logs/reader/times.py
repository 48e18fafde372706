"""Values as instants: milliseconds since 1970 in UTC, however a log spells them."""

import contextlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.logs.reader.faults import Faults
from clickrank.logs.reader.numbers import MISSING, NUMBER
from clickrank.logs.reader.records import matches
from clickrank.logs.reader.strings import as_text
from clickrank.schema.columns import Column

TIME_TYPE = pa.timestamp("ms")
YEAR_LAST = r"[0-9]{1,2}[-/.][0-9]{1,2}[-/.](?:[0-9]{2}){1,2}(?:[ T,].*)?"
"""Spellings such as 03/04/2026, which do not say whether the day or the month comes first."""

_OFFSET = r"\s*(?P<utc>(?i:z|utc|gmt))?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?:\[.*\])?"
_SPELT = (
    r"^(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)"
    r"(?:(?:[Tt_]|,?\s+)(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    rf"\s*(?P<half>(?i:[ap]m))?{_OFFSET})?$"
)
_COMPACT = (
    r"^(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)(?:[Tt_ -]?(?P<hour>\d\d)(?::?(?P<minute>\d\d)"
    rf"(?::?(?P<second>\d\d)(?:[.,]?(?P<fraction>\d+))?)?)?(?P<half>){_OFFSET})?$"
)
_SERIAL_OF_1970 = 25_569
_NO_TIME = np.datetime64("NaT", "ms")
_FIRST, _LAST = np.datetime64("1900", "ms"), np.datetime64("2200", "ms")


def _in_range(times: np.ndarray) -> np.ndarray:
    """Databases write the years 1 and 9999 for "unknown"."""
    return np.where((times >= _FIRST) & (times < _LAST), times, _NO_TIME)


def _from_wall_clock(times: np.ndarray, zone: str) -> np.ndarray:
    """A repeated hour counts as its first pass, and a skipped one as the moment of the change."""
    if zone == "UTC":
        return times
    import pandas as pd

    first_pass = np.ones(len(times), bool)
    index = pd.DatetimeIndex(_in_range(times).astype("M8[ns]"))
    return index.tz_localize(zone, first_pass, "shift_forward").tz_convert(None).to_numpy("M8[ms]")


def _from_temporal(values: pa.Array, zone: str) -> np.ndarray:
    times = values.to_numpy(zero_copy_only=False).astype("M8[ms]")
    return times if getattr(values.type, "tz", None) else _from_wall_clock(times, zone)


def _from_pattern(text: pa.Array, pattern: str, zone: str) -> np.ndarray:
    found = pc.extract_regex(text, pattern)
    parts = {field.name: part.fill_null("") for field, part in zip(found.type, found.flatten(), strict=True)}
    parts["fraction"] = pc.utf8_rpad(pc.utf8_slice_codeunits(parts["fraction"], 0, 3), 3, "0")
    year, month, day, hour, minute, second, fraction, hours, minutes = (
        pc.utf8_lpad(parts[name], 1, "0").cast(pa.int64()).to_numpy()
        for name in ("year", "month", "day", "hour", "minute", "second", "fraction", "hours", "minutes")
    )
    twelve_hours = matches(parts["half"], ".+")
    valid = (month >= 1) & (month <= 12) & (hour < np.where(twelve_hours, 13, 24))
    valid &= (minute < 60) & (second <= 60) & (hours < 24) & (minutes < 60)
    hour = np.where(twelve_hours, hour % 12 + 12 * matches(parts["half"], "(?i:pm)"), hour)
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    dates = months.astype("M8[D]") + (day - 1)
    valid &= dates.astype("M8[M]") == months
    clock = ((hour * 60 + minute) * 60 + second) * 1000 + fraction
    times = np.where(valid, dates.astype("M8[ms]") + clock, _NO_TIME)
    offset = (hours * 60 + minutes) * np.where(matches(parts["sign"], "-"), -60_000, 60_000)
    stated = matches(parts["utc"], ".+") | matches(parts["sign"], ".+")
    return np.where(stated, times - offset, _from_wall_clock(times, zone))


def _from_epoch(text: pa.Array, only_seconds: bool) -> np.ndarray:
    """Each unit covers 1973 to 2200, and no two overlap. Smaller numbers are counts, not times."""
    numbers = pc.if_else(matches(text, NUMBER), text, "nan").cast(pa.float64()).to_numpy()
    units = [numbers >= 1e17, numbers >= 1e14, numbers >= 1e11, numbers >= 1e8]
    per_unit = 1e3 if only_seconds else np.select(units, [1e-3, 1.0, 1e3, 1e6], np.nan) / 1e3
    with np.errstate(over="ignore"):
        millis = np.floor(numbers * per_unit + 5e-4)  # A float may fall just short of its millisecond.
    return np.where(np.abs(millis) < 1e13, millis, np.nan).astype("M8[ms]")


def _from_format(text: pa.Array, zone: str, format: str) -> np.ndarray:
    if format == "%s":
        return _from_epoch(text, only_seconds=True)
    if format == "serial":
        days = pc.if_else(matches(text, r"\d{5}(?:[.,]\d*)?"), pc.replace_substring(text, ",", "."), "nan")
        return np.rint((days.cast(pa.float64()).to_numpy() - _SERIAL_OF_1970) * 86_400_000).astype("M8[ms]")
    # Arrow's strptime takes 30 February for a day in March, and has no fractions of a second.
    import pandas as pd

    read = pd.to_datetime(text.to_numpy(zero_copy_only=False), format=format, errors="coerce", utc=True)
    times = read.tz_convert(None).to_numpy("M8[ms]")
    return times if "%z" in format.lower() else _from_wall_clock(times, zone)


def _from_text(text: pa.Array, zone: str, format: str | None) -> np.ndarray:
    if format is None:
        for strict_iso in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
            with contextlib.suppress(pa.ArrowInvalid):
                text[:1].cast(strict_iso)  # A cast that fails costs as much as one that works.
                return _from_temporal(text.cast(strict_iso), zone)
    encoded = text.fill_null("").dictionary_encode()
    spellings = encoded.dictionary
    times = _from_format(spellings, zone, format) if format else np.full(len(spellings), _NO_TIME)
    # Ten digits from 19... are seconds of 2030 and later, and thirteen are milliseconds.
    whole = pc.replace_substring_regex(spellings, r"^(\d+)\.0+$", r"\1")
    compact = matches(whole, r"(?:19|20)\d{6}(?:\D.*)?|20\d{8}(?:\d\d|\d{4}(?:\d{3})?)?(?:\D.*)?")
    for fits, pattern in ((compact, _COMPACT), (matches(whole, r"\d{4}[-/.]\d+[-/.].*"), _SPELT)):
        if (todo := fits & np.isnat(times)).any():
            times[todo] = _from_pattern(whole.filter(todo), pattern, zone)
    if (todo := np.isnat(times)).any():
        times[todo] = _from_epoch(spellings.filter(todo), only_seconds=False)
    return times[encoded.indices.to_numpy()]


def parse_times(values: pa.Array, zone: str = "UTC", format: str | None = None) -> pa.Array:
    """Any array of single values as `timestamp[ms]` in UTC; null where one is missing or is no time.

    Args:
        values: Text, numbers, dates or timestamps.
        zone: The IANA zone of the times that state no offset.
        format: A strptime pattern, which is tried before the usual spellings.
    """
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        times = _from_temporal(values, zone)
    elif pa.types.is_nested(values.type):
        return pa.nulls(len(values), TIME_TYPE)
    else:
        times = _from_text(as_text(values, "", Faults(len(values))), zone, format)
    return pa.array(_in_range(times), TIME_TYPE, from_pandas=True)


def as_times(values: pa.Array, column: Column, faults: Faults, *, required: bool) -> pa.Array:
    """`parse_times` under a column's settings. An unreadable time is a fault, as is a `required` one."""
    times = parse_times(values, column.zone, column.format)
    if not times.null_count:
        return times
    text = as_text(values, column.name, faults)
    absent = matches(text.fill_null("NaT"), f"{MISSING}|NaT")
    unread = times.is_null().to_numpy(zero_copy_only=False) & ~absent
    if required:
        faults.add(absent, f"{column.name} is missing, and a training row needs its time")
    if column.format:
        faults.add(unread, f"{column.name} is '", text, f"', which does not fit its format {column.format}")
    ambiguous = "', where the day or the month may come first (give the column a format, such as '%d/%m/%Y')"
    faults.add(unread & matches(text, YEAR_LAST), f"{column.name} is '", text, ambiguous)
    other = "', not an ISO or epoch time (give the column a format, such as '%y%m%d%H')"
    faults.add(unread, f"{column.name} is '", text, other)
    return times
