"""Removes the repeats from a batch's ids."""

from typing import NamedTuple

import tensorflow as tf


class Distinct(NamedTuple):
    tables: tf.Tensor
    keys: tf.Tensor
    counts: tf.Tensor
    """int32 [U], beside int64 `tables` and `keys`: each distinct id, in order of arrival."""
    places: tf.Tensor
    """int32 [N]: for each id given, its place among the distinct ones."""


def distinct_ids(tables: tf.Tensor, keys: tf.Tensor, table_count: int) -> Distinct:
    """TensorFlow's `unique` is slow on pairs, and a large part of a step even on single numbers.

    So it runs once, on key XOR table. Only if that has merged two ids does it run again, to part them.
    """
    mixed, places, counts = tf.unique_with_counts(tf.bitwise.bitwise_xor(keys, tables))
    owners = tf.raw_ops.Bincount(arr=places, size=tf.size(mixed), weights=tables) // tf.cast(counts, tf.int64)

    def parted() -> Distinct:
        pairs, own_places, own_counts = tf.unique_with_counts(
            tf.cast(places, tf.int64) * table_count + tables
        )
        return Distinct(pairs % table_count, tf.gather(mixed, pairs // table_count), own_counts, own_places)

    unmerged = tf.reduce_all(tf.equal(tf.gather(owners, places), tables))
    found = tf.cond(unmerged, lambda: Distinct(owners, mixed, counts, places), parted)
    return found._replace(keys=tf.bitwise.bitwise_xor(found.keys, found.tables))
