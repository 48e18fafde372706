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
from clickrank.schema.live import DAY, VALUES, WINDOWS, LiveLayout
from clickrank.schema.task import Task

_LOTS, _BLANKED_LOTS = 20, 4
_SHORT_WINDOWS = (0, 1)
"""For each of these windows, one more lot is counted as by a server that started that long ago."""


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
        Another share gets the counts of a server that has just started.
        """
        mask, entries = piece.mask(), self.entries[piece.uri.rpartition("/")[0]]
        counts, *lists = (read_group(part_file(own, piece.uri))[0].combine_chunks() for own in entries)
        block = counts.flatten().to_numpy().reshape(len(mask), -1)[mask]
        blank = _degrade(block, milliseconds(rows, self.task)) if training else np.zeros(len(rows), bool)
        if history := self.layout.history:
            rows = with_history(
                rows, history, pc.if_else(blank, pa.scalar([], lists[0].type), lists[0].filter(mask))
            )
        return rows, block


def _degrade(block: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Blanks or shortens rows of `block`, and flags the blank ones. Rows of one time draw the same lot."""
    lots = mix(times.view(np.uint64)) % _LOTS
    for lot, window in enumerate(_SHORT_WINDOWS, _BLANKED_LOTS):
        own = block[lots == lot].reshape(-1, VALUES)
        own[:, 2 * window : -2] = np.tile(own[:, 2 * window : 2 * window + 2], len(WINDOWS) - window)
        own[:, -2] = np.minimum(own[:, -2], WINDOWS[window])
        own[own[:, -1] <= DAY - WINDOWS[window]] = 0
        block[lots == lot] = own.reshape(-1, block.shape[1])
    block[blank := lots < _BLANKED_LOTS] = 0
    return blank
