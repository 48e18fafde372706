"""Which columns matter: how much log loss rises when one column's values are shuffled."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from clickrank.judging.metrics.histogram import row_losses

# Rows scored for all columns together, so that wide logs do not take longer.
_BUDGET = 120_000
_MIN_ROWS = 200
_THREADS = 3


def permutation_importance(
    sample: pa.Table, label: str, columns: list[str], score: Callable[[pa.RecordBatch], np.ndarray]
) -> dict[str, float]:
    random = np.random.default_rng(0)
    chosen = random.permutation(len(sample))[: max(_BUDGET // len(columns), _MIN_ROWS)]
    rows = sample.take(chosen).combine_chunks().to_batches()[0]
    labels = rows[label].to_numpy()

    def loss(batch: pa.RecordBatch) -> float:
        return float(row_losses(labels, score(batch)).mean())

    def loss_without(name: str, order: np.ndarray) -> float:
        return loss(rows.set_column(rows.schema.get_field_index(name), name, rows[name].take(order)))

    base, orders = loss(rows), [random.permutation(len(rows)) for _ in columns]
    with ThreadPoolExecutor(_THREADS) as pool:
        losses = pool.map(loss_without, columns, orders)
        return {name: found - base for name, found in zip(columns, losses, strict=True)}
