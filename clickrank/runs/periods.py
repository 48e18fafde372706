"""The periods that the logs hold now, each with its fingerprint and its key in the store."""

import math
from collections import defaultdict
from typing import Literal

from pydantic import BaseModel

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import ConfigError, DataError
from clickrank.logs.periods.by_time import INDEX_FILE, ByPeriod, PeriodIndex, Share
from clickrank.logs.periods.fingerprint import LogFile, identify
from clickrank.logs.periods.names import period_name, start_of
from clickrank.logs.periods.parsed_log import ParsedLog
from clickrank.logs.periods.window import Window, choose_periods, choose_window, now_hour, require_fresh
from clickrank.releases.ledger import Ledger
from clickrank.runs import keys
from clickrank.runs.new_columns import key_of, lacking_columns
from clickrank.runs.snapshots import Snapshot, Snapshots
from clickrank.storage import store
from clickrank.storage.workdir import Workdir

Role = Literal["train", "seen", "eval", "reserve", "quarantined"]


class PeriodFiles(BaseModel, frozen=True):
    """One period, or a log without periods."""

    day: str | None
    """The period's name."""
    files: list[LogFile]
    fingerprint: str
    key: str
    """Of its parsed rows in the store."""
    role: Role = "train"
    cut_from: dict[str, list[int]] = {}
    """If the time column cuts it out of larger files: the key of each, and the parts that hold its rows."""
    partial: bool = False
    """Whether the files begin or end within it."""
    lacks: tuple[str, ...] = ()
    """Input columns that joined the log after its files were written, and count as missing in it."""
    snapshots: list[Snapshot] = []
    """Of the side tables, as they stood when it began."""
    unjoined_key: str | None = None

    @property
    def log_key(self) -> str:
        """Of its rows without the side tables' columns."""
        return self.unjoined_key or self.key

    @property
    def start(self) -> int:
        return start_of(self.day)

    @property
    def sources(self) -> dict[str, list[LogFile]]:
        """What must be parsed for it, by key."""
        return (
            dict(zip(self.cut_from, ([file] for file in self.files), strict=True))
            if self.cut_from
            else {self.log_key: self.files}
        )


class UnindexedError(Exception):
    """The periods are not known until these files, by key, have been parsed and their times read."""

    def __init__(self, files: dict[str, list[LogFile]], config: Config) -> None:
        self.files, self.config = files, config


def parsed_log(config: Config, key: str) -> ParsedLog:
    return ParsedLog(storage.join(Workdir(config.workdir).store, "days", key))


def by_period(config: Config) -> ByPeriod:
    return ByPeriod(config.task, config.window.hours, config.window.label_delay_seconds)


def index_folder(config: Config, key: str) -> str:
    """Where the periods of a parsed file are listed."""
    cut = store.digest(
        config.window.hours,
        config.window.label_delay_seconds,
        config.data.max_bad_fraction,
        keys.code("pieces"),
    )
    return parsed_log(config, f"{key}.{cut}").folder


def find_periods(config: Config, ledger: Ledger) -> tuple[list[PeriodFiles], list[str]]:
    """The window's periods, oldest first, and notes on what was left out. Writes nothing."""
    periods, notes = _logged_periods(config, ledger)
    if not config.data.side_tables:
        return periods, notes
    snapshots, tables = (
        Snapshots(config),
        [(t.key, t.max_unmatched) for t in config.data.side_tables.values()],
    )
    for name in snapshots.begin_after(periods[0].start) if periods[0].day else ():
        notes.append(
            f"The side table {name} has no snapshot as old as {periods[0].day}. Its oldest stands in."
        )

    def joined(period: PeriodFiles) -> PeriodFiles:
        own = snapshots.as_of(period.start if period.day else math.inf)
        key = store.digest(period.key, [snapshot.key for snapshot in own], tables)
        return period.model_copy(update={"snapshots": own, "unjoined_key": period.key, "key": key})

    return [joined(period) for period in periods], notes


