"""Decides what one `join` reads and may write. Making the plan changes nothing."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from clickrank import storage
from clickrank.config import Config
from clickrank.config.duration import seconds_in
from clickrank.errors import ClickrankError, InputError
from clickrank.logs import reader, request_log
from clickrank.schema.columns import Column
from clickrank_app.joining.events import EventLog, is_request_id, plan_events
from clickrank_app.joining.labelled import LoggedPeriod, own_file
from clickrank_app.joining.matching import SHOWN_BIT

_MILLISECOND = timedelta(milliseconds=1)
_EPOCH = datetime.fromtimestamp(0, UTC)
_REOPENED = timedelta(days=7)
"""A written period is read again for this long after its slowest label is due."""
_HOUR = timedelta(hours=1)
_PARTITION_BYTES = 32 << 20


@dataclass(frozen=True)
class JoinPlan:
    config: Config
    requests: str
    """The request log's folder."""
    periods: list[LoggedPeriod]
    settled_before: int | None
    """Older periods were written long ago, and the clicks from before this time are passed over."""
    clicks: list[EventLog]
    shown: list[EventLog]
    """With any, only the rows that they name are written."""
    all_shown: bool
    """Whether the user has said that requests without `top_k` showed all their rows."""
    first_slot: int
    max_late: float
    delays: list[int]
    """For each label."""
    until: int
    """Times and durations are in milliseconds."""
    trusted_until: bool
    """Whether the user has said that every click up to `until` is there."""
    partitions: int
    warnings: list[str]

    @property
    def key_sets(self) -> set[tuple[Column, ...]]:
        """Each set of the request log's columns by which events name their rows."""
        return {log.logged_keys for log in (*self.clicks, *self.shown)}


