"""How the report writes numbers. One that is absent or not finite is a dash."""

import math
from datetime import UTC, datetime

from clickrank.judging.results import FIGURE_NAMES

_ABSENT = "\N{EN DASH}"


def _formatted(value: float | None, form: str) -> str:
    return format(value, form) if value is not None and math.isfinite(value) else _ABSENT


def count(value: int | None) -> str:
    return _formatted(value, ",")


def figure(value: float | None) -> str:
    return _formatted(value, ".4f")


def change(value: float | None) -> str:
    return _formatted(value, "+z.4f")


def significant(value: float | None) -> str:
    return _formatted(value, ".3g")


def percent(value: float | None) -> str:
    return _formatted(value, ".2%")


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def moment(when: datetime) -> str:
    return when.astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC")


def bar_length(value: float | None, largest: float) -> str:
    """A CSS length for a bar beside a figure."""
    return f"{min(value / largest, 1):.1%}" if value and 0 < value < math.inf and largest > 0 else "0"


def metric_name(name: str) -> str:
    return FIGURE_NAMES.get(name) or name[:1].upper() + name[1:].replace("_", " ")
