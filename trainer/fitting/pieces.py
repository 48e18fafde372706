"""Divides the transformed rows between validation and the workers."""

import dataclasses
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from clickrank.runs.training_job import Shard, read_shard
from clickrank.schema.batch import Batch
from clickrank.schema.task import Task

_THREADS = 8
_VALIDATION_SHARDS = 64
_SAMPLED_SHARDS = 16


@dataclasses.dataclass(frozen=True)
class Piece:
    """A run of rows within one shard."""

    uri: str
    start: int
    rows: int
    dropped: int = 0
    """How many of its rows without a click down-sampling leaves out."""
    events: tuple[int, ...] = ()
    """The further labels that keep a row from being left out, as a click does."""
    reweighed: bool = False
    """Whether the rows that stay take on the weight of those that are left out."""

    @property
    def kept(self) -> int:
        return self.rows - self.dropped

    def negatives(self, rows: Batch) -> np.ndarray:
        """Flags those of its rows that down-sampling may leave out."""
        happened = [rows["label"], *(rows["further_labels"][:, at] for at in self.events)]
        return ~np.any(happened, axis=0)

    def cut(self, start: int, stop: int) -> "Piece":
        return dataclasses.replace(self, start=self.start + start, rows=stop - start)

    def read(self, columns: Sequence[str] | None = None) -> Batch:
        rows = read_shard(self.uri)
        cut = {name: rows[name][self.start : self.start + self.rows] for name in columns or rows}
        return {name: x.copy() for name, x in cut.items()} if columns else cut  # A view would hold them all.


def find_pieces(shards: Sequence[Shard]) -> list[Piece]:
    return [Piece(shard.uri, 0, shard.rows) for shard in shards if shard.rows]


def hold_out(pieces: list[Piece], fraction: float) -> tuple[list[Piece], list[Piece]]:
    """The pieces that train and those that validate.

    The held-out rows open shards all over the days. Holding out the newest would cost the most
    useful rows, and after a warm start no later run would train on them.
    """
    if not fraction or not pieces:
        return pieces, []
    chosen = set(_spread(len(pieces), max(_VALIDATION_SHARDS, math.ceil(2 * fraction * len(pieces)))))
    share = fraction * sum(piece.rows for piece in pieces) / sum(pieces[at].rows for at in chosen)
    training, validation = [], []
    for at, piece in enumerate(pieces):
        held = min(math.ceil(piece.rows * share), piece.rows - 1) if at in chosen else 0
        training.append(piece.cut(held, piece.rows))
        if held:
            validation.append(piece.cut(0, held))
    return training, validation


def share_out(pieces: list[Piece], workers: int) -> list[list[Piece]]:
    """One run of rows for each worker. Their lengths differ by one row at most."""
    total = sum(piece.rows for piece in pieces)
    ends = [total * (worker + 1) // workers for worker in range(workers)]
    shares: list[list[Piece]] = [[] for _ in ends]
    worker = position = 0
    for piece in pieces:
        start = 0
        while start < piece.rows:
            while position == ends[worker]:
                worker += 1
            taken = min(piece.rows - start, ends[worker] - position)
            shares[worker].append(piece.cut(start, start + taken))
            start, position = start + taken, position + taken
    return shares


def down_sample(pieces: list[Piece], rate: float, task: Task | None = None) -> list[Piece]:
    """Fixes how many rows each piece drops, so that the number of steps is known before the first."""

    def counted(piece: Piece) -> Piece:
        piece = dataclasses.replace(piece, reweighed=bool(task and task.reweighs_samples), events=events)
        rows = piece.read(["label", *["further_labels"] * bool(events)])
        negatives = int(np.count_nonzero(piece.negatives(rows)))
        return dataclasses.replace(piece, dropped=negatives - math.ceil(negatives * rate))

    if rate == 1:
        return pieces
    events = tuple(at for at, label in enumerate(task.further if task else ()) if not label.numeric)
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(counted, pieces))


def sample_rows(pieces: list[Piece], columns: Sequence[str]) -> dict[str, np.ndarray]:
    """These columns, as float64, from shards all over the days."""
    sample = [pieces[at].read(columns) for at in _spread(len(pieces), _SAMPLED_SHARDS)]
    return {name: np.concatenate([part[name] for part in sample], dtype=np.float64) for name in columns}


def _spread(length: int, most: int) -> list[int]:
    return np.linspace(0, length - 1, min(length, most)).round().astype(int).tolist()