def plan_join(
    config: Config,
    clicks: str | None,
    out: str,
    *,
    shown: str | None = None,
    all_shown: bool = False,
    max_late: float = 0.1,
    requests: str | None = None,
    keys: Sequence[str] = (),
    time_column: str | None = None,
    until: datetime | None = None,
) -> JoinPlan:
    """The arguments are the command's options. Raises for what is wrong with either log as a whole."""
    requests = storage.absolute(requests) if requests else request_log.log_settings(config).path
    if not requests:
        raise InputError(
            "There is no request log. Serve with --request-log FOLDER, or pass --requests FOLDER."
        )
    out = storage.absolute(out)
    if storage.is_file(out) or any(storage.contains(log, out) for log in (requests, clicks, shown) if log):
        raise InputError(f"--out {out} must be a folder apart from the request log and the events.")
    if shown and all_shown:
        raise InputError("Pass either --shown or --all-shown.")
    if config.data.format not in ("auto", "parquet"):
        raise InputError(f"`join` writes Parquet, and data.format is {config.data.format}. Set it to auto.")
    delay = timedelta(seconds=config.window.label_delay_seconds) or _HOUR
    # A server writes a period's last rows one flush after its end.
    settling = delay if until else max(delay, timedelta(seconds=2 * config.serving.request_log.flush_seconds))
    delays = [max(delay, timedelta(seconds=seconds_in(label.delay or "0"))) for label in config.data.labels]
    periods, settled_before = _periods(config, requests, out, settling, max(delays) + _REOPENED)

    present = {
        name for period in periods for name in next(request_log.read_part(period.files[-1])).column_names
    }
    if counted := [label.name for label in config.data.labels if not label.is_binary]:
        raise InputError(f"`join` sets labels to 0 or 1, and {counted[0]} is a number or a count.")
    known = {column.name: column for column in config.data.columns if column.kind != "ignore"}
    logged = [column for column in known.values() if column.name in present or is_request_id(column)]
    logged += [
        Column(name=name, kind="key") for name in sorted(present - {*known, *request_log.OWN_COLUMNS.names})
    ]
    sent = _feedback(requests, config, logged, settled_before)
    click_logs = [log for log in sent if not log.is_shown]
    shown_logs = [log for log in sent if log.is_shown and not all_shown]
    if clicks:
        files = reader.find_files(storage.absolute(clicks))
        click_logs = [plan_events(files, config.data, logged, keys, time_column)]
    elif not click_logs:
        raise InputError(
            f"{requests} holds no clicks. Send them to the server's :feedback, or pass --clicks PATH."
        )
    if shown:
        keys = keys or [f"{name}={column.name}" for name, column in click_logs[0].keys.items()]
        files = reader.find_files(storage.absolute(shown))
        shown_logs = [plan_events(files, config.data, logged, keys, implied=SHOWN_BIT)]

    warnings, is_timed = [], bool(click_logs[0].time)
    if is_timed and not config.window.label_delay_seconds:
        warnings.append("window.label_delay is not set, so a click counts for one hour after its request.")
    if lacking := [column.name for column in config.data.logged_inputs if column.name not in present]:
        warnings.append(f"The request log lacks {', '.join(lacking)}, which training will take for missing.")
    if not is_timed:
        warnings.append("The clicks have no column of times, so none counts as late. Name one with --time.")
    size = sum(storage.stat(uri).size for period in periods for uri in period.files)
    size += sum(chunk.size for log in (*click_logs, *shown_logs) for chunk in log.chunks)
    return JoinPlan(
        config=config,
        requests=requests,
        periods=periods,
        settled_before=settled_before,
        clicks=click_logs,
        shown=shown_logs,
        all_shown=all_shown,
        first_slot=_first_slot(config),
        max_late=max_late,
        delays=[own // _MILLISECOND for own in delays],
        until=_milliseconds(until) if until else int(time.time() * 1000),
        trusted_until=until is not None,
        partitions=1 + size // _PARTITION_BYTES,
        warnings=warnings,
    )


def _feedback(requests: str, config: Config, logged: list[Column], since: int | None) -> list[EventLog]:
    """The events that the server took. Files whose names end alike have one label and the same keys."""
    alike: dict[str, list[str]] = {}
    for hour, folder in request_log.hours(storage.join(requests, request_log.FEEDBACK)).items():
        for uri in request_log.parts(folder) if _milliseconds(hour) >= (since or 0) else ():
            alike.setdefault(uri.rpartition("-")[2], []).append(uri)
    bits = {label.name: 1 << at for at, label in enumerate(config.data.labels)} | {
        request_log.CLICK: 1,
        request_log.SHOWN: SHOWN_BIT,
    }
    logs = []
    for files in alike.values():
        label = next(request_log.read_part(files[0], [request_log.LABEL]))[0][0].as_py()
        if label in bits:
            logs.append(plan_events(files, config.data, logged, time=request_log.TIME, implied=bits[label]))
    return logs


def _first_slot(config: Config) -> int:
    """The number of the top slot: 0 if the training log counts from there, and otherwise 1."""
    data = config.data
    if data.path and (positions := data.of_kind("position")):
        with contextlib.suppress(ClickrankError, OSError, StopIteration):
            rows = next(reader.read_log(reader.find_files(data.path)[-1], data)).rows
            return int("0" not in rows[positions[0].name].unique().to_pylist())
    return 1


def _periods(
    config: Config, requests: str, out: str, wait: timedelta, reopened: timedelta
) -> tuple[list[LoggedPeriod], int | None]:
    """Periods go by the clock of the time column's zone, as `run` reads their names."""
    length, zone = config.window.hours, ZoneInfo(config.data.time.zone if config.data.time else "UTC")

    def start_of(hour: datetime) -> datetime:
        local = hour.astimezone(zone)
        return datetime(local.year, local.month, local.day, local.hour // length * length)

    hours: dict[datetime, dict[datetime, str]] = {}
    for hour, folder in request_log.hours(requests).items():
        hours.setdefault(start_of(hour), {})[hour] = folder
    periods: list[LoggedPeriod] = []
    settled_before, existing = None, storage.children(out)
    for start, folders in hours.items():
        name = start.strftime("%Y-%m-%d" if length == 24 else "%Y-%m-%dT%H")
        file, end = f"{name}.parquet", max(folders)
        while start_of(end) == start:  # A day on which the clocks change has 23 or 25 hours.
            end += _HOUR
        if not periods and file in existing and start < max(hours) - reopened:
            settled_before = _milliseconds(end)
        elif files := [uri for folder in folders.values() for uri in request_log.parts(folder)]:
            if twins := [
                other for other in existing if other.partition(".")[0] == name and file not in other
            ]:
                raise InputError(f"{storage.join(out, twins[0])} already holds {name}. Choose another --out.")
            own_file(target := storage.join(out, file))
            times = map(_milliseconds, (max(folders), end + wait))
            periods.append(LoggedPeriod(name, files, target, *times))
    if not periods:
        raise InputError(
            f"{requests} holds no logged requests. A server writes them every "
            "serving.request_log.flush_seconds, and when it stops."
        )
    return periods, settled_before


def _milliseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND
