"""The dynamic tables of one part of the model, behind the interface of the static ones."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from clickrank.config.dynamic import DynamicTable
from clickrank.config.optimizer import SLOTS
from clickrank.schema.batch import Batch
from clickrank.schema.feature_spec import Feature
from trainer.embeddings.dynamic.index import buckets_for
from trainer.embeddings.dynamic.initializer import Initializer, configured, start_pool
from trainer.embeddings.dynamic.layout import SlotLayout, in_order
from trainer.embeddings.dynamic.replicas import on_the_host, own_share, with_global_batch
from trainer.embeddings.dynamic.serving import FrozenTables, read_values
from trainer.embeddings.dynamic.tables import Tables
from trainer.embeddings.interface import Embeddings, Lookup, RowSources, TableGroup

_BUCKET_BYTES = 2 * 8 + 3 * 4


class DynamicEmbeddings(Embeddings):
    """Tables that map a 64-bit key to a row, and grow as keys arrive.

    Args:
        initializers: By table, in place of the config's: a number, a Keras initializer or a callable.
    """

    def __init__(self, part: TableGroup, initializers: Mapping[str, Initializer] | None = None) -> None:
        super().__init__()
        initializers = initializers or {}
        features = sorted(part.features, key=lambda feature: feature.start)
        self.widths = tuple(part.widths[feature.table] for feature in features)
        if strangers := set(initializers) - {feature.table for feature in features}:
            raise ValueError(f"Initializers must name dynamic tables; received {sorted(strangers)}.")
        layouts, groups = [], []
        for names in _alike(part, initializers):
            first = names[0]
            settings, width = _settings(part, first), part.widths[first]
            usual = configured(settings, part.stddevs[first], part.config.training.seed)
            starts = start_pool(initializers.get(first, usual), width, first)
            groups.append(on_the_host(functools.partial(Tables, names, settings, starts, part.new_optimizer)))
            layouts.append(
                SlotLayout([feature for feature in features if feature.table in names], names, width)
            )
        self._layouts, self.groups = tuple(layouts), groups

    @staticmethod
    def estimate_bytes(part: TableGroup) -> int:
        """At `initial_size`: how many ids will come is not known before training."""
        total = 0
        for name in {feature.table for feature in part.features}:
            settings = _settings(part, name)
            rows = min(settings.initial_size, settings.max_rows)
            total += rows * part.widths[name] * 4 * (1 + SLOTS[part.optimizer.name])
            total += buckets_for(rows) * _BUCKET_BYTES
        return total

    def lookup(self, batch: Batch, tape: tf.GradientTape) -> Lookup:
        read = {name: batch[name] for name in ("keys", "item_weights") if name in batch}
        with tape.stop_recording():
            values, backward = with_global_batch(self._forward, read)
            values = tf.ensure_shape(own_share(values), [batch["keys"].shape[0], sum(self.widths)])
        tape.watch(values)
        return Lookup(values, [values], backward)

    def update(self, lookup: Lookup, gradients: Sequence[Any]) -> None:
        with_global_batch(lookup.fetched, tf.convert_to_tensor(gradients[0]))

    def _forward(self, batch: Batch) -> tuple[tf.Tensor, Callable[[tf.Tensor], None]]:
        """The values, and a function that takes their gradient to the rows that were fetched for them."""
        tokens = [layout.tokens(batch) for layout in self._layouts]
        fetched = [tables.fetch(t.tables, t.keys) for tables, t in zip(self.groups, tokens, strict=True)]
        rows = [found.rows for found in fetched]
        with tf.GradientTape() as tape:
            tape.watch(rows)
            reads = zip(self._layouts, fetched, tokens, strict=True)
            values = in_order([layout.pool(f.rows, f.places, t) for layout, f, t in reads], self._layouts)

        def backward(of_values: tf.Tensor) -> None:
            of_rows = tape.gradient(values, rows, output_gradients=of_values)
            for tables, found, gradient in zip(self.groups, fetched, of_rows, strict=True):
                tables.rows.apply(found.numbers, gradient)

        return values, backward

    def read(self, batch: Batch) -> tf.Tensor:
        return read_values(batch, self._layouts, [(t.index, t.rows.weights) for t in self.groups])

    def maintain(self) -> None:
        for tables in self.groups:
            tables.maintain()

    def carry_over(
        self, previous: Embeddings | None, sources: RowSources, *, steps: int = 0, seeded: str | None = None
    ) -> None:
        before = previous.rows_alone() if previous else None
        for tables in self.groups:
            tables.rows.count_from(steps)
            for earlier in before.groups if isinstance(before, DynamicEmbeddings) else ():
                tables.take(earlier, seeded)
        self.maintain()

    def shrink(self, factor: float) -> None:
        for weights in (tables.rows.weights for tables in self.groups):
            weights.assign(
                tf.concat([weights[:1], weights[1:] * factor], axis=0)
            )  # The first is the default.

    def feature_order(self) -> list[Feature]:
        return sorted((f for layout in self._layouts for f in layout.features), key=lambda f: f.start)

    def serving(self, eight_bits: bool = False) -> tf.Module:
        return FrozenTables(self._layouts, self.groups, eight_bits)

    def count_weights(self) -> tuple[int, int]:
        owned = [tables.rows.in_use().numpy()[1:] for tables in self.groups]
        return sum(int((rows == 0).sum()) for rows in owned), sum(rows.size for rows in owned)

    def statistics(self) -> dict[str, dict[str, int]]:
        return {name: counts for tables in self.groups for name, counts in tables.statistics().items()}


def _settings(part: TableGroup, table: str) -> DynamicTable:
    settings = part.config.dynamic.for_table(part.copies.get(table, table))
    if part.name == "linear":
        return settings.model_copy(
            update={"width": 1, "initializer": 0.0, "initializer_args": {}, "default": 0.0}
        )
    return settings


def _alike(part: TableGroup, initializers: Mapping[str, Initializer]) -> list[list[str]]:
    """The tables' names, grouped by their settings. One with an initializer of its own stays alone."""
    groups: dict[object, list[str]] = {}
    for name in dict.fromkeys(feature.table for feature in part.features):
        traits = (part.widths[name], part.stddevs[name], _settings(part, name).model_dump_json())
        groups.setdefault(name if name in initializers else traits, []).append(name)
    return list(groups.values())
