"""A piece is the unit of work: one stored part, perhaps with a filter on its rows. It holds no rows."""

import functools
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from clickrank.logs.periods.holdout import Holdout
from clickrank.storage.parquet import read_table

_GROUP_ROWS = 1 << 15
SAMPLE_ROWS = 20_000
_SAMPLED_PIECES = 10


class RowFilter(BaseModel, frozen=True):
    """Keeps one side of a holdout, within a range of a period's rows. The default keeps every row."""

    holdout: Holdout | None = None
    held: bool = False
    start: int = 0
    stop: int | None = None


class Piece(NamedTuple):
    uri: str
    part_rows: int
    first_row: int = 0
    """The number of the part's first row within its period."""
    filter: RowFilter | None = None
    group: int | None = None
    """One of its row groups."""
    only: tuple[str, ...] = ()
    """For training: the `Task.only` of these rows."""

    def mask(self) -> np.ndarray:
        """Whether each of the part's rows belongs to this piece."""
        mask = np.zeros(self.part_rows, bool)
        passing = _passing(self._replace(group=None, only=()), self.filter) if self.filter else ~mask
        mask[self._span] = passing[self._span]
        return mask

    def read(self, columns: list[str] | None = None) -> pa.Table:
        return self.read_coded(columns, ()).combine_chunks()

    def read_coded(self, columns: list[str] | None, coded: Collection[str]) -> pa.Table:
        """In chunks, with the `coded` columns as dictionaries. One may hold values that no row has."""
        rows = read_table(self.uri, columns, self.group, coded).replace_schema_metadata()
        return rows.filter(self.mask()[self._span]) if self.filter else rows

    def by_row_group(self) -> list["Piece"]:
        """Smaller pieces with the same rows."""
        count = -(-self.part_rows // group_rows(self.part_rows))
        return [piece for at in range(count) if (piece := self._replace(group=at)).mask().any()]

    @property
    def _span(self) -> slice:
        size = group_rows(self.part_rows)
        return slice(None) if self.group is None else slice(self.group * size, (self.group + 1) * size)


def group_rows(rows: int) -> int:
    """The size of the row groups of a part with this many rows. No group is a small remainder."""
    return max(-(-rows // max(round(rows / _GROUP_ROWS), 1)), 1)


@functools.lru_cache(maxsize=64)
def _passing(piece: Piece, keep: RowFilter) -> np.ndarray:
    """Several steps read the same piece, and a process need hash its request ids only once."""
    numbers = piece.first_row + np.arange(piece.part_rows)
    kept = (numbers >= keep.start) & (numbers < (np.inf if keep.stop is None else keep.stop))
    if keep.holdout and kept.any():
        names = [name for name in (keep.holdout.group, keep.holdout.time) if name]
        rows = read_table(piece.uri, names) if names else pa.table({})
        kept &= keep.holdout(rows, piece.first_row, piece.part_rows) == keep.held
    kept.flags.writeable = False
    return kept


def draw_sample(pieces: Sequence[Piece]) -> pa.Table:
    """Random rows of a few row groups, spread evenly over the pieces. The same rows give the same sample."""
    groups = [group for piece in pieces for group in piece.by_row_group()]
    chosen = [
        groups[at] for at in np.unique(np.linspace(0, len(groups) - 1, _SAMPLED_PIECES).round().astype(int))
    ]
    share = min(1.0, SAMPLE_ROWS / sum(np.count_nonzero(group.mask()) for group in chosen))

    def drawn(number: int, group: Piece) -> pa.Table:
        rows, random = group.read(), np.random.default_rng(number)
        return rows.take(np.sort(random.choice(len(rows), round(len(rows) * share), replace=False)))

    with ThreadPoolExecutor(2) as pool:
        return pa.concat_tables(pool.map(drawn, range(len(chosen)), chosen)).combine_chunks()
