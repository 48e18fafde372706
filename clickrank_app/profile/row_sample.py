"""Keeps a bounded sample of a log's rows while the log is read."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MAX_ROWS = 100_000
MAX_BYTES = 32 << 20


@dataclass(frozen=True)
class SampledRows:
    """Parsed rows, in the log's order."""

    table: pa.Table
    periods: np.ndarray
    """For each row, the number of the period that its file belongs to; 0 in a log without named periods."""

    def __len__(self) -> int:
        return self.table.num_rows

    def column(self, name: str) -> pa.Array:
        return self.table[name].combine_chunks()

    def codes(self, name: str) -> np.ndarray:
        """For each row, a number from 0 that stands for its value of the column; -1 where it has none."""
        return pc.dictionary_encode(self.column(name)).indices.fill_null(-1).to_numpy().astype(np.int64)


def determines(owner: np.ndarray, other: np.ndarray) -> bool:
    """Whether values of `owner` come back, and nearly always bring the same value of `other` with them.

    Both hold a number for each row. Adjacent rows that agree count once, as those of a request do.
    """
    starts = np.flatnonzero(np.append(True, (np.diff(owner) != 0) | (np.diff(other) != 0))[: len(owner)])
    starts = starts[np.argsort(owner[starts], kind="stable")]
    again = np.diff(owner[starts]) == 0
    return bool(again.sum() >= 20 and np.mean(np.diff(other[starts])[again] == 0) >= 0.98)


class RowSampler:
    """Collects the first rows, which show what is adjacent, and a uniform sample of the whole log."""

    def __init__(self) -> None:
        self._head: list[tuple[pa.RecordBatch, int]] = []
        self._spread: list[tuple[pa.RecordBatch, int]] = []
        self._rate = 1.0
        self._rng = np.random.default_rng(0)
        self._head_size, self._spread_size = 0.0, 0.0

    def add(self, rows: pa.RecordBatch, period: int) -> None:
        if not len(rows):
            return
        if self._head_size < 0.5:
            self._head.append((rows, period))
            self._head_size += _size(rows)
        self._spread.append((self._thinned(rows, self._rate), period))
        self._spread_size += _size(self._spread[-1][0])
        while self._spread_size > 1 and self._rate > 1e-12:
            self._rate *= 0.7
            self._spread = [(self._thinned(kept, 0.7), at) for kept, at in self._spread if len(kept)]
            self._spread_size = sum(_size(kept) for kept, _ in self._spread)

    def head(self) -> SampledRows:
        return _joined(self._head)

    def spread(self) -> SampledRows:
        return _joined(self._spread)

    def _thinned(self, rows: pa.RecordBatch, rate: float) -> pa.RecordBatch:
        return rows if rate == 1 else rows.take(np.flatnonzero(self._rng.random(len(rows)) < rate))


def _size(rows: pa.RecordBatch) -> float:
    """As a share of what the sample may hold."""
    return max(len(rows) / MAX_ROWS, rows.nbytes / MAX_BYTES)


def _joined(parts: list[tuple[pa.RecordBatch, int]]) -> SampledRows:
    table = pa.Table.from_batches([rows for rows, _ in parts])
    return SampledRows(table, np.repeat([at for _, at in parts], [len(rows) for rows, _ in parts]))
