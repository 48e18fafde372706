"""Which columns matter: how much log loss rises when one column's values are shuffled."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from clickrank.judging.metrics.histogram import ScoreHistogram
from clickrank.schema.task import Task

_BUDGET = 120_000
"""Rows scored for all columns together."""
_MOST_TRIALS = 96
"""Each trial scores all columns, so one for each column would take time in the square of their number."""
_FIRST_GROUPS, _PIECES = 32, 4
_THREADS = 3

_Group = tuple[str, ...]


def permutation_importance(
    sample: pa.Table,
    task: Task,
    columns: list[str],
    score: Callable[[pa.RecordBatch, Sequence[str], np.ndarray], np.ndarray],
) -> tuple[dict[str, float], dict[str, float]]:
    """By column: the rise in log loss, and the AUC, once it is shuffled. The AUC of `""` has none shuffled.

    `score` gets the rows, the names of the columns that have been shuffled, and the order they were put in.
    A wide log's columns are shuffled in groups, and the group that matters most is split again and again.
    Columns that stay in a group share its rise, and get no AUC.
    """
    random = np.random.default_rng(0)
    chosen = random.permutation(len(sample))[: _BUDGET // min(len(columns), _MOST_TRIALS)]
    rows = sample.take(chosen).combine_chunks().to_batches()[0]
    labels, _, impressions = task.outcome(rows, task.label)
    weights = impressions * task.traffic(rows)

    def without(group: _Group, order: np.ndarray) -> ScoreHistogram:
        named = zip(rows.schema.names, rows.columns, strict=True)
        shuffled = pa.record_batch([x.take(order) if name in group else x for name, x in named], rows.schema)
        return ScoreHistogram.of(labels, score(shuffled, group, order), weights, impressions)

    with ThreadPoolExecutor(_THREADS) as pool:

        def tried(groups: list[_Group]) -> dict[_Group, ScoreHistogram]:
            orders = [random.permutation(len(rows)) for _ in groups]
            return dict(zip(groups, pool.map(without, groups, orders), strict=True))

        whole = without((), np.arange(len(rows)))
        found = tried(_split(columns, len(columns) if len(columns) <= _MOST_TRIALS else _FIRST_GROUPS))
        for _ in range((_MOST_TRIALS - _FIRST_GROUPS) // _PIECES):
            if losses := {group: scores.loss for group, scores in found.items() if len(group) > 1}:
                del found[worst := max(losses, key=losses.__getitem__)]
                found |= tried(_split(worst, _PIECES))
    rises = {
        name: (scores.loss - whole.loss) / max(whole.weight, 1) / len(group)
        for group, scores in found.items()
        for name in group
    }
    alone = {"": whole} | {group[0]: scores for group, scores in found.items() if len(group) == 1}
    aucs = {name: auc for name, scores in alone.items() if (auc := scores.auc()) is not None}
    return {name: rises[name] for name in columns}, aucs


def _split(columns: Sequence[str], count: int) -> list[_Group]:
    return [tuple(columns[at::count]) for at in range(min(count, len(columns)))]
