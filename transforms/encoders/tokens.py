"""Columns of tokens and lists of them: a vocabulary, hashing, numbered ids, or the keys of dynamic tables."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from clickrank.config.features import TokenEncoding
from clickrank.logs.reader.numbers import NUMBER
from clickrank.schema.batch import PADDING
from clickrank.schema.columns import Column
from clickrank.schema.feature_spec import Feature, FeatureSpec, Table
from transforms.encoders.encoder import Encoded, Encoder
from transforms.encoders.lookup import CodedColumns, look_up
from transforms.keys import fingerprints, salt, vocabulary_keys

_Group = tuple[str, int | None, bool]
"""A kind of table, the modulo of hex ids, and whether the columns are coded."""


@dataclass(frozen=True)
class TokenEncoder(Encoder):
    vocabulary_sizes: Mapping[str, int]
    lookup_file: str
    """The keys of all vocabularies, which share one lookup table."""
    coded: CodedColumns | None = None

    @property
    def _weighted(self) -> list[Column]:
        return [column for column in self.config.encoded.inputs if column.weight_separator]

    def prepare(self, raw: Mapping[str, tf.Tensor]) -> Mapping[str, tf.Tensor]:
        split = {}
        for column in self._weighted:
            split[column.name], split[column.weights_name] = _split_weights(raw[column.name], column)
        for column in self.config.encoded.of_kind("sequence"):
            if column.keeps_its_end:
                split[column.name] = _reversed(raw[column.name])
        return {**raw, **split}

    def features(self) -> Iterator[tuple[Feature, Table]]:
        weights_start = 0
        for column in self.config.encoded.token_columns:
            encoding, multi_hot = self.config.features.for_tokens(column), column.is_list
            name = encoding.table or column.name
            table = _table(name, encoding, self.vocabulary_sizes.get(name, 0))
            feature = Feature(
                name=column.name,
                sources=(column.name,),
                encoder="tokens",
                table=table.name,
                length=column.max_length if multi_hot else 1,
                multi_hot=multi_hot,
                combiner=encoding.combiner,
                refers_to=column.of,
                weights_start=weights_start if column.weight_separator else None,
            )
            weights_start += feature.length if column.weight_separator else 0
            yield feature, table

    def encode(self, raw: Mapping[str, tf.Tensor], spec: FeatureSpec) -> Encoded:
        slots = []
        for (_, modulo, is_coded), features in self._groups(spec).items():
            if self.coded and is_coded:
                tokens, owners, places = self.coded.end_to_end([feature.name for feature in features])
                slots.append(
                    (features, tf.gather(self._rows(features, tokens, owners, modulo, spec), places))
                )
            else:
                owners = np.repeat(range(len(features)), [feature.length for feature in features])
                tokens = _token_matrix(features, raw)
                slots.append((features, self._rows(features, tokens, owners, modulo, spec)))
        weights = [raw[column.weights_name] for column in self._weighted]
        return Encoded(slots=slots, item_weights=tf.concat(weights, axis=1) if weights else None)

    def _groups(self, spec: FeatureSpec) -> dict[_Group, list[Feature]]:
        groups: dict[_Group, list[Feature]] = defaultdict(list)
        columns = self.config.encoded.token_columns
        for column, feature in zip(columns, spec.encoded_by("tokens"), strict=True):
            encoding = self.config.features.for_tokens(column)
            modulo = encoding.modulo if encoding.encoding == "hex_modulo" else None
            is_coded = self.coded is not None and column.name in self.coded.values
            groups[spec.table(feature.table).kind, modulo, is_coded].append(feature)
        return groups

    def _rows(
        self, features: list[Feature], tokens: tf.Tensor, owners: Any, modulo: int | None, spec: FeatureSpec
    ) -> tf.Tensor:
        """Each token's row, or its key. `owners` broadcasts to `tokens`, and says whose each one is."""

        def own(values: Sequence[int]) -> Any:
            return np.int64(values[0]) if len(set(values)) == 1 else tf.gather(np.array(values), owners)

        tables, is_empty = [spec.table(feature.table) for feature in features], tf.strings.length(tokens) == 0
        when_empty = own([PADDING if feature.multi_hot else 0 for feature in features])
        if tables[0].kind == "dynamic":
            return tf.where(is_empty & (when_empty == PADDING), np.int64(PADDING), fingerprints(tokens))
        if tables[0].kind == "hash":
            rows = fingerprints(tokens) % own([table.own_rows for table in tables]) + 1
        elif tables[0].kind == "identity":
            rows = _numbered_rows(tokens, own([table.own_rows for table in tables]))
        else:
            names = [table.name for table in spec.tables if table.kind == "vocabulary"]
            keys = vocabulary_keys(tokens, own([salt(table.name) for table in tables]), modulo)
            ranks = look_up(self.lookup_file, keys, [names.index(table.name) for table in tables], owners)
            reserved = own([table.reserved for table in tables])
            rows = tf.where(ranks >= 0, ranks + reserved, keys % (reserved - 1) + 1)
        return tf.where(is_empty, when_empty, rows)


