"""Reads the live counts and histories that belong to parsed rows."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.live.answers import milliseconds
from clickrank.live.history import with_history
from clickrank.live.periods import part_file, read_group
from clickrank.logs.periods.pieces import Piece
from clickrank.logs.periods.sketch import mix
from clickrank.schema.live import LiveLayout
from clickrank.schema.task import Task

_BLANKED_ONE_IN = 5


class LiveRows(NamedTuple):
    """Where the live counts of some periods are. It is sent to workers."""

    layout: LiveLayout
    task: Task
    entries: dict[str, list[str]]
    """By a parsed period's folder: the entry of its counts, and that of its histories."""
    store_keys: list[str]

    def read(
        self, piece: Piece, rows: pa.RecordBatch, *, training: bool = False
    ) -> tuple[pa.RecordBatch, np.ndarray]:
        """The piece's rows with their history, and their live block.

        In `training` a share of the requests gets neither, so that the model also learns to do without.
        """
        mask, entries = piece.mask(), self.entries[piece.uri.rpartition("/")[0]]
        counts, *lists = (read_group(part_file(own, piece.uri))[0].combine_chunks() for own in entries)
        block = counts.flatten().to_numpy().reshape(len(mask), -1)[mask]
        blank = training & (mix(milliseconds(rows, self.task).view(np.uint64)) % _BLANKED_ONE_IN == 0)
        block[blank] = 0
        if history := self.layout.history:
            rows = with_history(
                rows, history, pc.if_else(blank, pa.scalar([], lists[0].type), lists[0].filter(mask))
            )
        return rows, block
