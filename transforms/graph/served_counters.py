"""The counters as the export carries them."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from clickrank.schema.counters import CounterLayout
from transforms.counting.counters import load_table, served_uri
from transforms.keys import counter_keys


class ServedCounters(tf.Module):
    """Maps raw columns, by name, to their counts. Its tables are variables, free of a graph's 2 GB limit."""

    def __init__(self, layout: CounterLayout, folder: str) -> None:
        super().__init__()
        tables = [load_table(served_uri(folder, counter)) for counter in range(len(layout.counters))]
        # The counters' keys are salted apart, so one sorted list serves all. Its last item is no key.
        keys = np.concatenate([*(table.keys for table in tables), [np.iinfo(np.int64).max]])
        order = np.argsort(keys[:-1])
        known = np.concatenate([table.values[:-2] for table in tables])[order]
        self.keys = tf.Variable(np.append(keys[order], keys[-1]), trainable=False)
        self.values = tf.Variable(
            np.vstack([known, *(table.values[-2:] for table in tables)]), trainable=False
        )
        filters = [table.evicted if len(table.evicted) else np.zeros(1, np.uint8) for table in tables]
        self.evicted = tf.Variable(np.concatenate(filters), trainable=False)
        self._filter_bytes = tuple(len(own) for own in filters)
        self._layout, self._hour = layout, float(max(table.hour for table in tables))

    @tf.autograph.experimental.do_not_convert
    def __call__(self, raw: Mapping[str, tf.Tensor]) -> tf.Tensor:
        layout, known = self._layout, self.keys.read_value()
        keys = counter_keys(raw, layout)
        places = tf.reshape(tf.searchsorted(known, tf.reshape(keys, [-1])), tf.shape(keys))
        others = self.keys.shape[0] + 2 * np.arange(len(layout.counters), dtype=np.int32)
        if max(sizes := np.array(self._filter_bytes)) > 1:
            bits = tf.gather(self.evicted, keys // 8 % sizes + (np.cumsum(sizes) - sizes))
            others -= tf.cast(tf.bitwise.right_shift(bits, tf.cast(keys % 8, tf.uint8)) % 2, tf.int32)
        values = tf.gather(self.values, tf.where(tf.equal(tf.gather(known, places), keys), places, others))
        return tf.pad(
            tf.reshape(values, [-1, layout.width - 1]), [[0, 0], [1, 0]], constant_values=self._hour
        )
