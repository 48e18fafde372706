"""The side tables as the export carries them."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import tensorflow as tf

from clickrank.config.side_tables import SideTable
from clickrank.schema.signature import ModelInputs
from transforms.keys import fingerprints
from transforms.tensors import raw_tensors, string_tensor


class ServedSideTable(tf.Module):
    """Maps raw columns, by name, to this table's. A key that it lacks gets missing values."""

    def __init__(self, table: SideTable, snapshot: pa.Table) -> None:
        """`snapshot` starts with the key's column, and ends with a row of missing values."""
        super().__init__()
        rows, inputs = snapshot.combine_chunks().to_batches()[0], ModelInputs(columns=list(table.columns))
        keys = np.append(fingerprints(string_tensor(rows.column(0)[:-1])), np.iinfo(np.int64).max)
        order = np.argsort(keys, kind="stable")
        self.keys = tf.Variable(keys[order], trainable=False)
        self.columns = [
            tf.Variable(x, trainable=False) for x in raw_tensors(rows.take(order), inputs).values()
        ]
        self._key, self._names = table.key, tuple(column.name for column in table.columns)

    @tf.autograph.experimental.do_not_convert
    def __call__(self, raw: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        known, keys = self.keys.read_value(), fingerprints(raw[self._key])
        places = tf.searchsorted(known, keys)
        places = tf.where(tf.equal(tf.gather(known, places), keys), places, self.keys.shape[0] - 1)
        return {name: tf.gather(x, places) for name, x in zip(self._names, self.columns, strict=True)}
