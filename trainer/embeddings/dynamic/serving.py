"""Reads dynamic tables without changing them: for evaluation, and in the export."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from clickrank.schema.batch import Batch
from trainer.embeddings.dynamic.eviction import ROW
from trainer.embeddings.dynamic.index import Index
from trainer.embeddings.dynamic.layout import SlotLayout, in_order
from trainer.embeddings.dynamic.tables import Tables
from trainer.embeddings.eight_bit import EightBitTable, ServedTable, read_rows


def read_values(
    batch: Batch, layouts: Sequence[SlotLayout], stores: Sequence[tuple[Index, ServedTable]]
) -> tf.Tensor:
    values = []
    for layout, (index, weights) in zip(layouts, stores, strict=True):
        tokens = layout.tokens(batch)
        rows = read_rows(weights, index.find(tf.stack([tokens.tables, tokens.keys], axis=1))[:, ROW])
        values.append(layout.pool(rows, tf.range(tf.shape(rows)[0]), tokens))
    return in_order(values, layouts)


class FrozenTables(tf.Module):
    """A copy of the admitted ids and their rows: no counts, waiting ids, spare rows or optimizer state."""

    def __init__(self, layouts: Sequence[SlotLayout], groups: Sequence[Tables], eight_bits: bool) -> None:
        super().__init__()
        self._layouts = tuple(layouts)
        self.stores = [_freeze(tables, eight_bits) for tables in groups]

    def __call__(self, batch: Batch) -> tf.Tensor:
        return read_values(batch, self._layouts, self.stores)


def _freeze(tables: Tables, eight_bits: bool) -> tuple[Index, ServedTable]:
    ids, records = tables.index.entries()
    admitted = np.flatnonzero(records[:, ROW])
    index = Index(1, 0)
    index.replace(ids[admitted], records[admitted, ROW, None])
    weights = tf.Variable(tables.rows.in_use(), trainable=False)
    return index, EightBitTable(weights) if eight_bits else weights
