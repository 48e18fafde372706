"""Parsed rows in the store: Parquet parts in row order, their statistics, a sample and a sketch."""

import base64
import functools
import itertools
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from clickrank import storage
from clickrank.logs.periods.pieces import Piece, draw_sample, group_rows
from clickrank.logs.periods.sketch import Sketch, end_to_end, in_order, row_hashes
from clickrank.logs.periods.statistics import ColumnStatistics, add_up, describe
from clickrank.logs.reader.parsed import BadRow
from clickrank.schema.columns import Column
from clickrank.storage import store
from clickrank.storage.documents import Document
from clickrank.storage.parquet import read_table, write_table

PART_ROWS = 1 << 18
BAD_ROWS_FILE = "bad_rows.jsonl"
_SKETCH = b"clickrank.sketch"
_MOST_SKETCHES = 256
_sketches: dict[tuple[str, int], Sketch] = {}
"""Of the parts that this process knows, by URI and content. From a bucket each costs two requests."""


class Part(BaseModel):
    name: str
    rows: int
    statistics: dict[str, ColumnStatistics]
    content: int = 0
    """A hash of its rows in their order."""
    unmatched: dict[str, int] = {}
    """By side table: the rows whose key the table lacks."""


class Manifest(Document):
    parts: list[Part]
    unhashed: tuple[str, ...] = ()
    """Columns that do not count towards the rows' content or their sketch."""
    good_rows: int = 0
    """As the files have them: a request that unfolds into several rows counts once, as a bad one does."""
    bad_rows: int = 0
    bad_examples: list[BadRow] = []
    warnings: dict[str, int] = {}
    error: str | None = None
    """Why the files could not be read. Such an entry has no rows and no seal."""


@dataclass(frozen=True)
class ParsedLog:
    """The rows of a period, of a log without periods, or of a file that is cut into periods."""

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
    def pieces(self) -> list[Piece]:
        parts = self.manifest.parts
        firsts = itertools.accumulate((part.rows for part in parts), initial=0)
        return [
            Piece(storage.join(self.folder, part.name), part.rows, first)
            for part, first in zip(parts, firsts, strict=False)
        ]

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
        """How many impressions have this label."""
        if label.out_of:
            return round(sum(part.statistics[label.out_of].total for part in self.manifest.parts))
        return sum(part.statistics[label.name].present for part in self.manifest.parts)

    def content(self, rows: int | None = None) -> str:
        """A digest of the first `rows` rows, or of all. It does not depend on the format of the files."""
        rows, stretches = self.rows if rows is None else rows, []
        for part, piece in zip(self.manifest.parts, self.pieces, strict=True):
            if (wanted := rows - piece.first_row) >= part.rows:
                stretches.append((part.content, part.rows))
            elif wanted > 0:
                # As a rule few rows are left out, so those are read, and taken off the part's hash.
                first, skipped = divmod(wanted, group_rows(part.rows))
                rest = pa.concat_tables(own.read() for own in piece.by_row_group()[first:]).slice(skipped)
                left_out = end_to_end([(0, wanted), (in_order(self._hashes(rest)), 0)])
                stretches.append((part.content - left_out, wanted))
        return f"{rows}-{end_to_end(stretches):016x}"

    def sketch_of(self, piece: Piece) -> Sketch:
        if piece.filter:
            return Sketch.of(self._hashes(piece.read()))
        part = next(part for part in self.manifest.parts if piece.uri.endswith(part.name))
        if known := _sketches.get((piece.uri, part.content)):
            return known
        with storage.open_read(piece.uri) as stream:
            stored = base64.b64decode(pq.read_metadata(stream).metadata[_SKETCH])
        return _remembered(piece.uri, part.content, Sketch.from_bytes(stored))

    def write_part(self, name: str, rows: pa.Table, unhashed: Collection[str] = ()) -> Part:
        uri, hashes = storage.join(self.folder, name), row_hashes(rows.drop_columns(list(unhashed)))
        sketch = _remembered(uri, content := in_order(hashes), Sketch.of(hashes))
        # Parquet's dictionaries already shrink the rows to a third. Compression would save a seventh of
        # the rest, and double the time to write and read them.
        with (
            storage.open_write(uri) as stream,
            pq.ParquetWriter(stream, rows.schema, compression="none", write_statistics=False) as writer,
        ):
            writer.write_table(rows, group_rows(len(rows)))
            # In the schema's own metadata it would be decoded each time that the part is opened.
            writer.add_key_value_metadata({_SKETCH: base64.b64encode(sketch.to_bytes())})
        statistics = {column: describe(rows[column]) for column in rows.column_names}
        return Part(name=name, rows=len(rows), statistics=statistics, content=content)

    def finish(self, manifest: Manifest) -> None:
        manifest.save(storage.join(self.folder, "day.json"))
        if manifest.parts:  # A quiet hour may have none.
            write_table(draw_sample(self.pieces), storage.join(self.folder, "sample.parquet"))
            with ThreadPoolExecutor(8) as pool:
                sketch = Sketch.joined(pool.map(self.sketch_of, self.pieces))
            storage.write_bytes(storage.join(self.folder, "sketch.bin"), sketch.to_bytes())
        store.seal(self.folder)

    def give_up(self, error: Exception) -> None:
        storage.remove(storage.join(self.folder, store.SEAL))
        Manifest(parts=[], error=str(error)).save(storage.join(self.folder, "day.json"))

    def _hashes(self, rows: pa.Table) -> np.ndarray:
        return row_hashes(rows.drop_columns(list(self.manifest.unhashed)))


def _remembered(uri: str, content: int, sketch: Sketch) -> Sketch:
    if len(_sketches) >= _MOST_SKETCHES:
        _sketches.clear()
    return _sketches.setdefault((uri, content), sketch)
