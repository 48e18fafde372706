"""Lengths of time, as a config spells them."""

import re
from typing import Annotated

from pydantic import AfterValidator

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_UNIT = "seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h|days?|d|weeks?|w"
_PART = rf"(\d{{1,9}}(?:\.\d+)?) ?({_UNIT}) ?"


def seconds_in(text: str) -> int:
    """`90m`, `1h30m` and `1.5 hours` are all 5,400."""
    if text != "0" and not re.fullmatch(f"(?:{_PART})+", text.lower()):
        raise ValueError("must be a length of time with its unit, such as 30m, 6h or 1d")
    return round(sum(float(number) * _SECONDS[unit[0]] for number, unit in re.findall(_PART, text.lower())))


def _checked(text: str) -> str:
    seconds_in(text)
    return text


Duration = Annotated[str, AfterValidator(_checked)]
