"""The periods that a log's file names show, whether or not a run could train on them yet."""

from dataclasses import dataclass, field

import numpy as np

from clickrank import storage
from clickrank.config.retraining import WindowConfig
from clickrank.errors import DataError
from clickrank.logs import reader
from clickrank.logs.periods import window


@dataclass(frozen=True)
class NamedPeriods:
    files: dict[str, list[str]] = field(default_factory=dict)
    """By period, oldest first. Empty if the names show no periods."""
    length: str = "day"
    """A value of `window.period`."""
    notes: list[str] = field(default_factory=list)

    @property
    def days(self) -> np.ndarray:
        """The midnight before each period, in milliseconds since 1970; NaN for one that is only numbered."""
        dates = [name[:10] if name[:4].isdigit() else "NaT" for name in self.files]
        return (np.array(dates, "M8[ms]") - np.datetime64(0, "ms")) / np.timedelta64(1, "ms")


def named_periods(path: str, config: WindowConfig) -> NamedPeriods:
    """The periods that a run would use, or else all that are there."""
    try:
        chosen = window.choose_window(path, config)
        return NamedPeriods(chosen.days, notes=chosen.notes)
    except DataError:
        days, _ = window._group(reader.find_files(path), path if storage.children(path) else "", config)
        return NamedPeriods({window.day_name(day): days[day] for day in sorted(days)})
