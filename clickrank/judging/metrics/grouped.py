"""Grouped AUC and NDCG: how well the rows of one request, or one user, are put in order.

A group's rows may lie in any of the scored tables. So the tables are dealt into partitions by group, and
each partition gives sums over its groups, which add up.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from clickrank.judging.metrics.scored import BASELINE, LabelScores, labels_of

FIGURES = ("group_auc", "ndcg")
PARTITION_ROWS = 1_000_000


class GroupMean(NamedTuple):
    """One figure: for the candidate, the live model, and their difference."""

    values: np.ndarray
    variances: np.ndarray


def partitions(scored: pa.Table, count: int) -> Iterator[tuple[int, pa.Table]]:
    """The rows that have a group, by the number of their partition."""
    if "within" not in scored.column_names:
        return
    hashes = scored["within"].to_numpy()
    numbers = np.where(hashes == 0, -1, (hashes % np.uint64(count)).astype(np.int64))
    unread = ("slice_", BASELINE, *["live:"] * ("live" not in scored.column_names))
    needed = scored.drop_columns([name for name in scored.column_names if name.startswith(unread)])
    for number in np.unique(numbers[numbers >= 0]).tolist():
        yield number, needed.filter(numbers == number)


def group_sums(partition: pa.Table, ndcg_k: int | None) -> Iterator[tuple[str | None, np.ndarray]]:
    """By label: for each of `FIGURES`, the sums of products of (w, w candidate, w live) and 1: [2, 4, 4]."""
    hashes = partition["within"].to_numpy()
    for rows in labels_of(partition):
        rows, sums = rows.where(rows.weights > 0), np.zeros((len(FIGURES), 4, 4))
        if len(rows.places):
            groups = np.unique(hashes[rows.places], return_inverse=True)[1]
            if not rows.numeric:
                sums[0] = _products([_aucs(groups, rows, scores) for scores in rows.models])
            gains = np.maximum(rows.values.astype(np.float64), 0)
            sums[1] = _products(_ndcgs(groups, gains, rows.models, ndcg_k))
        yield rows.name, sums


def group_means(sums: np.ndarray) -> dict[str, GroupMean]:
    """The figures that some group defines. Whole groups are the independent draws of the variances."""
    means = {}
    for name, products in zip(FIGURES, sums, strict=True):
        if weight := products[3, 0]:
            ours, theirs = products[3, 1:3] / weight
            pulls = np.array([[-ours, 1, 0], [-theirs, 0, 1], [theirs - ours, 1, -1]]) / weight
            variances = np.einsum("ij,jk,ik->i", pulls, products[:3, :3], pulls)
            means[name] = GroupMean(np.array([ours, theirs, ours - theirs]), np.maximum(variances, 0))
    return means


def _products(models: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """From each model's weight and figure for each group."""
    weights = models[0][0]
    terms = np.stack([weights, weights * models[0][1], weights * models[-1][1], np.ones(len(weights))])
    return terms @ terms.T


def _ranked(groups: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order by group and falling score, and the places in it at which the runs of tied rows begin."""
    order = np.lexsort((-scores, groups))
    changes = (np.diff(groups[order]) != 0) | (scores[order][1:] != scores[order][:-1])
    return order, np.flatnonzero(np.append(True, changes))


def _aucs(groups: np.ndarray, rows: LabelScores, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weight and the AUC of each group with both classes. A tie counts half."""
    order, runs = _ranked(groups, scores)
    weights, owners = rows.weights.astype(np.float64), groups[order][runs]
    clicks, others = (np.add.reduceat((weights * x)[order], runs) for x in (rows.values, 1 - rows.values))
    all_clicks, all_others = np.bincount(owners, clicks), np.bincount(owners, others)
    above = np.cumsum(clicks) - clicks / 2 - (np.cumsum(all_clicks) - all_clicks)[owners]
    # A lone row of counts has both classes, and no order.
    counted = (all_clicks > 0) & (all_others > 0) & (np.bincount(groups) > 1)
    rightly = np.bincount(owners, others * above)[counted]
    return (all_clicks + all_others)[counted], rightly / (all_clicks * all_others)[counted]


def _ndcgs(
    groups: np.ndarray, gains: np.ndarray, models: list[np.ndarray], k: int | None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each model: ones, and the NDCG of each group with several rows and a gain. Ties share gains."""
    sizes, in_order = np.bincount(groups), np.sort(groups)
    ranks = np.arange(len(groups)) - (np.cumsum(sizes) - sizes)[in_order]
    discounts = np.where(ranks < (k or len(groups)), 1 / np.log2(ranks + 2), 0)

    def dcg(scores: np.ndarray) -> np.ndarray:
        order, runs = _ranked(groups, scores)
        mean_gains = np.add.reduceat(gains[order], runs) / np.diff(runs, append=len(groups))
        return np.bincount(in_order[runs], mean_gains * np.add.reduceat(discounts, runs))

    ideal = dcg(gains)
    counted = (ideal > 0) & (sizes > 1)
    return [(np.ones(counted.sum()), dcg(scores)[counted] / ideal[counted]) for scores in models]
