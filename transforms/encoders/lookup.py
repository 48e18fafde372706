"""Looks ids up in the graph: each distinct value once, in one table that holds all the vocabularies."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import tensorflow as tf
import tensorflow_transform as tft


class CodedColumns(NamedTuple):
    """Columns as their distinct values, and each row's place in them."""

    values: Mapping[str, tf.Tensor]
    places: tf.Tensor
    """int64 [B, len(names)]."""
    names: Sequence[str]

    def column(self, name: str) -> tf.Tensor:
        """A value for each row. TensorFlow leaves this op out unless something reads its result."""
        return tf.gather(self.values[name], self.places[:, self.names.index(name)])

    def end_to_end(self, names: list[str]) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """These columns' values, the number of each value's column, and the rows' places among them all."""
        values, places = [self.values[name] for name in names], self.places
        if names != self.names:
            places = tf.gather(places, list(map(self.names.index, names)), axis=1)
        starts = tf.cumsum(tf.concat(tf.shape_n(values, tf.int64), 0), exclusive=True)
        tokens = tf.concat(values, 0)
        are_first = tf.scatter_nd(
            starts[1:, None], tf.ones(len(names) - 1, tf.int32), tf.shape(tokens, tf.int64) + 1
        )
        return tokens, tf.cumsum(are_first[:-1]), places + starts


def write_lookup_file(vocabularies: Sequence[pa.Table], path: str) -> None:
    """The graph's asset, which is free of a graph's 2 GB limit: all keys, as little-endian int64.

    A marker stands before each vocabulary and after the last, so the graph is the same for any of them.
    """
    with open(path, "wb") as file:
        for number, vocabulary in enumerate(vocabularies):
            np.append(_marker(number), vocabulary["key"].to_numpy()).astype("<i8").tofile(file)
        np.array(_marker(len(vocabularies)), "<i8").tofile(file)


def look_up(path: str, keys: tf.Tensor, vocabularies: list[int], owners: Any) -> tf.Tensor:
    """Each key's rank in its own vocabulary, or a negative number. `owners` are places in `vocabularies`."""
    table = tft.make_and_track_object(lambda: tf.lookup.StaticHashTable(_Keys(path), -1), name="vocabularies")
    markers = _marker(np.array(vocabularies))
    first, end = (tf.gather(table.lookup(tf.constant(own)), owners) for own in (markers, markers - 1))
    places = table.lookup(keys)
    return tf.where(places < end, places - first - 1, np.int64(-1))


def _marker(number: Any) -> Any:
    return -1 - number  # No key is negative.


class _Keys(tf.lookup.TextFileInitializer):
    """Maps each key of a lookup file to its place. Text would be twice the size, and slow to load."""

    def __init__(self, path: str) -> None:
        whole, number = tf.lookup.TextFileIndex.WHOLE_LINE, tf.lookup.TextFileIndex.LINE_NUMBER
        super().__init__(path, tf.int64, whole, tf.int64, number)

    @property
    def _shared_name(self) -> str:
        return ""  # Tables that are made from files of one name would otherwise be one table.

    def initialize(self, table: tf.lookup.StaticHashTable) -> tf.Operation:
        keys = tf.io.decode_raw(tf.io.read_file(self._filename), tf.int64)
        places = tf.range(tf.size(keys, tf.int64))
        return tf.raw_ops.LookupTableImportV2(table_handle=table.resource_handle, keys=keys, values=places)
