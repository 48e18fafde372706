"""Crosses: each combination of the values of some columns is a token of a hashed table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from clickrank.schema.batch import PADDING
from clickrank.schema.columns import Column
from clickrank.schema.feature_spec import Feature, FeatureSpec, Table
from transforms.encoders.dense import DenseScaling, bucket_ids
from transforms.encoders.encoder import Encoded, Encoder
from transforms.encoders.tokens import first_tokens
from transforms.keys import fingerprints


@dataclass(frozen=True)
class CrossEncoder(Encoder):
    """A dense column enters by its bucket. With a list among its columns, a cross is a list too."""

    scaling: DenseScaling

    def features(self) -> Iterator[tuple[Feature, Table]]:
        for cross in self.config.features.crosses:
            lists = [column for column in self._columns(cross.columns) if column.is_list]
            feature = Feature(
                name=cross.name,
                sources=cross.columns,
                encoder="cross",
                table=cross.name,
                length=lists[0].max_length if lists else 1,
                multi_hot=bool(lists),
            )
            yield feature, Table(name=cross.name, kind="hash", rows=1 + cross.hash_buckets, reserved=1)

    def encode(self, raw: Mapping[str, tf.Tensor], spec: FeatureSpec) -> Encoded:
        slots = []
        for feature in spec.encoded_by("cross"):
            tokens = {column: self._tokens(column, raw) for column in self._columns(feature.sources)}
            repeated = [tf.tile(own, [1, feature.length // own.shape[1]]) for own in tokens.values()]
            rows = fingerprints(tf.strings.join(repeated, "\x1f")) % spec.table(feature.table).own_rows + 1
            for items in (own for column, own in tokens.items() if column.is_list):
                rows = tf.where(items == "", np.int64(PADDING), rows)
            slots.append(([feature], rows))
        return Encoded(slots=slots)

    def _columns(self, names: tuple[str, ...]) -> list[Column]:
        by_name = {column.name: column for column in self.config.encoded.inputs}
        return [by_name[name] for name in names]

    def _tokens(self, column: Column, raw: Mapping[str, tf.Tensor]) -> tf.Tensor:
        """Strings [B, 1], or [B, max_length] for a list."""
        if column.is_list:
            return tf.ensure_shape(
                first_tokens(raw[column.name], column.max_length), [None, column.max_length]
            )
        values = raw[column.name][:, None]
        if column.kind != "dense":
            return values
        slot = next(slot for slot in self.scaling.slots if slot.name == column.name)
        return tf.ensure_shape(tf.strings.as_string(bucket_ids(values, [slot])), [None, 1])
