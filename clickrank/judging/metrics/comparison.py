"""Candidate against live model, overall and by slice, in two passes over their scores.

The first pass adds up histograms. The second needs those totals, and adds up the squared influences
that give the intervals. Both work on any piece of the rows, and their results add up in any order.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.config.retraining import GateConfig
from clickrank.judging.metrics.histogram import ScoreHistogram
from clickrank.judging.results import Comparison, Estimate, Evaluation, Scores

MAX_SLICE_VALUES = 50
_MODELS: tuple[Literal["candidate", "live"], ...] = ("candidate", "live")


class SliceKey(NamedTuple):
    column: str | None = None
    value: str | None = None


OVERALL = SliceKey()
Histograms = tuple[ScoreHistogram, ...]
"""The candidate's, then the live model's if there is one."""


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
    """`scored` has `label`, `weight`, `candidate`, perhaps `live`, `group`, and each slice's `slice_N`."""
    for key, labels, weights, models, _ in _by_slice(scored, slices):
        yield key, tuple(ScoreHistogram.of(labels, scores, weights) for scores in models)


def add_histograms(parts: Iterable[Histograms]) -> Histograms:
    # Smallest first: an addition costs as much as its larger side.
    ordered = sorted(filter(None, parts), key=lambda histograms: histograms[0].rows)
    return tuple(sum(model, ScoreHistogram()) for model in zip(*ordered, strict=True))


def variances(
    scored: pa.Table, slices: dict[str, list[str]], totals: dict[SliceKey, Histograms]
) -> Iterator[tuple[SliceKey, np.ndarray]]:
    """Shape [3, 3]: candidate, live and their difference, by AUC, log loss and calibration.

    The rows of one group are not independent, so their influences are added before they are squared.
    """
    for key, labels, weights, models, groups in _by_slice(scored, slices):
        pulls = [total.influences(labels, s, weights) for total, s in zip(totals[key], models, strict=True)]
        if groups is not None:
            pulls = [np.stack([np.bincount(groups, pull) for pull in model]) for model in pulls]
        yield key, np.square([pulls[0], pulls[-1], pulls[0] - pulls[-1]]).sum(axis=2)


def compare(
    tables: Callable[[], Iterable[pa.Table]], slices: dict[str, list[str]], gate: GateConfig
) -> Evaluation:
    """Both passes in this process, one table of scores at a time."""
    totals: dict[SliceKey, Histograms] = {}
    squares: dict[SliceKey, np.ndarray] = {}
    for key, histograms in (found for scored in tables() for found in tally(scored, slices)):
        totals[key] = add_histograms([totals.get(key, ()), histograms])
    for key, variance in (found for scored in tables() for found in variances(scored, slices, totals)):
        squares[key] = squares.get(key, 0) + variance
    return summarize(totals, squares, gate)


def is_gated(rows: int, clicks: int, gate: GateConfig) -> bool:
    """Whether a slice is large enough to be judged."""
    return rows >= gate.slice_min_rows and min(clicks, rows - clicks) >= gate.min_clicks


def summarize(
    totals: dict[SliceKey, Histograms], squares: dict[SliceKey, np.ndarray], gate: GateConfig
) -> Evaluation:
    keys = sorted(
        (SliceKey(*key) for key in totals if key != OVERALL), key=lambda k: (k.column, -totals[k][0].rows, k)
    )
    # Bonferroni: each test of each gated slice is a chance for noise to hold a good model.
    gated = sum(
        is_gated(totals[key][0].rows, totals[key][0].clicks, gate)
        for key in keys
        if key.column in gate.slices or not gate.slices
    )
    tests = gated * (4 if len(totals[OVERALL]) > 1 else 2)
    confidence = 1 - (1 - gate.confidence) / max(tests, 1)
    return Evaluation(
        overall=_compare(OVERALL, totals[OVERALL], squares[OVERALL], gate.confidence),
        slices=[_compare(key, totals[key], squares[key], confidence) for key in keys],
        curves={name: total.curves() for name, total in zip(_MODELS, totals[OVERALL], strict=False)},
    )


def _compare(key: SliceKey, totals: Histograms, variance: np.ndarray, confidence: float) -> Comparison:
    margins = NormalDist().inv_cdf((1 + confidence) / 2) * np.sqrt(variance)
    candidate, *live = (_scores(total, margin) for total, margin in zip(totals, margins, strict=False))
    comparison = Comparison(
        **key._asdict(), rows=totals[0].rows, clicks=totals[0].clicks, candidate=candidate
    )
    if live:
        comparison.live = live[0]
        comparison.auc_change = _change(candidate.auc, live[0].auc, margins[2, 0])
        comparison.log_loss_change = _change(candidate.log_loss, live[0].log_loss, margins[2, 1])
    return comparison


def _by_slice(
    scored: pa.Table, slices: dict[str, list[str]]
) -> Iterator[tuple[SliceKey, np.ndarray, np.ndarray, list[np.ndarray], np.ndarray | None]]:
    labels, weights = scored["label"].to_numpy(), scored["weight"].to_numpy()
    models = [scored[name].to_numpy() for name in _MODELS if name in scored.column_names]
    groups = scored["group"].to_numpy() if "group" in scored.column_names else None
    yield OVERALL, labels, weights, models, groups
    for number, (column, values) in enumerate(slices.items()):
        codes = scored[f"slice_{number}"].to_numpy()
        names = [*values, "(all other values)", "(missing)"]
        for code in np.unique(codes):
            rows = codes == code
            yield (
                SliceKey(column, names[code]),
                labels[rows],
                weights[rows],
                [scores[rows] for scores in models],
                None if groups is None else groups[rows],
            )


def _scores(total: ScoreHistogram, margins: np.ndarray) -> Scores:
    scores = Scores(
        auc=_around(total.auc(), margins[0]),
        log_loss=_around(total.log_loss(), margins[1]),
        not_finite=total.not_finite,
    )
    if (ratio := total.calibration()) is not None:
        # A ratio's errors are factors, which matters when clicks are few.
        factor = math.exp(min(margins[2] / ratio, 50)) if ratio else 1
        scores.calibration = Estimate(value=ratio, low=ratio / factor, high=ratio * factor)
    return scores


def _around(value: float | None, margin: float) -> Estimate | None:
    return None if value is None else Estimate(value=value, low=value - margin, high=value + margin)


def _change(new: Estimate | None, old: Estimate | None, margin: float) -> Estimate | None:
    return _around(new.value - old.value, margin) if new and old else None
