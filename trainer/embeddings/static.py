"""What the back ends for tables of a fixed size share."""

import abc
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from clickrank.config.optimizer import SLOTS
from clickrank.schema.batch import PADDING, Batch
from clickrank.schema.feature_spec import Feature
from trainer.embeddings.eight_bit import EightBitTable, ServedTable, read_rows
from trainer.embeddings.interface import Embeddings, Lookup, RowSources, TableGroup
from trainer.embeddings.pooling import pool
from trainer.embeddings.sparse_update import add_up
from trainer.optimizers.keras_private import create_state, step_rows

Read = Callable[[ServedTable, tf.Tensor], tf.Tensor]
"""Gives [B, slots, width] for [B, slots] rows of a variable."""


@dataclasses.dataclass(frozen=True)
class Place:
    """Where a table's rows lie."""

    variable: tf.Variable
    first_row: int = 0


class StaticEmbeddings(Embeddings):
    """Tables in ordinary variables, which a Keras optimizer updates row by row."""

    def __init__(self, part: TableGroup) -> None:
        super().__init__(name=part.name)
        self.part = part
        self.optimizer = part.new_optimizer() if part.new_optimizer else None

    @staticmethod
    def estimate_bytes(part: TableGroup) -> int:
        entries = sum(part.spec.table(name).rows * width for name, width in part.widths.items())
        return 4 * entries * (1 + SLOTS[part.optimizer.name])

    @abc.abstractmethod
    def places(self) -> dict[str, Place]:
        """By table, in the order of the values. Not on a TPU, whose tables are sharded."""

    @abc.abstractmethod
    def trained(self) -> list[tf.Variable]:
        """The variables that take gradients."""

    def build(self) -> None:
        if self.optimizer:
            create_state(self.optimizer, self.trained())

    def lookup(self, batch: Batch, tape: tf.GradientTape) -> Lookup:
        return Lookup(self.read(batch), self.trained())

    def update(self, lookup: Lookup, gradients: Sequence[Any]) -> None:
        assert self.optimizer
        if self.part.config.training.strategy == "tpu":
            # XLA has no sparse optimizer kernels. These are the small tables that each core holds whole.
            gradients = [tf.convert_to_tensor(gradient) for gradient in gradients]
        pairs = list(zip(gradients, lookup.sources, strict=True))
        if tf.distribute.has_strategy() or not all(_is_sparse_on_a_cpu(*pair) for pair in pairs):
            self.optimizer.apply_gradients(pairs)
            return
        for gradient, table in pairs:
            rows, places = tf.unique(gradient.indices)
            step_rows(self.optimizer, table, rows, add_up(gradient.values, places, tf.size(rows)))
        self.optimizer.iterations.assign_add(1, read_value=False)

    def carry_over(
        self, previous: Embeddings | None, sources: RowSources, *, steps: int = 0, seeded: str | None = None
    ) -> None:
        previous = previous.rows_alone() if previous else None
        assert self.optimizer and isinstance(previous, StaticEmbeddings | None)
        continued = {
            name: self.part.copies.get(name, name) for name in (previous.places() if previous else ())
        }
        sources = {name: sources[shared] for name, shared in continued.items() if shared in sources}
        for name, place in self.places().items():
            count, width = self.part.spec.table(name).rows, self.part.widths[name]
            is_wider = previous is not None and width > previous.part.widths.get(name, 0)
            if name != seeded and (is_wider or len(sources.get(name, ())) < count):
                rows = tf.constant(place.first_row + np.arange(count))
                place.variable.scatter_update(tf.IndexedSlices(tf.zeros([count, width]), rows))
        self.optimizer.iterations.assign(steps)
        if previous is not None:
            self._take(previous, sources)

    def _take(self, previous: "StaticEmbeddings", sources: RowSources) -> None:
        assert self.optimizer and previous.optimizer
        same_optimizer = self.part.optimizer.name == previous.part.optimizer.name
        slots = self.optimizer.get_slot_names() if same_optimizer else []
        self.optimizer.iterations.assign(previous.optimizer.iterations)
        before = previous.places()
        for name, place in self.places().items():
            if name not in sources:
                continue
            old, source = before[name], sources[name]
            rows = np.arange(len(source))
            _copy_rows(old.variable, source + old.first_row, place.variable, rows + place.first_row)
            # A new token starts from the unknown row's weights, but that row's long history would freeze it.
            reserved = self.part.spec.table(name).reserved
            own = (rows < reserved) | (source >= reserved)
            for slot in slots:
                _copy_rows(
                    previous.optimizer.get_slot(old.variable, slot),
                    source[own] + old.first_row,
                    self.optimizer.get_slot(place.variable, slot),
                    rows[own] + place.first_row,
                )

    def feature_order(self) -> list[Feature]:
        order = {name: at for at, name in enumerate(self.places())}
        return sorted(self.part.features, key=lambda feature: order[feature.table])

    def serving(self, eight_bits: bool = False) -> tf.Module:
        module = Gather(self.feature_order(), self.places())
        if eight_bits:
            rounded = {id(table): EightBitTable(table) for table in self.trained()}
            module.tables = [rounded[id(table)] for table in module.tables]
        return module

    def count_weights(self) -> tuple[int, int]:
        zeros = sum(int(tf.size(v, tf.int64) - tf.math.count_nonzero(v)) for v in self.trained())
        return zeros, sum(self.part.spec.table(name).rows * width for name, width in self.part.widths.items())


