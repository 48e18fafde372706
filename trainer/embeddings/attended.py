"""Tables that some `sequence` columns read: any back end looks their items up, and attention pools them."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from clickrank.schema.batch import PADDING, Batch
from clickrank.schema.feature_spec import Feature
from trainer.embeddings.attention import Attention
from trainer.embeddings.interface import Embeddings, Lookup, RowSources, TableGroup
from trainer.optimizers.keras_private import create_state
from trainer.optimizers.pace import new_optimizer, optimizer_settings


class AttendedEmbeddings(Embeddings):
    """The attention's weights are trained with the settings of the dense optimizer."""

    def __init__(self, part: TableGroup, back_end: type[Embeddings]) -> None:
        super().__init__()
        places = {item.start: (feature, item) for feature in part.features for item in _items(feature)}
        self.inner = back_end(dataclasses.replace(part, features=[item for _, item in places.values()]))
        self._features = tuple(dict.fromkeys(places[item.start][0] for item in self.inner.feature_order()))
        self.widths = [part.widths[feature.table] for feature in self._features]
        self.pooling = _Pooling(self._features, part)
        self.optimizer, self._to_mean = None, 1.0
        if part.pace:
            self.optimizer = new_optimizer(optimizer_settings(part.config)["dense"], part.pace)
            self._to_mean /= part.pace.batch_size if part.config.training.table_gradients == "sum" else 1

    @staticmethod
    def estimate_bytes(part: TableGroup) -> int:
        """Beside what the back end needs: next to nothing."""
        return 0

    def build(self) -> None:
        self.inner.build()
        if self.optimizer:
            create_state(self.optimizer, self.pooling.trainable_variables)

    def prepare(self, batch: Batch) -> Batch:
        return self.inner.prepare(batch)

    def lookup(self, batch: Batch, tape: tf.GradientTape) -> Lookup:
        found = self.inner.lookup(batch, tape)
        return Lookup(
            self.pooling(found.values, batch), [*found.sources, *self.pooling.trainable_variables], found
        )

    def update(self, lookup: Lookup, gradients: Sequence[Any]) -> None:
        assert self.optimizer
        count = len(lookup.fetched.sources)
        self.inner.update(lookup.fetched, gradients[:count])
        means = [gradient * self._to_mean for gradient in gradients[count:]]
        self.optimizer.apply_gradients(zip(means, lookup.sources[count:], strict=True))

    def read(self, batch: Batch) -> tf.Tensor:
        return self.pooling(self.inner.read(batch), batch)

    def maintain(self) -> None:
        self.inner.maintain()

    def carry_over(
        self, previous: Embeddings | None, sources: RowSources, *, steps: int = 0, seeded: str | None = None
    ) -> None:
        assert self.optimizer
        self.inner.carry_over(previous, sources, steps=steps, seeded=seeded)
        self.optimizer.iterations.assign(steps)
        if not isinstance(previous, AttendedEmbeddings):
            return
        assert previous.optimizer
        slots = self.optimizer.get_slot_names() if type(self.optimizer) is type(previous.optimizer) else []
        earlier = previous.pooling.by_column()
        for name, attention in self.pooling.by_column().items():
            for key, was in earlier[name].weights.items() if name in earlier else ():
                _copy_corner(was, now := attention.weights[key])
                for slot in slots:
                    _copy_corner(previous.optimizer.get_slot(was, slot), self.optimizer.get_slot(now, slot))

    def trained(self) -> list[tf.Variable]:
        return [*self.inner.trained(), *self.pooling.trainable_variables]

    def rows_alone(self) -> Embeddings:
        return self.inner

    def feature_order(self) -> list[Feature]:
        return list(self._features)

    def serving(self, eight_bits: bool = False) -> tf.Module:
        return _Served(self.inner.serving(eight_bits), self.pooling)

    def count_weights(self) -> tuple[int, int]:
        return self.inner.count_weights()

    def statistics(self) -> dict[str, dict[str, int]]:
        return self.inner.statistics()


class _Pooling(tf.Module):
    """Maps a back end's values, with a row for each item of a history, to one row for each feature."""

    def __init__(self, features: Sequence[Feature], part: TableGroup) -> None:
        super().__init__()
        self._histories = tuple(feature for feature in features if feature.combiner == "attention")
        self._matrix = "keys" if part.spec.is_dynamic(features[0]) else "ids"
        units = part.config.model.attention_units
        self.attentions = [Attention(part.widths[f.table], f.length, units) for f in self._histories]
        # The values are cut only around the histories and their candidates.
        named = {name for feature in self._histories for name in (feature.name, feature.refers_to)}
        self._pieces = tuple(
            (name, sum(part.widths[feature.table] * len(_items(feature)) for feature in run))
            for name, run in itertools.groupby(features, lambda f: f.name if f.name in named else None)
        )

    def by_column(self) -> dict[str, Attention]:
        return dict(zip((feature.name for feature in self._histories), self.attentions, strict=True))

    def __call__(self, values: tf.Tensor, batch: Batch) -> tf.Tensor:
        names, sizes = zip(*self._pieces, strict=True)
        pieces = tf.split(values, list(sizes), axis=1)
        for feature, attention in zip(self._histories, self.attentions, strict=True):
            present = batch[self._matrix][:, feature.start : feature.start + feature.length] != PADDING
            at = names.index(feature.name)
            pieces[at] = attention(pieces[names.index(feature.refers_to)], pieces[at], present)
        return tf.concat(pieces, axis=1)


class _Served(tf.Module):
    def __init__(self, tables: tf.Module, pooling: _Pooling) -> None:
        super().__init__()
        self.tables, self.pooling = tables, pooling

    def __call__(self, batch: Batch) -> tf.Tensor:
        return self.pooling(self.tables(batch), batch)


def _items(feature: Feature) -> list[Feature]:
    """What the back end looks up for a feature. Each place of a history is a list of one item or none."""
    if feature.combiner != "attention":
        return [feature]
    return [
        feature.model_copy(update={"start": feature.start + at, "length": 1, "combiner": "sum"})
        for at in range(feature.length)
    ]


def _copy_corner(source: tf.Variable, target: tf.Variable) -> None:
    """A wider table or a longer history adds entries at the ends, which keep their start."""
    shared, values = tuple(map(slice, np.minimum(source.shape, target.shape))), target.numpy()
    values[shared] = source.numpy()[shared]
    target.assign(values)
