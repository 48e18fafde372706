"""Point-in-time live blocks and histories for the rows of a log, in memory that does not grow with it.

There are three stages. Each part is tallied and lists its queries, split by key. Each partition of the keys
answers its queries. Each part then gathers its answers into a file that is aligned with it, row for row.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from clickrank import storage
from clickrank.live.answers import Answers
from clickrank.live.keys import Index
from clickrank.mapping import Map, Stage
from clickrank.storage import store

_PARTITION_KEYS = 4_000_000
_SHIPPED_ENTRIES = 4_000_000


class LoggedPeriod(NamedTuple):
    key: str
    """Of its parsed rows."""
    start: int
    """In hours."""
    files: list[str]
    rows: int


@dataclass(frozen=True)
class PointInTime:
    """Answers the rows of trusted periods from the events before them. Entries are cached by period."""

    answers: Answers
    periods: list[LoggedPeriod]
    """Oldest first."""
    period_hours: int
    section: str
    """The folder of the store that holds the entries."""
    code: str

    def tally_entry(self, period: LoggedPeriod) -> str:
        return storage.join(self.section, store.digest(period.key, self.answers.settings, self.code))

    def answer_entry(self, period: LoggedPeriod) -> str:
        """It has a file for each part, named by `part_file`."""
        return storage.join(self.section, store.digest(*map(self.tally_entry, self.sources([period]))))

    def sources(self, wanted: Sequence[LoggedPeriod]) -> list[LoggedPeriod]:
        """The periods whose events these may see. The lag can reach into one more period."""
        first = wanted[0].start - self.answers.minutes / 60 - self.period_hours
        return [period for period in self.periods if first <= period.start <= wanted[-1].start]

    def answer(self, wanted: Sequence[LoggedPeriod], scratch: str, map: Map) -> None:
        missing = [period for period in wanted if not store.can_reuse(self.answer_entry(period))]
        days = [list(own) for _, own in itertools.groupby(missing, lambda period: period.start // 24)]
        untallied = self._untallied(source for day in days for source in self.sources(day))
        parts, partitions = list[_Part](), list[_Partition]()
        for number, day in enumerate(days):
            count, tallies = self._partitions(self.sources(day)), self._tallies(self.sources(day))
            files = [(uri, part_file(self.answer_entry(own), uri)) for own in day for uri in own.files]
            folder = storage.join(scratch, str(number))
            parts += [_Part(uri, target, folder, at, count) for at, (uri, target) in enumerate(files)]
            partitions += [_Partition(tallies, at, count, folder, len(files)) for at in range(count)]
        stages = [self._tallying(untallied), Stage(_list_queries, parts, (self.answers,))]
        if missing:
            map(_gather, parts, after=[*stages, Stage(_answer, partitions, (self.answers,))])
        for entry in [self.tally_entry(own) for own in untallied] + [
            self.answer_entry(own) for own in missing
        ]:
            store.seal(entry)
        storage.remove(scratch)

    def last_events(self, since: int, scratch: str, map: Map) -> pa.Table:
        """The events from this minute on, for an export. If they are too many, rare and old keys go."""
        sources = self.sources(self.periods[-1:])
        untallied, count = self._untallied(sources), self._partitions(sources)
        partitions = [_Partition(self._tallies(sources), at, count, scratch, 0) for at in range(count)]
        files = map(_keep_last, partitions, self.answers, since, after=[self._tallying(untallied)])
        for period in untallied:
            store.seal(self.tally_entry(period))
        events = pa.concat_tables(read_group(uri) for uri in files)
        storage.remove(scratch)
        return events

    def _untallied(self, periods: Iterable[LoggedPeriod]) -> list[LoggedPeriod]:
        entries = {self.tally_entry(period): period for period in periods}
        return [period for entry, period in entries.items() if not store.can_reuse(entry)]

    def _tallying(self, periods: list[LoggedPeriod]) -> Stage:
        sources = [uri for period in periods for uri in period.files]
        return Stage(_tally, list(zip(sources, self._tallies(periods), strict=True)), (self.answers,))

    def _tallies(self, periods: list[LoggedPeriod]) -> list[tuple[str, int]]:
        """The file of each part's events, and its number of batches."""
        return [
            (part_file(entry, uri), self._partitions([period]))
            for period in periods
            for entry in [self.tally_entry(period)]
            for uri in period.files
        ]

    def _partitions(self, periods: list[LoggedPeriod]) -> int:
        return math.ceil(max(sum(own.rows for own in periods), 1) * self.answers.width / _PARTITION_KEYS)


