"""Chooses the periods that a run reads, from the names of the files."""

import functools
import itertools
import math
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from clickrank import storage
from clickrank.config.retraining import WindowConfig
from clickrank.errors import ConfigError, DataError
from clickrank.logs.periods.names import (
    EPOCH_HOUR,
    Stamp,
    hours_apart,
    looks_like_a_period,
    period_name,
    stamp_in,
    stamp_of,
)
from clickrank.logs.reader import find_files
from clickrank.schema.columns import Column
from clickrank.storage.workdir import outside_work_folders

_UNFINISHED = (".tmp", ".part", ".partial", ".crc")
_CLOCK_HOURS = 48


@dataclass(frozen=True)
class Window:
    days: dict[str, list[str]] = field(default_factory=dict)
    """The files of each period, oldest first."""
    undated: list[str] = field(default_factory=list)
    """The files of a log whose names are no periods."""
    notes: list[str] = field(default_factory=list)
    by_time: bool = False
    """Whether the time column cuts these files into the periods."""
    delivered_until: int | None = None
    """With `by_time`: the hour at which the newest complete file ends, if its name says so."""

    @property
    def files(self) -> list[str]:
        return self.undated or [uri for uris in self.days.values() for uri in uris]


def choose_window(
    path: str,
    config: WindowConfig,
    time_column: Column | None = None,
    *,
    apart_from: str | None = None,
    now: datetime | None = None,
) -> Window:
    """The files below `path` that a run reads. Work folders, and the folder `apart_from`, hold no logs."""
    files = [uri for uri in outside_work_folders(find_files(path)) if not uri.startswith(f"{apart_from}/")]
    if not files:
        raise DataError(f"{path} holds only clickrank's own files. Name the logs with --data.")
    root = path if storage.children(path) else os.path.dirname(re.split(r"[*?\[]", path)[0])
    files = [
        uri for uri in files if not (config.marker and re.search(rf"[/.]{re.escape(config.marker)}$", uri))
    ]
    found = {
        uri: _stamp(uri, root, config) for uri in files if files != [path] and not uri.endswith(_UNFINISHED)
    }
    stamps = {uri: stamp for uri, stamp in found.items() if stamp}
    if not stamps:
        return _without_names(path, files, root, config, time_column)
    if min(stamps.values()).start < EPOCH_HOUR <= max(stamps.values()).start:
        raise DataError(f"{path} mixes numbered and dated days. Narrow window.pattern to one kind.")
    strays = [uri for uri in files if uri not in stamps]
    notes = (
        [f"{len(strays)} file(s) belong to no period and were left out, first {strays[0]}."] if strays else []
    )

    zone, now = time_column.zone if time_column else "UTC", now or datetime.now(UTC)
    last_plausible = last_plausible_start([stamp.start for stamp in stamps.values()], now_hour(zone, now))
    if ahead := [uri for uri, stamp in stamps.items() if stamp.start > last_plausible]:
        notes.append(f"{len(ahead)} file(s) are dated in the future and were left out, first {ahead[0]}.")
        stamps = {uri: stamp for uri, stamp in stamps.items() if uri not in ahead}
    named_hours = hours_apart(stamps.values())
    dated = min(stamps.values()).start >= EPOCH_HOUR
    by_time = bool(time_column) and (named_hours > config.hours or (dated and config.label_delay_seconds > 0))
    if config.hours < 24 and not by_time and not all(stamp.has_hour for stamp in stamps.values()):
        raise ConfigError(
            f"window.period: the files in {path} are named by day, and {config.period} needs their hours. "
            "Name them like 2026-03-01T05.csv, or give the log's time column the kind `time`."
        )
    hours = max(named_hours, config.hours) if by_time else config.hours
    groups: dict[int, list[str]] = {}
    for uri, stamp in stamps.items():
        groups.setdefault(stamp.start // hours * hours, []).append(uri)
    complete = {start for start, uris in groups.items() if _is_complete(uris, start, root, config)}
    newest = max(groups)
    arrived_until = max(stamps.values()).start + named_hours
    if (
        dated
        and not config.marker
        and arrived_until < newest + hours
        and now_hour(zone, now) < newest + hours
    ):
        complete.discard(newest)  # Its later hours are still to come.

    if by_time:
        chosen = _around_the_window(path, complete, hours, dated, config)
    else:
        chosen = choose_periods(path, complete, config, present=groups, lag=config.label_delay_seconds)
        notes += _holes(path, chosen, min(groups), config)
    if config.as_of is None:
        last = max((start for start in complete if not is_skipped(start, config)), default=chosen[-1])
        require_fresh(path, last, hours, config, zone, groups[last], now)
    for start in chosen:
        _refuse_twins(groups[start])
    days = {period_name(start, hours): groups[start] for start in chosen}
    until = chosen[-1] + hours if by_time and dated else None
    return Window(days=days, notes=notes, by_time=by_time, delivered_until=until)


def choose_periods(
    path: str, complete: Collection[int], config: WindowConfig, *, present: Collection[int] = (), lag: int = 0
) -> list[int]:
    """The starts of the window's periods. The newest `lag` seconds are left out."""
    hours, usable = config.hours, {start for start in complete if not is_skipped(start, config)}
    if config.as_of is None and not usable:
        raise DataError(f"{path} holds no complete day or hour. Check window.marker and window.skip.")
    last = max(usable) if config.as_of is None else _as_of(config, usable)
    if last not in usable:
        known = present or complete
        span = f"{period_name(min(known), hours)} to {period_name(max(known), hours)}"
        raise DataError(
            f"{path} holds no complete {period_name(last, hours)}, which --as-of names. It spans {span}."
        )
    mature = [start for start in usable if start <= last - math.ceil(lag / 3600)]
    if not mature:
        raise DataError(
            f"{path}: no period is older than window.label_delay yet. Run again when the next arrives."
        )
    return sorted(start for start in mature if start >= window_start(max(mature), config))


def window_start(newest: int, config: WindowConfig) -> int:
    """The start of the window's first period. The newest is one of `train_days` only if it trains."""
    return newest - 24 * config.train_days + config.hours * config.learn_newest


def last_plausible_start(starts: Collection[int], now: float) -> float:
    """The periods after this hour have a wrong clock: they lie days after the present, and after the rest.

    Generated logs may reach into the future, or lie wholly in it, so the present alone does not tell.
    """
    for before, start in itertools.pairwise(sorted(starts)):
        if before <= now + _CLOCK_HOURS < start and start - before > _CLOCK_HOURS:
            return before
    return math.inf


def is_skipped(start: int, config: WindowConfig) -> bool:
    stamps = (_named(text, "window.skip") for text in config.skip)
    return any(
        s.start // size == start // size
        for s in stamps
        for size in [config.hours if s.has_hour else max(config.hours, 24)]
    )


def now_hour(zone: str, now: datetime | None = None) -> float:
    """The wall clock of `zone`, in the hours that periods are counted in."""
    local = (now or datetime.now(UTC)).astimezone(ZoneInfo(zone)).replace(tzinfo=None)
    return (local - datetime(1970, 1, 1)) / timedelta(hours=1) + EPOCH_HOUR


def require_fresh(
    path: str, start: int, hours: int, config: WindowConfig, zone: str, files: list[str], now: datetime
) -> None:
    if config.max_age_hours is None:
        return
    if start >= EPOCH_HOUR:
        age = now_hour(zone, now) - start - hours
    else:
        age = (now.timestamp() - max(storage.stat(uri).modified for uri in files)) / 3600
    if age > config.max_age_hours:
        raise DataError(
            f"{path}: the newest complete period, {period_name(start, hours)}, is {age:.0f} hours old, and "
            f"window.max_age_hours is {config.max_age_hours:g}.\nCheck the job that delivers the logs."
        )


def _without_names(
    path: str, files: list[str], root: str, config: WindowConfig, time_column: Column | None
) -> Window:
    if time_column and (config.learn_newest or config.hours < 24 or config.label_delay_seconds):
        return Window(undated=files, by_time=True)
    remedy = "Name them like 2026-03-01.csv or day_3.csv, set window.pattern, or add a column of kind `time`."
    if config.as_of is not None:
        raise ConfigError(f"window.as_of: {path} holds no days. Name a folder of days, or drop --as-of.")
    notes = []
    alike = [uri for uri in files if looks_like_a_period(uri[len(root) :])]
    if config.pattern and alike and files != [path]:
        notes.append(
            f"{alike[0]} is named like a period but cannot be read as one, so this is one log. {remedy}"
        )
    settings = ("marker", "max_age_hours", "learn_newest", "label_delay_seconds")
    if idle := [f"window.{key.removesuffix('_seconds')}" for key in settings if getattr(config, key)]:
        notes.append(f"{path} holds no periods, so there is no effect from {', '.join(idle)}. {remedy}")
    return Window(undated=files, notes=notes)


def _around_the_window(
    path: str, complete: set[int], hours: int, dated: bool, config: WindowConfig
) -> list[int]:
    """The files that may hold rows of the window's periods: a day's rows often spill over its midnight."""
    if not complete:
        raise DataError(f"{path} holds no complete day or hour. Check window.marker.")
    last = max(complete)
    if config.as_of is not None and dated:
        last = min(last, _named(config.as_of, "window.as_of").start + 24)
    reach = 24 * (config.train_days + 2) + config.label_delay_seconds // 3600 + hours
    return sorted(start for start in complete if last - reach <= start <= last) or [min(complete)]


def _holes(path: str, chosen: list[int], first: int, config: WindowConfig) -> list[str]:
    """Notes on absent days. Without `learn_newest` they are errors. An absent hour is normal."""
    span = range(max(window_start(chosen[-1], config), first), chosen[-1], 24) if config.hours == 24 else ()
    holes = [
        period_name(start, 24) for start in span if start not in chosen and not is_skipped(start, config)
    ]
    absent = f"{path}: the window has a hole: {', '.join(holes[:10])} missing or incomplete."
    if holes and not config.learn_newest:
        raise DataError(f"{absent}\nDeliver the logs, or list the days in window.skip.")
    if len(chosen) < 2 and not config.learn_newest:
        raise DataError(
            f"{path} holds no day before {period_name(chosen[-1], config.hours)} to train on.\n"
            "Add one, or set window.pattern to null to split the rows by position."
        )
    return [f"{absent} What arrives late is learnt then."] if holes else []


def _stamp(uri: str, root: str, config: WindowConfig) -> Stamp | None:
    return stamp_in(uri[len(root) :].lstrip("/"), config.pattern)


def _named(text: str, key: str) -> Stamp:
    if stamp := stamp_of(text):
        return stamp
    raise ConfigError(f"{key}: a period is a number, day_N, YYYY-MM-DD or YYYY-MM-DDTHH; received {text!r}.")


def _as_of(config: WindowConfig, usable: Collection[int]) -> int:
    """A day stands for its last period. So does an absent hour for the one before it."""
    stamp = _named(str(config.as_of), "window.as_of")
    last = (stamp.start if stamp.has_hour else stamp.start + 23) // config.hours * config.hours
    return max((start for start in usable if last - 24 < start <= last), default=last)


def _is_complete(files: list[str], start: int, root: str, config: WindowConfig) -> bool:
    @functools.cache
    def is_marked(folder: str) -> bool:
        # A marker further up speaks for no one period.
        while (stamp := _stamp(folder + "/", root, config)) and stamp.start // 24 == start // 24:
            whole = stamp.has_hour or all(other.startswith(folder + "/") for other in files)
            if whole and storage.is_file(storage.join(folder, str(config.marker))):
                return True
            folder = os.path.dirname(folder)
        return False

    return not config.marker or all(
        is_marked(os.path.dirname(uri)) or storage.is_file(f"{uri}.{config.marker}") for uri in files
    )


def _refuse_twins(files: list[str]) -> None:
    for uri in files:
        plain, suffix = os.path.splitext(uri)
        if suffix in (".gz", ".zst", ".bak") and plain in files:
            raise DataError(f"{uri} and {plain} look like the same rows twice. Remove one of them.")
