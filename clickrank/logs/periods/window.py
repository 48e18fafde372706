"""Chooses the days that train and the day that evaluates."""

import os
import re
import time
from dataclasses import dataclass, field
from datetime import UTC, date, datetime

from clickrank import storage
from clickrank.config.retraining import WindowConfig
from clickrank.errors import ConfigError, DataError
from clickrank.logs.reader import find_files
from clickrank.storage.workdir import outside_work_folders

_UNFINISHED = (".tmp", ".part", ".partial", ".crc")
_FIRST_DATE = date(1970, 1, 1).toordinal()


@dataclass
class Window:
    days: dict[str, list[str]] = field(default_factory=dict)
    """The files of each day, oldest day first. The last one evaluates."""
    undated: list[str] = field(default_factory=list)
    """The files of a log without days."""
    notes: list[str] = field(default_factory=list)


def day_number(text: str) -> int | None:
    """Consecutive days get consecutive numbers, whether `text` is `3`, `day_3` or a date."""
    if match := re.fullmatch(r"(\d{4})[-/_]?(\d\d)[-/_]?(\d\d)", text):
        try:
            return date(*map(int, match.groups())).toordinal()
        except ValueError:
            return None
    match = re.fullmatch(r"(?:day[_-]?)?(\d{1,5})", text)
    return int(match[1]) if match else None


def day_name(number: int) -> str:
    return date.fromordinal(number).isoformat() if number >= _FIRST_DATE else f"day_{number}"


def choose_window(path: str, config: WindowConfig, *, apart_from: str | None = None) -> Window:
    """The files below `path` that a run reads. Work folders, and the folder `apart_from`, hold no logs."""
    files = [uri for uri in outside_work_folders(find_files(path)) if not uri.startswith(f"{apart_from}/")]
    if not files:
        raise DataError(f"{path} holds only clickrank's own files. Name the logs with --data.")
    root = os.path.dirname(re.split(r"[*?\[]", path)[0]) if not storage.children(path) else path
    days, strays = ({}, files) if files == [path] else _group(files, root, config)
    if not days:
        if config.as_of is not None:
            raise ConfigError(f"window.as_of: {path} holds no days. Name a folder of days, or drop --as-of.")
        return Window(undated=files)
    if min(days) < _FIRST_DATE <= max(days):
        raise DataError(f"{path} mixes numbered and dated days. Narrow window.pattern to one kind.")

    skipped = {_named_day(text, "window.skip") for text in config.skip}
    complete = {day for day in days if day not in skipped and _is_complete(days[day], root, config)}
    if config.as_of is None and not complete:
        raise DataError(f"{path} holds no complete day. Check window.marker and window.skip.")
    last = max(complete) if config.as_of is None else _named_day(config.as_of, "window.as_of")
    if last not in complete:
        span = f"{day_name(min(days))} to {day_name(max(days))}"
        raise DataError(f"{path} holds no complete {day_name(last)}, which --as-of names. Its days: {span}.")
    chosen = [day for day in range(max(last - config.train_days, min(days)), last + 1) if day not in skipped]
    if holes := [day_name(day) for day in chosen if day not in complete]:
        raise DataError(
            f"{path}: the window has a hole: {', '.join(holes[:10])} missing or incomplete.\n"
            "Deliver the logs, or list the days in window.skip."
        )
    if len(chosen) < 2:
        raise DataError(
            f"{path} holds no day before {day_name(last)} to train on.\n"
            "Add one, or set window.pattern to null to split the rows by position."
        )
    if config.as_of is None:
        _require_fresh(path, last, days[last], config)
    for day in chosen:
        _refuse_twins(days[day])
    notes = (
        [f"{len(strays)} file(s) belong to no day and were left out, first {strays[0]}."] if strays else []
    )
    return Window(days={day_name(day): days[day] for day in chosen}, notes=notes)


def _group(files: list[str], root: str, config: WindowConfig) -> tuple[dict[int, list[str]], list[str]]:
    days: dict[int, list[str]] = {}
    strays = []
    for uri in files:
        if config.marker and uri.endswith(("/" + config.marker, "." + config.marker)):
            continue
        day = _day_in(uri, root, config)
        if day is None or uri.endswith(_UNFINISHED):
            strays.append(uri)
        else:
            days.setdefault(day, []).append(uri)
    return days, strays


def _day_in(uri: str, root: str, config: WindowConfig) -> int | None:
    below = uri[len(root) :].lstrip("/")
    match = re.search(config.pattern, below) if config.pattern and below else None
    return day_number("-".join(filter(None, match.groups()))) if match else None


def _named_day(text: str, key: str) -> int:
    day = day_number(text)
    if day is None:
        raise ConfigError(f"{key}: a day is a number, day_N or YYYY-MM-DD; received {text!r}.")
    return day


def _is_complete(files: list[str], root: str, config: WindowConfig) -> bool:
    if not config.marker:
        return True
    folder = os.path.dirname(files[0])
    while _day_in(folder + "/", root, config) is not None:  # A marker further up speaks for no one day.
        holds_all = all(uri.startswith(folder + "/") for uri in files)
        if holds_all and storage.is_file(storage.join(folder, config.marker)):
            return True
        folder = os.path.dirname(folder)
    return all(storage.is_file(f"{uri}.{config.marker}") for uri in files)


def _require_fresh(path: str, day: int, files: list[str], config: WindowConfig) -> None:
    if config.max_age_hours is None:
        return
    if day >= _FIRST_DATE:
        ended = datetime.fromordinal(day + 1).replace(tzinfo=UTC).timestamp()
    else:
        ended = max(storage.stat(uri).modified for uri in files)
    hours = (time.time() - ended) / 3600
    if hours > config.max_age_hours:
        raise DataError(
            f"{path}: the newest complete day, {day_name(day)}, is {hours:.0f} hours old, and "
            f"window.max_age_hours is {config.max_age_hours:g}.\nCheck the job that delivers the logs."
        )


def _refuse_twins(files: list[str]) -> None:
    for uri in files:
        plain, suffix = os.path.splitext(uri)
        if suffix in (".gz", ".zst", ".bak") and plain in files:
            raise DataError(f"{uri} and {plain} look like the same rows twice. Remove one of them.")
