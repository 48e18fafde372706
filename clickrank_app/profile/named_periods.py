"""The periods that a log's file names show, whether or not a run could train on them yet."""

import os
import re
from dataclasses import dataclass, field

import numpy as np

from clickrank import storage
from clickrank.config.retraining import WindowConfig
from clickrank.errors import DataError
from clickrank.logs import reader
from clickrank.logs.periods.names import EPOCH_HOUR, hours_apart, stamp_in
from clickrank.logs.periods.window import Window, choose_window
from clickrank.storage.workdir import outside_work_folders

PERIOD_BY_HOURS = {24: "day", 6: "6h", 1: "1h"}


@dataclass(frozen=True)
class NamedPeriods:
    files: dict[int, list[str]] = field(default_factory=dict)
    """By the period's first hour, oldest first. Empty if the names show no periods."""
    hours: int = 24
    """The length of a period."""
    notes: list[str] = field(default_factory=list)

    @property
    def starts(self) -> np.ndarray:
        """Of each period, in milliseconds since 1970; NaN for one that is only numbered."""
        hours = np.array(list(self.files)) - EPOCH_HOUR
        return np.where(hours < 0, np.nan, hours * 3_600_000)


def named_periods(path: str, config: WindowConfig) -> NamedPeriods:
    """The periods that a run would use; where a run would refuse the log, the newest that are there."""
    root = path if storage.children(path) else os.path.dirname(re.split(r"[*?\[]", path)[0])
    files = [uri for uri in outside_work_folders(reader.find_files(path)) if uri != path]
    found = {uri: stamp_in(uri[len(root) :].lstrip("/"), config.pattern) for uri in files}
    markers = (f"/{config.marker}", f".{config.marker}") if config.marker else ()
    stamps = {uri: stamp for uri, stamp in found.items() if stamp and not uri.endswith(markers)}
    hours = hours_apart(stamps.values()) if all(it.has_hour for it in stamps.values()) else 24
    try:
        settings = {"period": PERIOD_BY_HOURS[hours], "learn_newest": bool(stamps)}
        window = choose_window(path, config.model_copy(update=settings))
    except DataError:
        window = Window()
    oldest = max((stamp.start for stamp in stamps.values()), default=0) - 24 * config.train_days
    used = [uri for uris in window.days.values() for uri in uris if uri in stamps]
    periods: dict[int, list[str]] = {}
    for uri in dict.fromkeys(used) or [uri for uri, stamp in stamps.items() if stamp.start >= oldest]:
        periods.setdefault(stamps[uri].start // hours * hours, []).append(uri)
    return NamedPeriods(dict(sorted(periods.items())), hours, window.notes)
