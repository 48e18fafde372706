"""Tables with one byte for each entry, for the export."""

from typing import TypeAlias

import numpy as np
import tensorflow as tf

_BLOCK_ROWS = 32
"""These rows share a scale. A vocabulary is sorted by count, so neighbours have entries of a like size."""
_ROWS_AT_ONCE = _BLOCK_ROWS << 13


class EightBitTable(tf.Module):
    """Each entry is off by at most 1/254 of the largest in its block. Zero stays zero."""

    def __init__(self, table: tf.Variable) -> None:
        super().__init__()
        self.shape, weights = table.shape, table.read_value()
        starts = range(0, table.shape[0], _ROWS_AT_ONCE)
        codes, scales = zip(
            *(_rounded(weights[at : at + _ROWS_AT_ONCE].numpy()) for at in starts), strict=True
        )
        self.codes = tf.Variable(np.concatenate(codes), trainable=False)
        self.scales = tf.Variable(np.concatenate(scales), trainable=False)


ServedTable: TypeAlias = tf.Variable | EightBitTable


def read_rows(table: ServedTable, rows: tf.Tensor) -> tf.Tensor:
    if not isinstance(table, EightBitTable):
        return tf.gather(table, rows)
    return tf.cast(tf.gather(table.codes, rows), tf.float32) * tf.gather(table.scales, rows // _BLOCK_ROWS)


def _rounded(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The codes, and [blocks, 1] scales. A NaN reaches its block's scale, and so the gate."""
    firsts = np.arange(0, weights.size, _BLOCK_ROWS * weights.shape[1])
    scales = np.maximum.reduceat(np.abs(weights).ravel(), firsts)[:, None] / np.float32(127)
    with np.errstate(invalid="ignore", divide="ignore"):
        codes = np.rint(weights / scales.repeat(_BLOCK_ROWS, axis=0)[: len(weights)])
    return np.nan_to_num(codes, copy=False).clip(-127, 127).astype(np.int8), scales