class Gather(tf.Module):
    """Looks features up in few ops: one gather serves a run of one-hot features that share a variable."""

    def __init__(self, features: Sequence[Feature], places: Mapping[str, Place]) -> None:
        super().__init__()
        self.tables: list[ServedTable] = []
        self._runs: list[_Run] = []
        for feature in features:
            place = places[feature.table]
            same_variable = bool(self.tables) and self.tables[-1] is place.variable
            if not same_variable:
                self.tables.append(place.variable)
            is_item = feature.multi_hot and feature.length == 1 and feature.weights_start is None
            run = _Run(len(self.tables) - 1, feature if feature.multi_hot and not is_item else None, is_item)
            if not same_variable or run.pooled or self._runs[-1].pooled or self._runs[-1].padded != is_item:
                self._runs.append(run)
            self._runs[-1].slots += range(feature.start, feature.start + feature.length)
            self._runs[-1].first_rows += [place.first_row] * feature.length

    def __call__(self, batch: Batch, read: Read = read_rows) -> tf.Tensor:
        values = [run.values(self.tables[run.table], batch, read) for run in self._runs]
        return values[0] if len(values) == 1 else tf.concat(values, axis=1)


@dataclasses.dataclass
class _Run:
    table: int
    pooled: Feature | None
    padded: bool
    """Whether its features are lists of one item or none, such as the places of a history."""
    slots: list[int] = dataclasses.field(default_factory=list)
    first_rows: list[int] = dataclasses.field(default_factory=list)

    def values(self, table: ServedTable, batch: Batch, read: Read) -> tf.Tensor:
        ids = batch["ids"]
        if self.slots != list(range(ids.shape[1])):
            ids = tf.gather(ids, self.slots, axis=1)
        # Padding reads the missing value's row, for which a multi-hot feature has no other use.
        rows = tf.maximum(ids, 0) if self.pooled or self.padded else ids
        if table.shape[0] > tf.int32.max:
            rows = tf.cast(rows, tf.int64)
        found = read(table, rows + self.first_rows)
        if self.pooled:
            return pool(found, self.pooled, batch)
        if self.padded:
            found *= tf.cast(ids != PADDING, tf.float32)[:, :, None]
        return tf.reshape(found, [-1, len(self.slots) * table.shape[1]])


def _is_sparse_on_a_cpu(gradient: tf.Tensor | tf.IndexedSlices, table: tf.Variable) -> bool:
    return isinstance(gradient, tf.IndexedSlices) and "CPU" in table.device


def _copy_rows(source: tf.Variable, old: np.ndarray, target: tf.Variable, new: np.ndarray) -> None:
    """The rows of a wider target keep their last entries."""
    rows = tf.gather(source, old)
    if target.shape[1] > source.shape[1]:
        rows = tf.concat([rows, tf.gather(target, new)[:, source.shape[1] :]], axis=1)
    target.scatter_update(tf.IndexedSlices(rows, tf.constant(new)))
