"""Dynamic tables with the same settings, stored as one: a step takes the same few ops for any number."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from clickrank.config.dynamic import DynamicTable
from trainer.embeddings.dynamic.distinct import distinct_ids
from trainer.embeddings.dynamic.eviction import LAST_SEEN, ROW, SIGHTINGS, least_wanted
from trainer.embeddings.dynamic.index import Index
from trainer.embeddings.dynamic.rows import GrowingRows
from trainer.optimizers.keras_private import Optimizer

_COUNTERS = _IDS, _SIZE, _ADMITTED, _REFUSED, _EVICTED, _TURNOVER = range(6)
"""For each table: ids known, with a row or waiting; rows; rows given in this run; ids turned away since the
last eviction; rows evicted in this run; rows evicted since the sightings were last halved."""

_MOST_SIGHTINGS = 1 << 30
_SWEEPS = 10  # A sweep reads the whole index, so it frees a tenth of the cap, or waits a tenth of the age.


class Fetched(NamedTuple):
    rows: tf.Tensor
    """float32 [U, width]: one for each distinct id."""
    numbers: tf.Tensor
    """int32 [U]: where they are stored; 0 for the default."""
    places: tf.Tensor
    """int32 [N]: for each id asked for, its place in `rows`."""


class Tables(tf.Module):
    """Each table has its own ids, cap and counts. An id is a pair: its table's place in `names`, and its key.

    Args:
        starts: The rows from which a new id's key picks its start.
    """

    def __init__(
        self,
        names: Sequence[str],
        settings: DynamicTable,
        starts: np.ndarray,
        new_optimizer: Callable[[], Optimizer] | None,
    ) -> None:
        super().__init__()
        self.names, self._settings, self._starts = tuple(names), settings, tf.constant(starts)
        self._room = len(names) * min(settings.initial_size, settings.max_rows)
        self.index = Index(3, self._room)
        limit = len(names) * settings.max_rows
        self.rows = GrowingRows(starts.shape[1], settings.default, self._room, limit, new_optimizer)
        self.counts = tf.Variable(tf.zeros([len(names), len(_COUNTERS)], tf.int64), trainable=False)
        self.step = tf.Variable(0, dtype=tf.int64, trainable=False)
        self.aged_at = tf.Variable(0, dtype=tf.int64, trainable=False)

    def fetch(self, tables: tf.Tensor, keys: tf.Tensor) -> Fetched:
        """A training step's one read: counts the sightings, admits ids, and gives each distinct id's row."""
        tables, keys, sightings, places = distinct_ids(tables, keys, len(self.names))
        ids = tf.stack([tables, keys], axis=1)
        numbers, earlier, _ = tf.unstack(self.index.find(ids), axis=1)
        sightings = tf.minimum(earlier + sightings, _MOST_SIGHTINGS)

        due = tf.where(tf.equal(numbers, 0) & (sightings >= self._settings.admit_after))[:, 0]
        admitted = self._admit(due, tables, tf.equal(earlier, 0))
        starts = tf.gather(self._starts, tf.gather(keys, admitted) % len(self._starts))
        appended = tf.cast(self.rows.append(starts), tf.int32)
        numbers = tf.tensor_scatter_nd_update(numbers, admitted[:, None], appended)

        now = tf.fill(tf.shape(numbers), tf.cast(self.step.assign_add(1), tf.int32))
        self.index.insert(ids, tf.stack([numbers, sightings, now], axis=1))
        return Fetched(tf.gather(self.rows.weights, numbers), numbers, places)

    def _admit(self, due: tf.Tensor, tables: tf.Tensor, unseen: tf.Tensor) -> tf.Tensor:
        """Those of the places `due` that fit under their table's cap, in order of arrival."""
        count, due_tables = len(self.names), tf.gather(tables, due)
        marks = tf.one_hot(due_tables, count, dtype=tf.int64)
        room = self._settings.max_rows - self.counts[:, _SIZE]
        queue = tf.reduce_sum(tf.cumsum(marks) * marks, axis=1)
        wanted = tf.reduce_sum(marks, axis=0)
        given = tf.minimum(wanted, room)
        new = tf.raw_ops.Bincount(
            arr=tf.cast(tables, tf.int32), size=count, weights=tf.cast(unseen, tf.int64)
        )
        changes = {_IDS: new, _SIZE: given, _ADMITTED: given, _REFUSED: wanted - given}
        same = tf.zeros([count], tf.int64)
        self.counts.assign_add(tf.stack([changes.get(c, same) for c in _COUNTERS], axis=1), read_value=False)
        return tf.gather(due, tf.where(queue <= tf.gather(room, due_tables))[:, 0])

    def maintain(self) -> None:
        """Forgets what the cap, the age limit or the waiting limit asks for. Cheap when that is nothing."""
        settings, counts, step = self._settings, self.counts.numpy(), int(self.step.read_value())
        oldest = 0
        if settings.max_age and step - int(self.aged_at.read_value()) >= settings.max_age / _SWEEPS:
            oldest = step - settings.max_age + 1
            self.aged_at.assign(step)
        waiting = counts[:, _IDS] - counts[:, _SIZE]
        crowded = (counts[:, _SIZE] > settings.max_rows) | (waiting > self._max_waiting)
        if oldest > 1 or crowded.any() or counts[:, _REFUSED].any():
            self._sweep(counts, oldest)

    @property
    def _max_waiting(self) -> int:
        return self._settings.max_waiting or self._settings.max_rows

    def _sweep(self, counts: np.ndarray, oldest: int) -> None:
        ids, records = self.index.entries()
        kept, has_row = records[:, LAST_SEEN] >= oldest, records[:, ROW] > 0
        cap = self._settings.max_rows
        by_table = np.argsort(ids[:, 0].astype(np.min_scalar_type(len(self.names))), kind="stable")
        for count, own in zip(counts, np.split(by_table, counts[:-1, _IDS].cumsum()), strict=True):
            rows, waiting = own[kept[own] & has_row[own]], own[kept[own] & ~has_row[own]]
            size = min(len(rows), cap - max(1, cap // _SWEEPS) if count[_REFUSED] else cap)
            queue = self._max_waiting // 2 if len(waiting) > self._max_waiting else len(waiting)
            for places, stay, by in ((rows, size, self._settings.evict_by), (waiting, queue, "age")):
                kept[places[least_wanted(ids[places, 1], records[places], len(places) - stay, by)]] = False
            count[[_EVICTED, _TURNOVER]] += count[_SIZE] - size
            count[[_IDS, _SIZE, _REFUSED]] = size + queue, size, 0
            if count[_TURNOVER] >= cap:
                # Without this, ids that were frequent months ago would never make way.
                records[rows, SIGHTINGS] = (records[rows, SIGHTINGS] + 1) // 2
                count[_TURNOVER] = 0
        if not kept.all():
            records[kept & has_row, ROW] = self.rows.keep(records[kept & has_row, ROW])
            self.index.replace(ids[kept], records[kept], room=max(self._room, min(len(ids), 2 * kept.sum())))
        self.counts.assign(counts)

    def take(self, other: "Tables", seeded: str | None = None) -> None:
        """Takes over the tables of `other` that have a namesake here. Eager; call `maintain` afterwards.

        Narrower rows are filled up with zeros, or in the table `seeded` as a new id's would start.
        """
        here = np.array([self.names.index(name) if name in self.names else -1 for name in other.names])
        if (here < 0).all():
            return
        ids, records = other.index.entries()
        ids[:, 0] = here[ids[:, 0]]
        ids, records = ids[ids[:, 0] >= 0], records[ids[:, 0] >= 0]
        has_row = records[:, ROW] > 0
        starts = self._starts.numpy()[:, other.rows.weights.shape[1] :]
        is_seeded = np.array([[name == seeded] for name in self.names])
        gained = starts[ids[has_row, 1] % len(starts)] * is_seeded[ids[has_row, 0]]
        records[has_row, ROW] = self.rows.take(other.rows, records[has_row, ROW], gained)
        self.index.insert(ids, records)
        counts = self.counts.numpy()
        counts[here[here >= 0]] = other.counts.numpy()[here >= 0]
        counts[:, [_ADMITTED, _EVICTED]] = 0
        self.counts.assign(counts)
        self.step.assign(other.step)
        self.aged_at.assign(other.aged_at)

    def statistics(self) -> dict[str, dict[str, int]]:
        return {
            name: {"size": count[_SIZE], "admitted": count[_ADMITTED], "evicted": count[_EVICTED]}
            for name, count in zip(self.names, self.counts.numpy().tolist(), strict=True)
        }
