"""The hash table from an id to what is known of it."""

import numpy as np
import tensorflow as tf

_EMPTY, _DELETED = -1, -2
_MAX_LOAD = 0.8  # The kernel's: past it, the buckets double.
_BLOCK = 1 << 20


def buckets_for(entries: int) -> int:
    return max(4, 1 << int(entries / _MAX_LOAD).bit_length())


class Index(tf.lookup.experimental.DenseHashTable):
    """Maps an id, the int64 pair (table, key), to a record of int32 fields, all zero for an unknown id.

    The whole pair is compared, so tables share one index, and one op a step, without ever colliding.
    """

    def __init__(self, fields: int, entries: int) -> None:
        self._fields = fields
        default = tf.zeros([fields], tf.int32)
        super().__init__(tf.int64, tf.int32, default, (_EMPTY,) * 2, (_DELETED,) * 2, buckets_for(entries))

    def find(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.reshape(self.lookup(ids), [-1, self._fields])

    def entries(self) -> tuple[np.ndarray, np.ndarray]:
        """A copy of all ids [N, 2] and their records. Eager."""
        ids, records = map(np.asarray, self.export())
        used = np.flatnonzero(ids[:, 0] >= 0)
        return ids.take(used, axis=0), records.take(used, axis=0)

    def replace(self, ids: np.ndarray, records: np.ndarray, room: int = 0) -> None:
        """Starts again from these entries. Eager.

        `erase` would leave tombstones, which the kernel neither counts nor clears: searches slow down, and
        fail once no bucket is empty.
        """
        buckets = buckets_for(max(len(ids), room))
        tf.raw_ops.LookupTableImportV2(
            table_handle=self.resource_handle,
            keys=tf.fill([buckets, 2], np.int64(_EMPTY)),
            values=tf.zeros([buckets, self._fields], tf.int32),
        )
        for start in range(0, len(ids), _BLOCK):
            self.insert(ids[start : start + _BLOCK], records[start : start + _BLOCK])

    def _destroy_resource(self) -> None:
        # TensorFlow keeps a table until the process ends, so a server would keep every release's. The
        # export saves this method too. An anonymous table is no way out: TensorFlow Serving would make
        # a new, empty one for each request.
        tf.raw_ops.DestroyResourceOp(resource=self.resource_handle)
