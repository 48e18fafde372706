"""Candidate against live model, overall and by slice, in two passes over their scores.

The first pass adds up histograms. The second needs those totals, and adds up the squared influences
that give the intervals. Both work on any piece of the rows, and their results add up in any order.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.config.retraining import GateConfig
from clickrank.judging.metrics import grouped
from clickrank.judging.metrics.histogram import ScoreHistogram
from clickrank.judging.metrics.regression import ErrorSums
from clickrank.judging.metrics.scored import LabelScores, labels_of
from clickrank.judging.results import Comparison, Estimate, Evaluation, Scores

MAX_SLICE_VALUES = 50
_MODELS: tuple[Literal["candidate", "live"], ...] = ("candidate", "live")


class SliceKey(NamedTuple):
    column: str | None = None
    value: str | None = None
    label: str | None = None
    """None for the first label."""


Histograms = tuple[Any, ...]
"""The candidate's `ScoreHistogram`, or `ErrorSums` for a numeric label, then any live model's."""


def commonest_values(sample: pa.ChunkedArray) -> list[str]:
    """The values that get a slice of their own."""
    counts = pa.Table.from_struct_array(pc.value_counts(sample.drop_null()))
    ranked = counts.sort_by([("counts", "descending"), ("values", "ascending")])
    return ranked["values"][:MAX_SLICE_VALUES].to_pylist()


def slice_codes(column: pa.ChunkedArray, values: list[str]) -> np.ndarray:
    """Each row's place in `values`, followed by one place for other values and one for missing ones."""
    codes = pc.index_in(column, pa.array(values, pa.string())).fill_null(len(values)).to_numpy()
    return np.where(column.is_null().to_numpy(), len(values) + 1, codes).astype(np.int16)


def tally(scored: pa.Table, slices: dict[str, list[str]]) -> Iterator[tuple[SliceKey, Histograms]]:
    """The totals of each label and slice. The module `scored` describes the table."""
    for key, rows in _by_slice(scored, slices):
        of = ErrorSums.of if rows.numeric else ScoreHistogram.of
        yield key, tuple(of(rows.values, scores, rows.weights, rows.impressions) for scores in rows.models)


def add_histograms(parts: Iterable[Histograms]) -> Histograms:
    # Smallest first: an addition costs as much as its larger side.
    ordered = sorted(filter(None, parts), key=lambda histograms: histograms[0].rows)
    return tuple(functools.reduce(operator.add, model) for model in zip(*ordered, strict=True))


def variances(
    scored: pa.Table, slices: dict[str, list[str]], totals: dict[SliceKey, Histograms]
) -> Iterator[tuple[SliceKey, np.ndarray]]:
    """Shape [3, figures]: candidate, live and their difference, by AUC, log loss, calibration and the rest.

    The rows of one group are not independent, so their influences are added before they are squared.
    """
    groups = scored["group"].to_numpy() if "group" in scored.column_names else None
    for key, rows in _by_slice(scored, slices):
        pairs = zip(totals[key], rows.models, strict=True)
        pulls = [total.influences(rows.values, scores, rows.weights) for total, scores in pairs]
        if groups is not None:
            pulls = [np.stack([np.bincount(groups[rows.places], pull) for pull in model]) for model in pulls]
        yield key, np.square([pulls[0], pulls[-1], pulls[0] - pulls[-1]]).sum(axis=2)


def compare(
    tables: Callable[[], Iterable[pa.Table]], slices: dict[str, list[str]], gate: GateConfig
) -> Evaluation:
    """All passes in this process, with one table of scores or one partition of the groups at a time."""
    totals: dict[SliceKey, Histograms] = {}
    squares: dict[SliceKey, np.ndarray] = {}
    in_groups: dict[str | None, np.ndarray] = {}
    grouped_rows = 0
    for scored in tables():
        grouped_rows += len(scored) * ("within" in scored.column_names)
        for key, histograms in tally(scored, slices):
            totals[key] = add_histograms([totals.get(key, ()), histograms])
    for key, variance in (found for scored in tables() for found in variances(scored, slices, totals)):
        squares[key] = squares.get(key, 0) + variance
    for number in range(count := math.ceil(grouped_rows / grouped.PARTITION_ROWS)):
        pieces = [own for scored in tables() for at, own in grouped.partitions(scored, count) if at == number]
        for label, sums in grouped.group_sums(pa.concat_tables(pieces), gate.ndcg_k) if pieces else ():
            in_groups[label] = in_groups.get(label, 0) + sums
    return summarize(totals, squares, gate, in_groups)


