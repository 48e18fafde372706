"""Finds the periods of the window in the logs, and has those parsed that the store lacks."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import ConfigError, DataError
from clickrank.logs.periods import window as windows
from clickrank.logs.periods.by_time import Share
from clickrank.logs.periods.fingerprint import LogFile, identify, memorize
from clickrank.logs.periods.names import period_name, start_of
from clickrank.logs.periods.parsed_log import ParsedLog
from clickrank.logs.periods.parsing import PartWriter, require_within_budget
from clickrank.logs.periods.side_tables import Join
from clickrank.runs import keys
from clickrank.runs.live_inputs import with_live_inputs
from clickrank.runs.new_columns import lacking_columns, may_join
from clickrank.runs.periods import Period
from clickrank.runs.snapshots import Snapshot, Snapshots
from clickrank.runs.split_policy import SplitPolicy
from clickrank.storage import store
from clickrank_steps.env import Env
from clickrank_steps.parsing import Cut, Parser, Source


class _Index(NamedTuple):
    """Which periods the files hold, where a time column cuts them."""

    files: list[ParsedLog]
    lacking: list[tuple[str, ...]]
    shares: dict[int, list[tuple[int, Share]]]
    """By a period's start: the number of each file that holds some of it, and what one of its parts holds."""
    starts: list[int]
    """Of the window's periods."""
    latest: float
    """The hour of the last row."""
    future_rows: int


