"""Which columns matter: how much log loss rises when one column's values are shuffled."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from clickrank.metrics.histogram import row_losses

# Rows scored for all columns together, so that wide logs do not take longer.
_BUDGET = 120_000
_MIN_ROWS = 200


def permutation_importance(
    sample: pa.Table, label: str, columns: list[str], score: Callable[[pa.RecordBatch], np.ndarray]
) -> dict[str, float]:
    random = np.random.default_rng(0)
    chosen = random.permutation(len(sample))[: max(_BUDGET // len(columns), _MIN_ROWS)]
    rows = sample.take(chosen).combine_chunks().to_batches()[0]
    labels = rows[label].to_numpy()

    def loss(batch: pa.RecordBatch) -> float:
        return float(row_losses(labels, score(batch)).mean())

    base = loss(rows)
    return {
        name: loss(rows.set_column(rows.schema.get_field_index(name), name, shuffled)) - base
        for name in columns
        for shuffled in [rows[name].take(random.permutation(len(rows)))]
    }
