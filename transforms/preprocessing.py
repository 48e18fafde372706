"""The `preprocessing_fn`: all feature logic, as it ends up in the exported graph.

Columns that are encoded alike go through each op together, so the graph has a few dozen ops and one
lookup table however many columns there are. That is what keeps tracing, saving and loading short.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
import tensorflow_transform as tft

from clickrank.config import Config
from clickrank.schema.feature_spec import PADDING, Feature, FeatureSpec
from clickrank.schema.signature import ModelInputs
from transforms import dense
from transforms.keys import fingerprints, vocabulary_keys

_Group = tuple[str, int | None]
"""A kind of table, and the modulo of hex ids."""


@dataclass(frozen=True)
class Preprocessing:
    config: Config
    spec: FeatureSpec
    scaling: dense.DenseScaling
    lookup_file: str

    @tf.autograph.experimental.do_not_convert
    def preprocessing_fn(self, inputs: dict[str, tf.Tensor | tf.RaggedTensor]) -> dict[str, tf.Tensor]:
        keys = ModelInputs(columns=self.config.data.inputs).keys()
        raw = {name: inputs[key] for name, key in keys.items()}
        outputs = {}
        blocks: list[tuple[list[Feature], tf.Tensor]] = []
        groups = self._groups()
        vocabularies = {group: groups.pop(group) for group in list(groups) if group[0] == "vocabulary"}
        if vocabularies:
            blocks.append(self._look_up(vocabularies, raw))
        for (kind, _), features in groups.items():
            tokens = _token_matrix(features, raw)
            if kind == "dynamic":
                outputs["keys"] = tf.where(
                    _is_padding(features, tokens), np.int64(PADDING), fingerprints(tokens)
                )
                continue
            size = _by_slot(features, [self._own_rows(feature) for feature in features])
            rows = fingerprints(tokens) % size + 1 if kind == "hash" else _numbered_rows(tokens, size)
            blocks.append((features, _mark_missing(features, tokens, rows)))
        if self.scaling.slots:
            columns = self.config.data.of_kind("dense")
            values = tf.concat([tf.reshape(raw[c.name], [-1, c.width]) for c in columns], axis=1)
            outputs["dense"] = dense.scale(values, self.scaling.slots)
            if bucketed := [f for f in self.spec.features if self.spec.table(f.table).kind == "buckets"]:
                blocks.append((bucketed, dense.bucket_ids(values, self.scaling.slots)))
        if blocks:
            slots = [f.start + at for features, _ in blocks for f in features for at in range(f.length)]
            ids = tf.concat([rows for _, rows in blocks], axis=1)
            outputs["ids"] = ids if slots == sorted(slots) else tf.gather(ids, np.argsort(slots), axis=1)
        widths = {"dense": self.spec.dense_width, "ids": self.spec.id_slots, "keys": self.spec.key_slots}
        return {name: tf.ensure_shape(tensor, [None, widths[name]]) for name, tensor in outputs.items()}

    def _groups(self) -> dict[_Group, list[Feature]]:
        groups: dict[_Group, list[Feature]] = defaultdict(list)
        columns = self.config.data.of_kind("categorical", "multi_hot")
        for column, feature in zip(columns, self.spec.features, strict=False):
            encoding = self.config.features.for_tokens(column)
            modulo = encoding.modulo if encoding.encoding == "hex_modulo" else None
            groups[self.spec.table(feature.table).kind, modulo].append(feature)
        return dict(groups)

    def _own_rows(self, feature: Feature) -> int:
        table = self.spec.table(feature.table)
        return table.rows - table.reserved

    def _look_up(
        self, groups: dict[_Group, list[Feature]], raw: dict[str, tf.Tensor]
    ) -> tuple[list[Feature], tf.Tensor]:
        features = [feature for members in groups.values() for feature in members]
        tokens = [_token_matrix(members, raw) for members in groups.values()]
        keys = tf.concat(
            [
                vocabulary_keys(matrix, [f.name for f in members for _ in range(f.length)], modulo)
                for ((_, modulo), members), matrix in zip(groups.items(), tokens, strict=True)
            ],
            axis=1,
        )
        first_line, lines = {}, 0
        for table in self.spec.tables:
            if table.kind == "vocabulary":
                first_line[table.name], lines = lines, lines + table.rows - table.reserved
        line = tft.apply_vocabulary(keys, self.lookup_file, default_value=-1)
        rank = line - _by_slot(features, [first_line[f.table] for f in features])
        known = (rank >= 0) & (rank < _by_slot(features, [self._own_rows(f) for f in features]))
        reserved = _by_slot(features, [self.spec.table(f.table).reserved for f in features])
        rows = tf.where(known, rank + reserved, keys % (reserved - 1) + 1)
        return features, _mark_missing(features, tf.concat(tokens, axis=1), rows)


def _token_matrix(features: list[Feature], raw: dict[str, tf.Tensor]) -> tf.Tensor:
    """[B, slots] strings, empty where a value is missing or a list has ended."""
    if not any(feature.multi_hot for feature in features):
        return tf.stack([raw[feature.name] for feature in features], axis=1)
    return tf.concat(
        [_first_tokens(raw[f.name], f.length) if f.multi_hot else raw[f.name][:, None] for f in features], 1
    )


def _first_tokens(lists: tf.RaggedTensor, length: int) -> tf.Tensor:
    real = tf.strings.length(lists.values) > 0
    real_before = tf.concat([[0], tf.cumsum(tf.cast(real, tf.int64))], axis=0)
    tokens = tf.gather(lists.values, tf.where(real)[:, 0])
    kept = tf.RaggedTensor.from_row_splits(tokens, tf.gather(real_before, lists.row_splits), validate=False)
    return kept.to_tensor("", shape=[None, length])


def _numbered_rows(tokens: tf.Tensor, size: np.ndarray) -> tf.Tensor:
    is_number = tf.strings.regex_full_match(tokens, "[0-9]{1,18}")
    numbers = tf.strings.to_number(tf.where(is_number, tokens, "0"), tf.int64)
    return tf.where(is_number & (numbers < size), numbers + 2, np.int64(1))


def _by_slot(features: list[Feature], values: list[int]) -> np.ndarray:
    return np.repeat(np.array(values, np.int64), [feature.length for feature in features])


def _is_padding(features: list[Feature], tokens: tf.Tensor) -> tf.Tensor:
    return (tf.strings.length(tokens) == 0) & _by_slot(features, [f.multi_hot for f in features]).astype(bool)


def _mark_missing(features: list[Feature], tokens: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    when_empty = _by_slot(features, [PADDING if feature.multi_hot else 0 for feature in features])
    return tf.where(tf.strings.length(tokens) == 0, when_empty, rows)
