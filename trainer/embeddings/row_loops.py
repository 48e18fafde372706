"""Loops over a table's rows, compiled by numba. On narrow rows they are far quicker than TensorFlow's ops."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np

_SHARE_ROWS = 30_000
"""Fewer rows are done sooner than a thread has woken."""
_CORES = min(os.cpu_count() or 1, 8)
_threads = ThreadPoolExecutor(_CORES, "rows")


def gather(table: np.ndarray, rows: np.ndarray, found: np.ndarray) -> None:
    """Fills `found` [N, width] with these N rows of the table."""
    loop, cuts = _gather_loop(table.shape[1]), _cuts(len(rows))
    _side_by_side(loop, [(table, rows[a:b], found[a:b]) for a, b in itertools.pairwise(cuts)])


def adagrad(
    table: np.ndarray, squares: np.ndarray, rows: np.ndarray, gradients: np.ndarray, *settings: np.float32
) -> None:
    """One step at this rate and epsilon, for rows that `gather` has read. Repeats add their gradients."""
    # Each thread takes a range of the table, so the result does not depend on their number.
    sample, shares = np.sort(rows[:256]), len(_cuts(len(rows))) - 1
    bounds = [0, *(int(sample[at * len(sample) // shares]) for at in range(1, shares)), len(table)]
    calls = [(table, squares, rows, gradients, *settings, *own) for own in itertools.pairwise(bounds)]
    _side_by_side(_adagrad_loop(table.shape[1]), calls)


def _cuts(rows: int) -> list[int]:
    shares = min(max(rows // _SHARE_ROWS, 1), _CORES)
    return [rows * at // shares for at in range(shares + 1)]


def _side_by_side(loop: Callable[..., None], calls: list[Any]) -> None:
    others = [_threads.submit(loop, *arguments) for arguments in calls[1:]]
    try:
        loop(*calls[0])
    finally:
        for other in others:
            other.result()


def _compiled(function: Callable[..., None]) -> Any:
    loop = numba.njit(function, nogil=True, error_model="numpy")
    with contextlib.suppress(RuntimeError):  # No folder is writable, as in a read-only container.
        loop.enable_caching()
    return loop


@functools.cache
def _gather_loop(width: int) -> Any:
    @_compiled
    def loop(table: np.ndarray, rows: np.ndarray, found: np.ndarray) -> None:
        for at in range(len(rows)):
            row = np.uint64(rows[at])
            if row >= np.uint64(len(table)):
                raise ValueError("an id lies outside its table")
            for entry in range(width):
                found[at, entry] = table[row, entry]

    return loop


@functools.cache
def _adagrad_loop(width: int) -> Any:
    @_compiled
    def loop(
        table: np.ndarray,
        squares: np.ndarray,
        rows: np.ndarray,
        gradients: np.ndarray,
        rate: float,
        epsilon: float,
        first: int,
        end: int,
    ) -> None:
        count, bits = 0, int(np.log2(len(rows))) + 2
        places = np.zeros(1 << bits, np.uint32)  # A hash table from a row to its place in `distinct`, from 1.
        distinct, sums = np.empty(len(rows) + 1, np.uint64), np.empty((len(rows) + 1, width), np.float32)
        for at in range(len(rows)):
            if not first <= rows[at] < end:
                continue
            row = np.uint64(rows[at])
            # A table's commonest ids have neighbouring rows, which this keeps in the same cache lines.
            slot = row & np.uint64(len(places) - 1)
            while places[slot] and distinct[places[slot]] != row:
                slot = (slot + np.uint64(7919)) & np.uint64(len(places) - 1)
            if not places[slot]:
                count += 1
                places[slot], distinct[count] = count, row
                for entry in range(width):
                    sums[count, entry] = 0
            place = places[slot]
            for entry in range(width):
                sums[place, entry] += gradients[at, entry]
        # A row of a large table is seldom in the cache. Short loops let the processor wait for many at once.
        sizes = np.empty((count + 1, width), np.float32)
        for at in range(1, count + 1):
            row = distinct[at]
            for entry in range(width):
                sizes[at, entry] = squares[row, entry]
        steps, totals = sums.reshape(-1), sizes.reshape(-1)
        for at in range(width, len(totals)):
            totals[at] += steps[at] * steps[at]
            steps[at] *= rate / (np.sqrt(totals[at]) + epsilon)
        for at in range(1, count + 1):
            row = distinct[at]
            for entry in range(width):
                squares[row, entry] = sizes[at, entry]
                table[row, entry] -= sums[at, entry]

    return loop