def _token_matrix(features: list[Feature], raw: Mapping[str, tf.Tensor]) -> tf.Tensor:
    """[B, slots] strings, empty where a value is missing or a list has ended."""
    if not any(feature.multi_hot for feature in features):
        return tf.stack([raw[feature.name] for feature in features], axis=1)
    return tf.concat(
        [first_tokens(raw[f.name], f.length) if f.multi_hot else raw[f.name][:, None] for f in features], 1
    )


def _split_weights(lists: tf.RaggedTensor, column: Column) -> tuple[tf.RaggedTensor, tf.Tensor]:
    """From items such as `3:0.7`: the ids, and the [B, max_length] weights. An item without one weighs 1."""
    pattern = rf"(?s)^(.*){re.escape(column.weight_separator or '')}({NUMBER})$"
    ids = tf.strings.regex_replace(lists.values, pattern, r"\1")
    written = tf.where(ids == lists.values, "1", tf.strings.regex_replace(lists.values, pattern, r"\2"))
    # TensorFlow fails a whole batch for a number of more than 31 characters.
    weights = tf.strings.to_number(tf.where(tf.strings.length(written) < 32, written, "1"))
    weights = tf.where(tf.math.is_finite(weights), weights, 1.0)
    return lists.with_values(ids), _first(lists.with_values(weights), ids != "", column.max_length)


def _reversed(lists: tf.RaggedTensor) -> tf.RaggedTensor:
    first_and_last = tf.gather(lists.row_starts() + lists.row_limits() - 1, lists.value_rowids())
    return lists.with_values(
        tf.gather(lists.values, first_and_last - tf.range(tf.size(lists.values, tf.int64)))
    )


def first_tokens(lists: tf.RaggedTensor, length: int) -> tf.Tensor:
    """[B, length]: the first tokens of each list that are not empty, then empty strings."""
    return _first(lists, tf.strings.length(lists.values) > 0, length)


def _first(lists: tf.RaggedTensor, real: tf.Tensor, length: int) -> tf.Tensor:
    """[B, length]: the first items of each list for which `real` is true, then empty strings or zeros."""
    real_before = tf.concat([[0], tf.cumsum(tf.cast(real, tf.int64))], axis=0)
    tokens = tf.gather(lists.values, tf.where(real)[:, 0])
    kept = tf.RaggedTensor.from_row_splits(tokens, tf.gather(real_before, lists.row_splits), validate=False)
    return kept.to_tensor(shape=[None, length])


def _numbered_rows(tokens: tf.Tensor, size: Any) -> tf.Tensor:
    is_number = tf.strings.regex_full_match(tokens, "[0-9]{1,18}")
    numbers = tf.strings.to_number(tf.where(is_number, tokens, "0"), tf.int64)
    return tf.where(is_number & (numbers < size), numbers + 2, np.int64(1))


def _table(name: str, encoding: TokenEncoding, vocabulary_size: int) -> Table:
    if encoding.has_vocabulary:
        reserved = 1 + encoding.unknown_buckets
        return Table(name=name, kind="vocabulary", rows=reserved + vocabulary_size, reserved=reserved)
    if encoding.encoding == "hash":
        return Table(name=name, kind="hash", rows=1 + encoding.hash_buckets, reserved=1)
    if encoding.encoding == "identity":
        return Table(name=name, kind="identity", rows=2 + (encoding.size or 0), reserved=2)
    return Table(name=name, kind="dynamic")
