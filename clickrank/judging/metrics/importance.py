"""Which columns matter: how much log loss rises when one column's values are shuffled."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from clickrank.judging.metrics.histogram import ScoreHistogram
from clickrank.schema.task import Task

# Rows scored for all columns together, so that wide logs do not take longer.
_BUDGET = 120_000
_MIN_ROWS = 200
_THREADS = 3


def permutation_importance(
    sample: pa.Table,
    task: Task,
    columns: list[str],
    score: Callable[[pa.RecordBatch, str, np.ndarray], np.ndarray],
) -> tuple[dict[str, float], dict[str, float]]:
    """By column: the rise in log loss, and the AUC, once it is shuffled. The AUC of `""` has none shuffled.

    `score` gets the rows, the name of the column that has been shuffled, and the order that it was put in.
    """
    random = np.random.default_rng(0)
    chosen = random.permutation(len(sample))[: max(_BUDGET // len(columns), _MIN_ROWS)]
    rows = sample.take(chosen).combine_chunks().to_batches()[0]
    labels, _, impressions = task.outcome(rows, task.label)

    def without(name: str, order: np.ndarray) -> ScoreHistogram:
        shuffled = (
            rows.set_column(rows.schema.get_field_index(name), name, rows[name].take(order)) if name else rows
        )
        return ScoreHistogram.of(labels, score(shuffled, name, order), impressions, impressions)

    orders = [np.arange(len(rows)), *(random.permutation(len(rows)) for _ in columns)]
    with ThreadPoolExecutor(_THREADS) as pool:
        found = dict(zip(["", *columns], pool.map(without, ["", *columns], orders), strict=True))
    rises = {name: (found[name].loss - found[""].loss) / max(found[""].rows, 1) for name in columns}
    return rises, {name: auc for name, scores in found.items() if (auc := scores.auc()) is not None}
