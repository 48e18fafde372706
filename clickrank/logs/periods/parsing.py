"""Turns the chunks of a period's files into a stored period. Chunks are parsed apart, then put together."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from clickrank import storage
from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs.periods import side_tables
from clickrank.logs.periods.parsed_log import BAD_ROWS_FILE, PART_ROWS, Manifest, ParsedLog, Part
from clickrank.logs.reader import Parsed, check_budget
from clickrank.logs.reader.parsed import BadRow
from clickrank.storage.documents import Document
from clickrank.storage.parquet import read_table, write_table

_EXAMPLES = 10


@dataclass(frozen=True)
class PartWriter:
    """Stores rows as parts of one entry, with the side tables joined to them."""

    folder: str
    joins: tuple[side_tables.Join, ...] = ()
    unhashed: tuple[str, ...] = ()
    immature: tuple[str, ...] = ()
    """Labels that have not fully arrived for these rows. They are stored blank, so nothing reads them."""

    def write(self, name: str, rows: pa.Table) -> Part:
        for label in self.immature:
            at = rows.schema.get_field_index(label)
            rows = rows.set_column(at, label, pa.nulls(len(rows), rows[label].type))
        unmatched = {}
        for join in self.joins:
            rows, unmatched[join.table] = join(rows)
        part = ParsedLog(self.folder).write_part(name, rows, self.unhashed)
        return part.model_copy(update={"unmatched": unmatched})


class ChunkResult(Document):
    uri: str
    parts: list[Part] = []
    lines: int = 0
    good_rows: int = 0
    bad_rows: int = 0
    bad_files: list[str] = []
    warnings: dict[str, int] = {}
    error: str | None = None


def store_chunk(
    writer: PartWriter, number: int, uri: str, batches: Iterable[Parsed], scratch: str
) -> ChunkResult:
    """Writes one chunk's rows as parts, and its bad rows to `scratch`.

    A `DataError` is returned, since a runner would retry or disguise it.
    """
    result = ChunkResult(uri=uri)
    warnings: Counter[str] = Counter()
    waiting: list[pa.RecordBatch] = []

    def flush() -> None:
        name = f"part-{number:06d}-{len(result.parts):05d}.parquet"
        if sum(map(len, waiting)):
            result.parts.append(writer.write(name, pa.Table.from_batches(waiting)))
        waiting.clear()

    try:
        for parsed in batches:
            if len(parsed.bad):
                result.bad_files.append(storage.join(scratch, f"{number}-{len(result.bad_files)}.parquet"))
                lines = pa.array(parsed.bad["line"].to_numpy())
                bad = pa.table({"line": lines, "reason": parsed.bad["reason"], "text": parsed.bad["text"]})
                write_table(bad, result.bad_files[-1])
            result.bad_rows += len(parsed.bad)
            result.good_rows += parsed.records
            result.lines += parsed.lines
            warnings.update(parsed.warnings)
            waiting.append(parsed.rows)
            if sum(map(len, waiting)) >= PART_ROWS or sum(batch.nbytes for batch in waiting) > 128 << 20:
                flush()
        flush()
    except DataError as error:
        result.error = str(error)
    result.warnings = dict(warnings)
    return result


def assemble(writer: PartWriter, results: Sequence[ChunkResult], data: DataConfig) -> Manifest:
    """Joins the results of `store_chunk`, and sets the bad rows aside under their true line numbers."""
    for result in results:
        if result.error:
            raise DataError(result.error)
    manifest = Manifest(
        parts=[part for result in results for part in result.parts],
        unhashed=writer.unhashed,
        good_rows=sum(result.good_rows for result in results),
        bad_rows=sum(result.bad_rows for result in results),
        warnings=sum((Counter(result.warnings) for result in results), Counter()),
    )
    if manifest.bad_rows:
        lines_before: Counter[str] = Counter()
        with storage.open_write(storage.join(writer.folder, BAD_ROWS_FILE)) as stream:
            for result in results:
                for uri in result.bad_files:
                    for row in read_table(uri).to_pylist():
                        row = {"file": result.uri, **row, "line": row["line"] + lines_before[result.uri]}
                        stream.write(json.dumps(row).encode() + b"\n")
                        if len(manifest.bad_examples) < _EXAMPLES:
                            manifest.bad_examples.append(BadRow.model_validate(row))
                    require_within_budget(manifest, data)
                lines_before[result.uri] += result.lines
    return manifest


def require_within_budget(manifest: Manifest, data: DataConfig) -> None:
    check_budget(data, manifest.good_rows, manifest.bad_rows, next(iter(manifest.bad_examples), None))