def _logged_periods(config: Config, ledger: Ledger) -> tuple[list[PeriodFiles], list[str]]:
    if not config.data.path:
        raise ConfigError("data.path: no logs are named. Pass --data PATH.")
    window = choose_window(config.data.path, config.window, config.task.time, apart_from=ledger.serving.root)
    found, notes = identify(window.files, config.data, ledger.workdir), list(window.notes)
    if window.by_time:
        periods = _cut_by_time(config, window, _once(list(found.values()), notes), notes)
        return periods, notes + _on_new_columns(periods)
    groups: list[tuple[str | None, list[str]]] = [*window.days.items()] or [(None, window.undated)]
    periods, distinct = [], [_once([found[uri] for uri in uris], notes) for _, uris in groups]
    for (name, _), files, lacks in zip(groups, distinct, lacking_columns(distinct, config), strict=True):
        fingerprint = store.digest([file.content for file in files])
        periods.append(
            PeriodFiles(
                day=name, files=files, fingerprint=fingerprint, key=key_of(files, lacks, config), lacks=lacks
            )
        )
    return periods, notes + _on_new_columns(periods)


def _on_new_columns(periods: list[PeriodFiles]) -> list[str]:
    notes = []
    for column in dict.fromkeys(column for period in periods for column in period.lacks):
        first, *later = (period.day for period in periods if column in period.lacks)
        span = f"{first} to {later[-1]}" if later else first
        notes.append(f"The column {column} is not in the files of {span}, so it counts as missing there.")
    return notes


def _once(files: list[LogFile], notes: list[str]) -> list[LogFile]:
    """Leaves out the copies of a file. The one with the shortest name is taken for the original."""
    originals = {
        file.content: file for file in sorted(files, key=lambda file: (len(file.uri), file.uri), reverse=True)
    }
    copies = [file for file in files if originals[file.content] is not file]
    notes += [
        f"{file.uri} is a copy of {originals[file.content].uri}, and was left out." for file in copies[:5]
    ]
    return [file for file in files if originals[file.content] is file]


def _cut_by_time(config: Config, window: Window, files: list[LogFile], notes: list[str]) -> list[PeriodFiles]:
    path, settings, hours = str(config.data.path), config.window, config.window.hours
    assert config.task.time
    zone, lacks = (
        config.task.time.zone,
        dict(zip(files, lacking_columns([[f] for f in files], config), strict=True)),
    )
    by_key = {key_of([file], lacks[file], config): file for file in files}
    if unindexed := {k: [file] for k, file in by_key.items() if not store.is_whole(index_folder(config, k))}:
        raise UnindexedError(unindexed, config)
    shares: dict[int, list[tuple[str, Share]]] = defaultdict(list)
    for key, file in by_key.items():
        index = PeriodIndex.load(storage.join(index_folder(config, key), INDEX_FILE))
        if index.error and (file is files[-1] or not settings.learn_newest):
            raise DataError(index.error)
        notes += [f"A file was left out: {index.error}"] if index.error else []
        for share in index.shares:
            shares[share.start].append((key, share))
    if not shares:
        raise DataError(f"{path} holds no usable row. Name a log that has some.")
    # Generated logs may lie wholly in the future. A few rows there have a wrong clock.
    horizon, rows = (
        now_hour(zone) + 48,
        {start: sum(s.rows for _, s in found) for start, found in shares.items()},
    )
    ahead = sum(count for start, count in rows.items() if start > horizon)
    if 0 < ahead < 0.01 * sum(rows.values()):
        notes.append(f"{ahead:,} row(s) of {path} lie in the future, and were left out.")
        shares = {start: found for start, found in shares.items() if start <= horizon}
    latest = max(share.last_hour for found in shares.values() for _, share in found)
    until = window.delivered_until or (latest + hours / 24 if settings.label_delay_seconds else math.inf)
    chosen = choose_periods(
        path, [start for start in shares if start + hours <= until], settings, present=shares
    )
    if settings.as_of is None and not window.days:
        require_fresh(path, chosen[-1], hours, settings, zone, [])
    if len(chosen) < 2 and not settings.learn_newest:
        raise DataError(
            f"{path} holds no period before {period_name(chosen[-1], hours)} to train on. Add one."
        )
    periods = []
    for start in chosen:
        parts: dict[str, list[int]] = defaultdict(list)
        for key, share in shares[start]:
            parts[key].append(share.part)
        content, events = (
            sum(getattr(s, name) for _, s in shares[start]) % 2**64 for name in ("content", "events")
        )
        periods.append(
            PeriodFiles(
                day=period_name(start, hours),
                files=[by_key[key] for key in parts],
                fingerprint=store.digest(rows[start], events),
                key=store.digest(start, content, keys.parsed_key([], config.data), keys.code("pieces")),
                cut_from=parts,
                lacks=tuple(dict.fromkeys(column for key in parts for column in lacks[by_key[key]])),
                partial=start == min(shares)
                or latest < start + 0.9 * hours - settings.label_delay_seconds / 3600,
            )
        )
    return periods
