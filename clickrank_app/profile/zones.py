"""Works out a log's time zone: from the offsets that its times state, or from where its days begin."""

import zoneinfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.logs import reader

_ZONES = {
    **{60 * hours: f"Etc/GMT{-hours:+d}" for hours in range(-12, 15)},
    0: "UTC",
    -210: "America/St_Johns",
    210: "Asia/Tehran",
    270: "Asia/Kabul",
    330: "Asia/Kolkata",
    345: "Asia/Kathmandu",
    390: "Asia/Yangon",
    570: "Australia/Darwin",
}
"""By minutes east of UTC. The IANA names of fixed offsets have their signs reversed."""
_WITH_SUMMER_TIME = (
    *(f"America/{city}" for city in ("Anchorage", "Los_Angeles", "Denver", "Chicago", "New_York", "Halifax")),
    *("America/St_Johns", "America/Santiago", "Europe/London", "Europe/Paris", "Europe/Athens"),
    *("Asia/Jerusalem", "Africa/Cairo", "Australia/Adelaide", "Australia/Sydney", "Pacific/Auckland"),
)
"""One zone for each common set of rules."""


def stated_offsets(text: pa.Array) -> np.ndarray:
    """For each time: the minutes east of UTC that it states; 0 for an epoch number; NaN for a wall clock."""
    first = text.drop_null()[:1]
    read = reader.parse_times(first)
    if read.null_count or reader.parse_times(first, "Etc/GMT-1") != read:
        return np.full(len(text), np.nan)
    found = pc.extract_regex(text, r":\d\d(?:[.,]\d+)?\s*(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?$")
    sign, hours, minutes = (part.fill_null("") for part in found.flatten())
    hours, minutes = (pc.utf8_lpad(part, 1, "0").cast(pa.int64()).to_numpy() for part in (hours, minutes))
    offsets = (60 * hours + minutes) * np.where(pc.equal(sign, "-"), -1, 1)
    return np.where(text.is_valid(), offsets, np.nan)


def named_zone(times: np.ndarray, offsets: np.ndarray, stored: str | None) -> str | None:
    """The IANA zone that the file stores, or else one whose clock changes explain the stated offsets."""
    if stored != "UTC" and stored in zoneinfo.available_timezones():
        return stored
    known = np.isfinite(times + offsets)
    if len(np.unique(offsets[known])) != 2:
        return None
    instants = times[known].astype(np.int64)
    for zone in _WITH_SUMMER_TIME:
        local = pc.local_timestamp(pa.array(instants, pa.timestamp("ms", zone))).cast(pa.int64()).to_numpy()
        if np.array_equal(local - instants, 60_000 * offsets[known]):
            return zone
    return None


def period_offset(times: np.ndarray, starts: np.ndarray, length: int) -> int:
    """The minutes to add to `times` so that they fall in their periods; 0 if none fits clearly better.

    All three are in milliseconds. `starts` says for each row when its period begins.
    """
    into = (times - starts)[np.isfinite(times - starts)]
    if not len(into):
        return 0
    outside = {it: np.mean((into + it * 60_000 < 0) | (into + it * 60_000 >= length)) for it in _ZONES}
    best = min(outside, key=lambda it: (outside[it] + 0.002 * bool(it % 60), abs(it)))
    return best if outside[best] < 0.1 and outside[0] > 2 * outside[best] + 0.001 else 0


def zone_name(minutes: int) -> str:
    """The IANA zone that is this far east of UTC; UTC if there is none."""
    return _ZONES.get(minutes, "UTC")


def offset_text(minutes: int) -> str:
    return f"UTC{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02d}:{abs(minutes) % 60:02d}"
