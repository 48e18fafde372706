"""Fills the store with parsed rows: from log files, and from parsed files that a time column cuts."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clickrank import progress, storage
from clickrank.config import Config
from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs.periods import parsing
from clickrank.logs.periods.by_time import INDEX_FILE, ByPeriod, PeriodIndex, Share
from clickrank.logs.periods.fingerprint import LogFile
from clickrank.logs.periods.parsed_log import Manifest, ParsedLog, Part
from clickrank.logs.periods.parsing import ChunkResult, PartWriter
from clickrank.logs.periods.pieces import Piece
from clickrank.logs.reader import Chunk, NoRowsError, Parsed
from clickrank.mapping import Map
from clickrank.storage import store
from transforms.logs import plan_log, read_chunk

_Item = tuple[PartWriter, int, Chunk]
"""A chunk, with its number among those of its writer."""


class Source(NamedTuple):
    """Files that are parsed into one entry of the store."""

    files: list[LogFile]
    writer: PartWriter
    may_lack: frozenset[str]


class Cut(NamedTuple):
    """A period that is cut out of parsed files."""

    start: int
    pieces: list[Piece]
    writer: PartWriter


@dataclass(frozen=True)
class Parser:
    config: Config
    data: DataConfig
    """The columns to parse."""
    map: Map
    scratch: str
    """This run's own folder. A chunk whose result is there has been parsed already."""

    def parse(self, sources: Sequence[Source], *, tolerant: bool) -> set[str]:
        """Parses the sources that the store lacks, and returns their folders.

        If `tolerant`, files that hold no rows or cannot be read leave an empty entry, which keeps the error.
        """
        missing = {s.writer.folder: s for s in sources if not store.can_reuse(s.writer.folder)}
        chunks, size = {}, self.config.beam.chunk_bytes
        for folder, source in missing.items():
            with _tolerating(folder, tolerant):
                uris = [file.uri for file in source.files]
                chunks[folder] = plan_log(uris, self.data, chunk_bytes=size, may_lack=source.may_lack)
        items = [(missing[folder].writer, *item) for folder in chunks for item in enumerate(chunks[folder])]
        progress.meter.begin(sum(chunk.size for _, _, chunk in items), "parsing")
        results = iter(self._parse_chunks(items))
        for file in (file for source in missing.values() for file in source.files if file.has_changed()):
            raise DataError(f"{file.uri} changed while it was read. Run again when it is complete.")
        for folder, own in chunks.items():
            source, found = missing[folder], [next(results) for _ in own]
            with _tolerating(folder, tolerant):
                manifest = parsing.assemble(source.writer, found, self.data)
                if not manifest.parts:
                    raise NoRowsError(f"{source.files[0].uri} holds no usable row. Name a log that has some.")
                self._finish(source.writer, manifest)
        return set(missing)

    def index(self, logs: Sequence[ParsedLog]) -> list[PeriodIndex]:
        """Which periods each of these parsed files holds. The store keeps the answer."""
        window = self.config.window
        cut = store.digest(window.hours, window.label_delay_seconds)
        missing = [log for log in logs if not store.can_reuse(f"{log.folder}.{cut}")]
        items = [(piece.uri, part) for log in missing for part, piece in enumerate(log.pieces)]
        shares = iter(self.map(_index_part, items, self._by_period))
        for log in missing:
            own = [share for _ in log.pieces for share in next(shares)]
            PeriodIndex(shares=own).save(storage.join(f"{log.folder}.{cut}", INDEX_FILE))
            if not log.manifest.error:
                store.seal(f"{log.folder}.{cut}")
        return [PeriodIndex.load(storage.join(f"{log.folder}.{cut}", INDEX_FILE)) for log in logs]

    def cut(self, cuts: Sequence[Cut], *, tolerant: bool) -> set[str]:
        """Makes the periods that the store lacks, and returns their folders."""
        missing = [cut for cut in cuts if not store.can_reuse(cut.writer.folder)]
        targets: dict[Piece, dict[int, tuple[PartWriter, int]]] = {}
        for cut in missing:
            for number, piece in enumerate(cut.pieces):
                targets.setdefault(piece, {})[cut.start] = cut.writer, number
        written = dict(zip(targets, self.map(_cut_part, list(targets.items()), self._by_period), strict=True))
        for cut in missing:
            parts = [written[piece][cut.start] for piece in cut.pieces]
            with _tolerating(cut.writer.folder, tolerant):
                self._finish(cut.writer, Manifest(parts=parts, unhashed=cut.writer.unhashed))
        return {cut.writer.folder for cut in missing}

    def _parse_chunks(self, items: list[_Item]) -> list[ChunkResult]:
        kept = {storage.join(self.scratch, name) for name in storage.walk(self.scratch)} if items else ()
        uris = [_result_uri(item, self.scratch) for item in items]
        rest = [item for item, uri in zip(items, uris, strict=True) if uri not in kept]
        parsed = iter(self.map(parse_chunk, rest, self.scratch))
        return [ChunkResult.load(uri) if uri in kept else next(parsed) for uri in uris]

    @property
    def _by_period(self) -> ByPeriod:
        return ByPeriod(self.config.task, self.config.window.hours, self.config.window.label_delay_seconds)

    def _finish(self, writer: PartWriter, manifest: Manifest) -> None:
        for join in writer.joins:
            table = self.data.side_tables[join.table]
            unmatched = sum(part.unmatched[join.table] for part in manifest.parts)
            share = unmatched / max(sum(part.statistics[join.key].present for part in manifest.parts), 1)
            found = f"{share:.1%} of the rows have a value of {join.key} that {table.path} lacks"
            if share > table.max_unmatched:
                raise DataError(
                    f"{found}. Export the table again, check how the keys are spelt, or raise "
                    f"data.side_tables.{join.table}.max_unmatched, which is {table.max_unmatched:g}."
                )
            manifest.warnings |= {found: unmatched} if unmatched else {}
        ParsedLog(writer.folder).finish(manifest)


def parse_chunk(item: _Item, scratch: str) -> ChunkResult:
    writer, number, chunk = item

    def batches() -> Iterator[Parsed]:
        for parsed in read_chunk(chunk):
            progress.meter.add(parsed.size)
            yield parsed

    folder = storage.join(scratch, ParsedLog(writer.folder).key)
    return parsing.store_chunk(writer, number, chunk.uri, batches(), folder)


def parse_ahead(item: _Item, scratch: str) -> None:
    """Parses a chunk before its step begins, and leaves the result where the step finds it."""
    parse_chunk(item, scratch).save(_result_uri(item, scratch))


def _result_uri(item: _Item, scratch: str) -> str:
    return storage.join(scratch, ParsedLog(item[0].folder).key, f"{item[1]}.json")


def _index_part(item: tuple[str, int], by_period: ByPeriod) -> list[Share]:
    return by_period.shares(*item)


def _cut_part(
    item: tuple[Piece, Mapping[int, tuple[PartWriter, int]]], by_period: ByPeriod
) -> dict[int, Part]:
    assert by_period.task.time
    rows, targets = item[0].read(), item[1]
    rows = rows.sort_by([(by_period.task.time.name, "ascending")])
    starts = by_period(rows)
    return {
        start: writer.write(f"part-{number:06d}.parquet", rows.take(np.flatnonzero(starts == start)))
        for start, (writer, number) in targets.items()
    }


@contextlib.contextmanager
def _tolerating(folder: str, tolerant: bool) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        if not tolerant:
            raise
        log = ParsedLog(folder)
        log.finish(Manifest(parts=[])) if isinstance(error, NoRowsError) else log.give_up(error)