def is_gated(rows: int, clicks: int, gate: GateConfig) -> bool:
    """Whether a slice is large enough to be judged."""
    return rows >= gate.slice_min_rows and min(clicks, rows - clicks) >= gate.min_clicks


def summarize(
    totals: dict[SliceKey, Histograms],
    squares: dict[SliceKey, np.ndarray],
    gate: GateConfig,
    in_groups: Mapping[str | None, np.ndarray] | None = None,
) -> Evaluation:
    """`in_groups` has what `grouped.group_sums` gave for each label, added over the partitions."""
    keys = [SliceKey(*key) for key in totals]
    sliced = sorted(
        (key for key in keys if key.column is not None), key=lambda k: (k.column, -totals[k][0].rows, k.value)
    )
    # Bonferroni: each test of each gated slice is a chance for noise to hold a good model.
    tests = sum(
        2 * len(totals[key]) * is_gated(totals[key][0].rows, totals[key][0].clicks, gate)
        for key in sliced
        if key.column in gate.slices or not gate.slices
    )
    confidence = 1 - (1 - gate.confidence) / max(tests, 1)

    def of_label(label: str | None) -> Evaluation:
        whole, sums = SliceKey(label=label), (in_groups or {}).get(label)
        means = {} if sums is None else grouped.group_means(sums)
        return Evaluation(
            overall=_compare(whole, totals[whole], squares[whole], gate.confidence, means),
            slices=[_compare(k, totals[k], squares[k], confidence, {}) for k in sliced if k.label == label],
            curves={name: total.curves() for name, total in zip(_MODELS, totals[whole], strict=False)},
        )

    evaluation = of_label(None)
    evaluation.labels = {key.label: of_label(key.label) for key in keys if key.label and key.column is None}
    return evaluation


def _compare(
    key: SliceKey,
    totals: Histograms,
    variance: np.ndarray,
    confidence: float,
    means: Mapping[str, grouped.GroupMean],
) -> Comparison:
    figures = [
        total.figures() | {name: None if total.not_finite else m.values[at] for name, m in means.items()}
        for at, total in enumerate(totals)
    ]
    variance = np.column_stack([variance, *(mean.variances for mean in means.values())])
    margins = NormalDist().inv_cdf((1 + confidence) / 2) * np.sqrt(variance)
    candidate, *live = map(_scores, totals, figures, margins)
    comparison = Comparison(
        column=key.column, value=key.value, rows=totals[0].rows, clicks=totals[0].clicks, candidate=candidate
    )
    if live:
        changes = {
            name: _around(new - old, margin)
            for (name, new), old, margin in zip(
                figures[0].items(), figures[1].values(), margins[2], strict=True
            )
            if new is not None and old is not None
        }
        comparison.auc_change, comparison.log_loss_change = (
            changes.pop(n, None) for n in ("auc", "log_loss")
        )
        comparison.live, comparison.changes = live[0], changes
    return comparison


def _by_slice(scored: pa.Table, slices: dict[str, list[str]]) -> Iterator[tuple[SliceKey, LabelScores]]:
    for rows in labels_of(scored):
        yield SliceKey(label=rows.name), rows
        for number, (column, values) in enumerate(slices.items()):
            codes = scored[f"slice_{number}"].to_numpy()[rows.places]
            names = [*values, "(all other values)", "(missing)"]
            for code in np.unique(codes):
                yield SliceKey(column, names[code], rows.name), rows.where(codes == code)


def _scores(total: ScoreHistogram | ErrorSums, figures: dict[str, Any], margins: np.ndarray) -> Scores:
    scores = Scores(not_finite=total.not_finite)
    for (name, value), margin in zip(figures.items(), margins, strict=True):
        if value is not None and name == "calibration":
            # A ratio's errors are factors, which matters when clicks are few.
            factor = math.exp(min(margin / value, 50)) if value > 0 else 1
            scores.calibration = Estimate(value=value, low=value / factor, high=value * factor)
        elif value is not None:
            setattr(scores, name, _around(value, margin))
    return scores


def _around(value: float, margin: float) -> Estimate:
    return Estimate(value=value, low=value - margin, high=value + margin)
