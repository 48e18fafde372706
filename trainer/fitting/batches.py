"""Turns pieces into batches of one static shape, in bounded memory.

Python handles blocks of many batches, on a background thread; tf.data cuts them up inside the step.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf

from clickrank.allocator import keep_freed_memory
from clickrank.schema.batch import DTYPES, FURTHER, Batch
from clickrank.schema.feature_spec import FeatureSpec
from clickrank.schema.task import Task
from trainer.fitting.pieces import Piece

_BLOCK_ROWS = 16_384
_BLOCKS_AHEAD = 6


def input_signature(spec: FeatureSpec, rows: int | None) -> dict[str, tf.TensorSpec]:
    """The columns that the model reads."""
    return {name: tf.TensorSpec([rows, width], DTYPES[name]) for name, width in spec.widths.items()}


def shuffled(pieces: list[Piece], window_rows: int, seed: tuple[int, ...], skip: int = 0) -> Iterator[Batch]:
    """Pass after pass, without end, from row `skip` on. Rows before that are not read."""
    first_pass, skip = divmod(skip, sum(piece.kept for piece in pieces))
    room: dict[str, np.ndarray] = {}
    for number in itertools.count(first_pass):
        order = np.random.default_rng([*seed, number]).permutation(len(pieces))
        for at, window in enumerate(_windows([pieces[index] for index in order], window_rows)):
            size = sum(piece.kept for piece in window)
            if skip >= size:
                skip -= size
                continue
            random = np.random.default_rng([*seed, number, at + 1])
            rows = _filled(room, (_sampled(piece, random) for piece in window), size)
            places = _order(rows["label"], random)
            for start in range(skip, size, _BLOCK_ROWS):
                chosen = places[start : start + _BLOCK_ROWS]
                yield {name: column.take(chosen, axis=0) for name, column in rows.items()}
            skip = 0


def padded(
    pieces: list[Piece], total_rows: int, spec: FeatureSpec, task: Task | None = None
) -> Iterator[Batch]:
    """Every row once, in order, and then rows of weight zero up to `total_rows`."""
    yield from (piece.read() for piece in pieces)
    missing = total_rows - sum(piece.rows for piece in pieces)
    signature = _labelled(spec, missing, task)
    yield {name: np.zeros(column.shape, column.dtype.as_numpy_dtype) for name, column in signature.items()}


class Feed:
    """A dataset over a stream of rows, which starts again when it ends."""

    def __init__(
        self, stream: Callable[[], Iterable[Batch]], spec: FeatureSpec, batch: int, task: Task | None = None
    ) -> None:
        self._stream, self._batch, self._signature = stream, batch, _labelled(spec, batch, task)
        self.error: Exception | None = None
        """What stopped the stream. TensorFlow would pass on only its text, inside a traceback."""
        # The first shuffle window is read while the step is traced.
        pool = ThreadPoolExecutor(1)
        self._begun = [pool.submit(_begin, stream)]
        pool.shutdown(wait=False)

    def dataset(self) -> tf.data.Dataset:
        blocks = {name: tf.TensorSpec([None, *c.shape], c.dtype) for name, c in self._signature.items()}
        dataset = tf.data.Dataset.from_generator(self._blocks, output_signature=blocks)
        options = tf.data.Options()
        options.autotune.enabled = False
        options.experimental_optimization.apply_default_optimizations = False
        # Repeating also tells tf.distribute that no batch is short, which keeps the shapes static.
        return dataset.repeat().prefetch(_BLOCKS_AHEAD).unbatch().with_options(options)

    def _blocks(self) -> Iterator[Batch]:
        keep_freed_memory()  # Here, because `from_generator` has just set the allocator the other way.
        waiting: list[Batch] = []
        try:
            for rows in self._begun.pop().result() if self._begun else self._stream():
                waiting.append(rows)
                batches = sum(len(part["label"]) for part in waiting) // self._batch
                if not batches:
                    continue
                rows, whole = _joined(waiting), batches * self._batch
                yield {n: rows[n][:whole].reshape(batches, *c.shape) for n, c in self._signature.items()}
                rest = {name: column[whole:] for name, column in rows.items()}
                waiting = [rest] if len(rest["label"]) else []
        except Exception as error:
            self.error = error
            raise


def _begin(stream: Callable[[], Iterable[Batch]]) -> Iterator[Batch]:
    rows = iter(stream())
    return itertools.chain(list(itertools.islice(rows, 1)), rows)


def _labelled(spec: FeatureSpec, rows: int, task: Task | None) -> dict[str, tf.TensorSpec]:
    targets = dict.fromkeys(("label", "weight"), tf.TensorSpec([rows]))
    if task and task.further:
        targets |= dict.fromkeys(FURTHER, tf.TensorSpec([rows, len(task.further)]))
    if task and task.position:
        targets["position"] = tf.TensorSpec([rows], tf.int32)
    return input_signature(spec, rows) | targets


def _windows(pieces: list[Piece], most_rows: int) -> Iterator[list[Piece]]:
    """Windows of about equal size: a small last one would end each pass on a few hours' rows alone."""
    ends = np.cumsum([piece.kept for piece in pieces])
    count = -(-int(ends[-1]) // most_rows)
    numbers = (ends - 1) * count // ends[-1]
    for _, group in itertools.groupby(zip(numbers, pieces, strict=True), lambda pair: pair[0]):
        yield [piece for _, piece in group]


def _order(labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A random order with the clicks evenly spaced, so that the last batches cannot tilt calibration."""
    places = random.permutation(len(labels))
    is_click = labels[places] > 0
    clicks = np.count_nonzero(is_click)
    gets_a_click = np.arange(len(labels)) * clicks % len(labels) < clicks
    order = np.empty_like(places)
    order[gets_a_click], order[~gets_a_click] = places[is_click], places[~is_click]
    return order


def _sampled(piece: Piece, random: np.random.Generator) -> Batch:
    rows = piece.read()
    if not piece.dropped:
        return rows
    keep, negative = np.ones(piece.rows, bool), piece.negatives(rows)
    keep[random.choice(np.flatnonzero(negative), piece.dropped, replace=False)] = False
    if piece.reweighed:
        factors = np.where(negative, negative.sum() / (negative & keep).sum(), 1).astype(np.float32)
        rows = {**rows, **{n: (rows[n].T * factors).T for n in ("weight", "further_weights") if n in rows}}
    return {name: column[keep] for name, column in rows.items()}


def _filled(room: dict[str, np.ndarray], parts: Iterable[Batch], size: int) -> Batch:
    """The parts' `size` rows, in the arrays of `room`. Fresh memory would take longer than the copying."""
    done = 0
    for part in parts:
        for name, column in part.items():
            if name not in room or len(room[name]) < size:
                room[name] = np.empty((size + size // 8, *column.shape[1:]), column.dtype)
            room[name][done : done + len(column)] = column
        done += len(part["label"])
    return {name: column[:size] for name, column in room.items()}


def _joined(parts: list[Batch]) -> Batch:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