class Logs:
    """One look at the logs. `notes` tells what was left out, and `used` names the store's entries."""

    def __init__(self, config: Config, env: Env) -> None:
        if not config.data.path:
            raise ConfigError("data.path: no logs are named. Pass --data PATH.")
        self._config, self._path, self._now, self._workdir = (
            config,
            config.data.path,
            env.clock(),
            env.workdir,
        )
        self._window = windows.choose_window(
            self._path, config.window, config.task.time, apart_from=env.ledger.serving.root, now=self._now
        )
        self.split = SplitPolicy.of(config, self._window)
        self.notes, self.used = list(self._window.notes), set[str]()
        data, self._extra = with_live_inputs(config.data, env.ledger, self._window.files[-1])
        self._parser = Parser(config, data, env.map, env.scratch)
        self._snapshots = Snapshots(config)

    def names(self) -> list[str]:
        """Of the periods, oldest first. Only files that a time column cuts must be parsed to tell."""
        if not self._window.by_time:
            return list(self._window.days)
        return [period_name(start, self._config.window.hours) for start in self._index().starts]

    def periods(self) -> list[Period]:
        """Oldest first."""
        periods = self._cut_by_time() if self._window.by_time else self._named()
        for log in {log.folder: log for period in periods for log in period.files}.values():
            require_within_budget(log.manifest, self._config.data)
        if self.split.has_periods and (read := [period.start for period in periods if period.log.rows]):
            self.notes += self._snapshots.notes(periods[0].start, periods[-1].start, str(periods[0].day))
            self._snapshots.keep(periods[0].start, read[-1])
        for column in dict.fromkeys(column for period in periods for column in period.lacks):
            first, *later = (period.day for period in periods if column in period.lacks)
            span = f"{first} to {later[-1]}" if later else first
            self.notes.append(
                f"The column {column} is not in the files of {span}, so it counts as missing there."
            )
        return periods

    def exported_side_tables(self, newest: Period) -> list[Snapshot]:
        """The side tables that the export carries, as they stand when the next period begins."""
        hour = newest.start + self._config.window.hours if newest.day else math.inf
        return [s for s in self._side_tables(hour) if self._config.data.side_tables[s.table].in_export]

    def _identify(self) -> dict[str, LogFile]:
        found = identify(self._window.files, self._parser.data, self._workdir)
        with contextlib.suppress(OSError):  # It only saves time.
            memorize(list(found.values()), self._parser.data, self._workdir)
        return found

    def _named(self) -> list[Period]:
        """The periods that the files' names give, or the one log that has none."""
        found = self._identify()
        groups: Mapping[Any, list[str]] = self._window.days or {None: self._window.undated}
        files = [self._once([found[uri] for uri in uris]) for uris in groups.values()]
        lacking = lacking_columns(files, self._config)
        if self._config.slow_labels and not self.split.has_periods:
            raise ConfigError(
                f"data.columns: a label's delay needs periods, and {self._path} has none. Name its files by "
                "day, or give it a time column and set window.learn_newest."
            )
        end = start_of([*groups][-1]) + self._config.window.hours
        sources = [
            self._source(
                own,
                lacks,
                self._side_tables(start_of(name) if name else math.inf),
                self._immature(start_of(name), end),
            )
            for name, own, lacks in zip(groups, files, lacking, strict=True)
        ]
        parsed = self._parser.parse(sources, tolerant=self.split.outlives_bad_files)
        return [
            Period(
                day=name,
                log=log,
                source=digest,
                fingerprint=digest,
                files=[log],
                parsed=log.folder in parsed,
                lacks=lacks,
                immature=source.writer.immature,
            )
            for name, source, lacks in zip(groups, sources, lacking, strict=True)
            for log, digest in [
                (ParsedLog(source.writer.folder), store.digest([f.content for f in source.files]))
            ]
        ]

    def _index(self) -> _Index:
        files = self._once(list(self._identify().values()))
        settings, lacking = self._config.window, lacking_columns([[file] for file in files], self._config)
        sources = [self._source([file], lacks, [], ()) for file, lacks in zip(files, lacking, strict=True)]
        self._parser.parse(sources, tolerant=True)
        logs, shares = [ParsedLog(source.writer.folder) for source in sources], defaultdict(list)
        for at, (log, index) in enumerate(zip(logs, self._parser.index(logs), strict=True)):
            if (error := log.manifest.error) and (log is logs[-1] or not settings.learn_newest):
                raise DataError(error)
            self.notes += [f"A file was left out: {error}"] if error else []
            for share in index.shares:
                shares[share.start].append((at, share))
        future_rows = self._drop_future(shares)
        latest = max(share.last_hour for own in shares.values() for _, share in own)
        return _Index(logs, lacking, shares, self._choose(shares, latest), latest, future_rows)

    def _cut_by_time(self) -> list[Period]:
        settings, (logs, lacking, shares, starts, latest, future_rows) = self._config.window, self._index()
        # The newest period may have only just begun.
        is_whole = latest + settings.label_delay_seconds / 3600 >= starts[-1] + 0.9 * settings.hours
        end = starts[-1] + settings.hours * is_whole
        cuts = [
            Cut(
                start,
                [logs[at].pieces[share.part] for at, share in shares[start]],
                self._cut_writer(start, shares[start], self._immature(start, end)),
            )
            for start in starts
        ]
        made, periods = self._parser.cut(cuts, tolerant=self.split.outlives_bad_files), []
        for start, _, writer in cuts:
            own, places = [share for _, share in shares[start]], dict.fromkeys(at for at, _ in shares[start])
            digest = store.digest(
                sum(share.rows for share in own), sum(share.events for share in own) % 2**64
            )
            ends_early = latest < start + 0.9 * settings.hours - settings.label_delay_seconds / 3600
            periods.append(
                Period(
                    day=period_name(start, settings.hours),
                    log=ParsedLog(writer.folder),
                    source=digest,
                    fingerprint=digest,
                    files=[logs[at] for at in places],
                    parsed=writer.folder in made,
                    partial=start == min(shares) or ends_early,
                    lacks=tuple(dict.fromkeys(column for at in places for column in lacking[at])),
                    immature=writer.immature,
                    future_rows=future_rows * (start == cuts[-1].start),
                )
            )
        return periods

    def _drop_future(self, shares: dict[int, list[tuple[int, Share]]]) -> int:
        """Removes the periods whose rows have a wrong clock, and returns how many rows they hold."""
        if not shares:
            raise DataError(f"{self._path} holds no usable row. Name a log that has some.")
        last = windows.last_plausible_start(shares, windows.now_hour(self._zone, self._now))
        ahead = [start for start in shares if start > last]
        rows = sum(share.rows for start in ahead for _, share in shares.pop(start))
        if ahead:
            first = period_name(min(ahead), 24)
            self.notes.append(
                f"{rows:,} row(s) of {self._path} lie in the future, from {first} on, and were left out."
            )
        return rows

    def _choose(self, starts: Collection[int], latest: float) -> list[int]:
        """The window's periods, among those that the rows up to the hour `latest` fall in."""
        settings, hours = self._config.window, self._config.window.hours
        until = self._window.delivered_until or (
            latest + hours / 24 if settings.label_delay_seconds else math.inf
        )
        complete = [start for start in starts if start + hours <= until]
        chosen = windows.choose_periods(self._path, complete, settings, present=starts)
        if settings.as_of is None and not self._window.days:
            windows.require_fresh(self._path, chosen[-1], hours, settings, self._zone, [], self._now)
        if len(chosen) < 2 and not settings.learn_newest:
            raise DataError(
                f"{self._path} holds no period before {period_name(chosen[-1], hours)} to train on. Add one."
            )
        return chosen

    @property
    def _zone(self) -> str:
        return self._config.task.time.zone if self._config.task.time else "UTC"

    def _side_tables(self, hour: float) -> list[Snapshot]:
        snapshots = self._snapshots.as_of(hour)
        self.used |= {snapshot.key for snapshot in snapshots}
        return snapshots

    def _immature(self, start: int, logs_end: int) -> tuple[str, ...]:
        """The labels that may still arrive for the period at `start`, when the logs reach `logs_end`."""
        age = logs_end - start - self._config.window.hours
        return tuple(name for name, hours in self._config.slow_labels.items() if age < hours)

    def _source(
        self,
        files: list[LogFile],
        lacks: tuple[str, ...],
        snapshots: list[Snapshot],
        immature: tuple[str, ...],
    ) -> Source:
        may_lack = sorted({*self._extra, *(may_join(self._config) if lacks else ())})
        writer = self._writer([keys.parsed_key(files, self._parser.data), may_lack], snapshots, immature)
        return Source(files, writer, frozenset(may_lack))

    def _cut_writer(
        self, start: int, shares: list[tuple[int, Share]], immature: tuple[str, ...]
    ) -> PartWriter:
        content = sum(share.content for _, share in shares) % 2**64
        return self._writer(
            [start, content, keys.parsed_key([], self._parser.data)], self._side_tables(start), immature
        )

    def _writer(
        self, made_from: list[object], snapshots: list[Snapshot], immature: tuple[str, ...]
    ) -> PartWriter:
        # An export that only adds slow labels leaves a period's content, and so its fingerprint, as it was.
        unhashed = (*self._extra, *self._config.slow_labels)
        tables = [self._config.data.side_tables[snapshot.table] for snapshot in snapshots]
        key = store.digest(
            made_from, unhashed, immature, snapshots, [(t.key, t.max_unmatched) for t in tables]
        )
        self.used.add(key)
        joins = (Join(s.table, t.key, s.uri(self._workdir)) for s, t in zip(snapshots, tables, strict=True))
        return PartWriter(storage.join(self._workdir.store, "days", key), tuple(joins), unhashed, immature)

    def _once(self, files: list[LogFile]) -> list[LogFile]:
        """Leaves out the copies of a file. The one with the shortest name is taken for the original."""
        originals = {f.content: f for f in sorted(files, key=lambda f: (len(f.uri), f.uri), reverse=True)}
        copies = [file for file in files if originals[file.content] is not file]
        self.notes += [
            f"{f.uri} is a copy of {originals[f.content].uri}, and was left out." for f in copies[:5]
        ]
        return [file for file in files if originals[file.content] is file]