def part_file(entry: str, part_uri: str) -> str:
    return storage.join(entry, part_uri.rpartition("/")[2].removesuffix(".parquet") + ".arrow")


class _Part(NamedTuple):
    uri: str
    target: str
    scratch: str
    number: int
    partitions: int


class _Partition(NamedTuple):
    tallies: list[tuple[str, int]]
    number: int
    of: int
    scratch: str
    parts: int

    def events(self) -> pa.Table:
        """Partitions and batches are both ranges of keys, so only the batches that overlap are read."""
        tables = (
            read_group(uri, group)
            for uri, groups in self.tallies
            for group in range(self.number * groups // self.of, -(-(self.number + 1) * groups // self.of))
        )
        return pa.concat_tables(own.filter(_partition_of(own, self.of) == self.number) for own in tables)


def _tally(item: tuple[str, tuple[str, int]], answers: Answers) -> None:
    source, (target, groups) = item
    _write_groups(_by_partition(answers.events(answers.read(source)), groups), target)


def _list_queries(part: _Part, answers: Answers) -> None:
    """Writes the part's distinct pairs of key and cutoff, and which of them each row asks."""
    index = Index.unsorted(*answers.queries(answers.read(part.uri)))
    entries, asked = np.unique(index.entries, return_inverse=True)
    index = Index(index.keys, entries)
    queries = pa.table({"key": index.keys[index.places], "cutoff": index.minutes})
    _write_groups(_by_partition(queries, part.partitions), f"{part.scratch}/queries-{part.number}")
    _write_groups([pa.table({"asked": asked.astype(np.int32)})], f"{part.scratch}/asked-{part.number}")


def _answer(partition: _Partition, answers: Answers) -> None:
    look_up, folder = answers.look_up(partition.events()), partition.scratch
    queries = (read_group(f"{folder}/queries-{at}", partition.number) for at in range(partition.parts))
    found = (
        pa.table({"answer": look_up(own["key"].to_numpy(), own["cutoff"].to_numpy())}) for own in queries
    )
    _write_groups(found, f"{folder}/answers-{partition.number}")


def _gather(part: _Part) -> None:
    files = (f"{part.scratch}/answers-{at}" for at in range(part.partitions))
    found = pa.concat_tables(read_group(uri, part.number) for uri in files)
    asked = read_group(f"{part.scratch}/asked-{part.number}")["asked"].to_numpy()
    _write_groups([found.take(asked)], part.target)


def _keep_last(partition: _Partition, answers: Answers, since: int) -> str:
    events, uri = partition.events(), f"{partition.scratch}/last-{partition.number}"
    recent = events.filter(events["minute"].to_numpy() >= since)
    _write_groups([answers.trimmed(recent, _SHIPPED_ENTRIES // partition.of)], uri)
    return uri


def _partition_of(table: pa.Table, partitions: int) -> np.ndarray:
    return (table["key"].to_numpy() >> 32) * partitions >> 31


def _by_partition(table: pa.Table, partitions: int) -> list[pa.Table]:
    """`table` is sorted by key."""
    bounds = np.searchsorted(_partition_of(table, partitions), np.arange(partitions + 1))
    return [table.slice(start, end - start) for start, end in itertools.pairwise(bounds)]


def _write_groups(tables: Iterable[pa.Table], uri: str) -> None:
    """A record batch for each table, also for an empty one. Arrow's format is far quicker than Parquet."""
    first, options = (
        next(tables := iter(tables)),
        pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False),
    )
    with storage.open_write(uri) as stream, pa.ipc.new_file(stream, first.schema, options=options) as writer:
        for table in itertools.chain([first], tables):
            writer.write_batch(pa.record_batch([own.combine_chunks() for own in table.columns], first.schema))


def read_group(uri: str, group: int = 0) -> pa.Table:
    with storage.open_read(uri) as stream:
        return pa.table(
            pa.ipc.open_file(stream, options=pa.ipc.IpcReadOptions(use_threads=False)).get_batch(group)
        )
