"""Parsed rows in the store: Parquet parts in row order, their statistics, a sample and a sketch."""

import base64
import functools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from clickrank import storage
from clickrank.logs.periods.sketch import Sketch, row_hashes
from clickrank.logs.periods.statistics import ColumnStatistics, add_up, describe
from clickrank.logs.reader.parsed import BadRow
from clickrank.schema.columns import Column
from clickrank.storage import store
from clickrank.storage.documents import Document
from clickrank.storage.parquet import read_table, write_table

PART_ROWS = 1 << 16
GROUP_ROWS = 1 << 15
SAMPLE_ROWS = 20_000
BAD_ROWS_FILE = "bad_rows.jsonl"
_SAMPLE_GROUPS = 10
_SKETCH = b"clickrank.sketch"


class Part(BaseModel):
    name: str
    rows: int
    statistics: dict[str, ColumnStatistics]


class Manifest(Document):
    parts: list[Part]
    bad_rows: int = 0
    bad_examples: list[BadRow] = []
    warnings: dict[str, int] = {}
    error: str | None = None
    """Why the files could not be read. Such an entry has no rows and no seal."""


@dataclass(frozen=True)
class ParsedLog:
    """The rows of a period, of a log without periods, or of a piece of either."""

    folder: str

    @functools.cached_property
    def manifest(self) -> Manifest:
        return Manifest.load(storage.join(self.folder, "day.json"))

    @property
    def key(self) -> str:
        return self.folder.rpartition("/")[2]

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.manifest.parts)

    @property
    def files(self) -> list[str]:
        return [storage.join(self.folder, part.name) for part in self.manifest.parts]

    @functools.cached_property
    def statistics(self) -> dict[str, ColumnStatistics]:
        return add_up([part.statistics for part in self.manifest.parts])

    @functools.cached_property
    def sample(self) -> pa.Table:
        return read_table(storage.join(self.folder, "sample.parquet"))

    @functools.cached_property
    def sketch(self) -> Sketch:
        return Sketch.from_bytes(storage.read_bytes(storage.join(self.folder, "sketch.bin")))

    def clicks(self, label: str) -> int:
        return round(sum(part.statistics[label].total for part in self.manifest.parts))

    def impressions(self, label: Column) -> int:
        """Those of the rows that have this label."""
        if label.out_of:
            return round(sum(part.statistics[label.out_of].total for part in self.manifest.parts))
        return sum(part.statistics[label.name].present for part in self.manifest.parts)

    def write_part(self, name: str, rows: pa.Table) -> Part:
        rows = rows.replace_schema_metadata(
            {_SKETCH: base64.b64encode(Sketch.of(row_hashes(rows)).to_bytes())}
        )
        # Parquet's dictionaries already shrink the rows to a third. Compression would save a seventh of
        # the rest, and double the time to write and read them.
        write_table(rows, storage.join(self.folder, name), row_group_size=GROUP_ROWS, compression="none")
        statistics = {column: describe(rows[column]) for column in rows.column_names}
        return Part(name=name, rows=len(rows), statistics=statistics)

    def finish(self, manifest: Manifest) -> None:
        manifest.save(storage.join(self.folder, "day.json"))
        if manifest.parts:  # A quiet hour, or the holdout of a few rows, may have none.
            self._summarize()
        store.seal(self.folder)

    def give_up(self, error: Exception) -> None:
        storage.remove(self.folder)
        Manifest(parts=[], error=str(error)).save(storage.join(self.folder, "day.json"))

    def _summarize(self) -> None:
        write_table(self._draw_sample(), storage.join(self.folder, "sample.parquet"))
        with ThreadPoolExecutor(8) as pool:
            sketch = Sketch.joined(pool.map(_sketch_of, self.files))
        storage.write_bytes(storage.join(self.folder, "sketch.bin"), sketch.to_bytes())

    def cut(self, start: int, stop: int, piece: "ParsedLog") -> None:
        """Fills `piece` with a range of rows. Only a part that straddles a bound is written again."""
        parts, links, first = [], {}, 0
        for part, uri in zip(self.manifest.parts, self.files, strict=True):
            low, high = max(start - first, 0), min(stop - first, part.rows)
            first += part.rows
            if high - low == part.rows:
                links[uri] = storage.join(piece.folder, part.name)
                parts.append(part)
            elif high > low:
                parts.append(piece.write_part(part.name, read_table(uri).slice(low, high - low)))
        storage.copy_files(links, link=True)
        piece.finish(Manifest(parts=parts))

    def _draw_sample(self) -> pa.Table:
        """Random rows of a few row groups, spread evenly over the day. The same day gives the same sample."""
        groups = [
            (uri, index, min(GROUP_ROWS, part.rows - first))
            for part, uri in zip(self.manifest.parts, self.files, strict=True)
            for index, first in enumerate(range(0, part.rows, GROUP_ROWS))
        ]
        spread = np.unique(np.linspace(0, len(groups) - 1, _SAMPLE_GROUPS).round().astype(int))
        share = min(1.0, SAMPLE_ROWS / sum(groups[at][2] for at in spread))
        random = np.random.default_rng(0)
        pieces = []
        for uri, index, rows in (groups[at] for at in spread):
            with storage.open_read(uri) as stream:
                chosen = np.sort(random.choice(rows, round(rows * share), replace=False))
                pieces.append(pq.ParquetFile(stream).read_row_group(index).take(chosen))
        return pa.concat_tables(pieces).combine_chunks().replace_schema_metadata()


def _sketch_of(uri: str) -> Sketch:
    with storage.open_read(uri) as stream:
        return Sketch.from_bytes(base64.b64decode(pq.read_schema(stream).metadata[_SKETCH]))
