"""Works out where a log's days begin, from times that are labelled with their period."""

import numpy as np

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
