"""What the data checks measure of a period: from its exact statistics, its sample and its sketch."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.config.data import DataConfig
from clickrank.judging.bins import BINS, bin_numbers, cells, jensen_shannon, quantile_edges
from clickrank.judging.metrics import ScoreHistogram
from clickrank.judging.results import Figures
from clickrank.logs.periods.rows import Rows
from clickrank.logs.periods.statistics import values_of
from clickrank.schema.columns import Column
from clickrank.schema.task import Outcome, Task

_MIN_VALUES = 100
"""With fewer independent values on either side, a share says more about chance than about the period."""
TURNS_OVER = 0.02
"""With more of its ids new within one period, a column holds ids that come and go."""
_MIN_EARLIER = 3
"""After fewer periods such a column has far more unknown ids than it has later."""
_MIN_CLICKS = 10


def measure(
    log: Rows,
    earlier: Sequence[Rows],
    data: DataConfig,
    later: Sequence[Rows] = (),
    *,
    with_labels: bool = True,
) -> Figures:
    """The period's figures. Drift and unknown tokens are measured against the others, nearest first."""
    task = Task.of(data.columns)
    outcome, traffic = task.outcome(log.sample, data.label), task.traffic(log.sample)
    figures = {
        "rows": (math.log(log.rows * traffic.mean()), 0.0),
        **dict(_label_figures(log, data, traffic)),
        "doubled": (log.sketch.doubled(), 0.0),
    }
    for column in data.inputs:
        found = {"missing": _missing(column, log)}
        found |= _strengths(log.sample[column.name], outcome) if with_labels else {}
        found |= _distribution(column, log, [*earlier, *later])
        # Later periods would know the period's new ids, and the next run has no later periods.
        if later and found.get("turnover", (0, 0))[0] > TURNS_OVER:
            found = {kind: figure for kind, figure in found.items() if kind not in ("unknown", "drift")}
            found |= _distribution(column, log, earlier) if len(earlier) >= _MIN_EARLIER else {}
        figures |= {f"{kind}/{column.name}": figure for kind, figure in found.items()}
    if strengths := [figure for name, figure in figures.items() if name.startswith("strength/")]:
        figures["best"] = max(strengths)
    return {name: (round(value, 5), round(error, 5)) for name, (value, error) in figures.items()}


def column_aucs(sample: pa.Table, columns: Sequence[Column], outcome: Outcome) -> dict[str, float]:
    """The AUC of each column alone."""
    found = {column.name: _strengths(sample[column.name], outcome) for column in columns}
    return {name: figures["strength"][0] for name, figures in found.items() if figures}


def _label_figures(
    log: Rows, data: DataConfig, traffic: np.ndarray
) -> Iterator[tuple[str, tuple[float, float]]]:
    """The rate of each label of clicks and, where there are several, how often each is missing.

    `traffic` says how many rows of the whole traffic each row of the sample stands for.
    """
    for label in data.labels:
        present = log.statistics[label.name].present
        if present and not label.numeric:
            # Half a click keeps the logarithm finite. The noise is that of a Poisson count.
            clicks = log.clicks(label.name) + 0.5
            clicked = log.sample[label.name].fill_null(0).to_numpy() > 0
            kept = traffic[clicked].mean() / traffic.mean() if clicked.any() else 1 / traffic.mean()
            rate = math.log(kept * clicks / max(log.impressions(label), 1)), clicks**-0.5
            yield "click_rate" if label == data.label else f"click_rate/{label.name}", rate
        if len(data.labels) > 1 and (present or label == data.label):
            yield f"missing/{label.name}", (1 - present / log.rows, 0.5 * log.rows**-0.5)


def _missing(column: Column, log: Rows) -> tuple[float, float]:
    share = 1 - log.statistics[column.name].present / log.rows
    rows = log.rows / _run_length(values_of(log.sample[column.name]))
    return share, math.sqrt((share * (1 - share) + 1 / rows) / rows)


def _run_length(values: pa.ChunkedArray) -> float:
    """How many neighbouring rows share a value, as those of one request do. They count as one observation."""
    if len(values) < 2:
        return 1.0
    counts = pc.value_counts(values).field("counts").to_numpy()
    by_chance = 1 - np.square(counts / len(values)).sum()
    changes = pc.sum(pc.not_equal(values[1:], values[:-1])).as_py()
    return max(float(by_chance * len(values) / (changes + 1)), 1.0)


def _strengths(values: pa.ChunkedArray, outcome: Outcome) -> Figures:
    """The AUC of the column alone, with each half of the rows scored by the other's click rates."""
    labels, shown = outcome.values.astype(np.float64), outcome.known.astype(np.float64)
    clicks, others = labels * shown, (1 - labels) * shown
    if min(clicks.sum(), others.sum()) < _MIN_CLICKS:
        return {}
    # The impressions of one row share its value, so they count as one observation.
    with_click, without = np.count_nonzero(clicks), np.count_nonzero(others)
    error = math.sqrt((with_click + without) / (12 * with_click * without))
    codes = _codes(values.combine_chunks())
    if not codes.any():
        return {}
    missing, scores = codes == 0, np.empty(len(labels), np.float32)
    late, rate = np.arange(len(labels)) >= len(labels) // 2, clicks.sum() / shown.sum()
    for half in (late, ~late):
        seen, clicked = (
            np.bincount(codes[~half], weights, codes.max() + 1) for weights in (shown[~half], clicks[~half])
        )
        scores[half] = ((clicked + 2 * rate) / (seen + 2))[codes[half]]
    gap = abs(np.average(missing, weights=clicks) - np.average(missing, weights=others))
    strength = ScoreHistogram.of(labels, scores, shown).auc() or 0.5
    return {"strength": (strength, error), "missing_strength": (0.5 + float(gap) / 2, error)}


def _codes(values: pa.Array) -> np.ndarray:
    """A number for each row's id or bin, and 0 where it is missing. A list goes by its first item."""
    if pa.types.is_nested(values.type):
        lengths = pc.list_value_length(values).fill_null(0).to_numpy()
        values = values.flatten().take(pa.array(np.cumsum(lengths) - lengths, mask=lengths == 0))
    return cells(values)


def _distribution(column: Column, log: Rows, others: Sequence[Rows]) -> Figures:
    now = values_of(log.sample[column.name])
    usual = [values for other in others if len(values := values_of(other.sample[column.name])) >= _MIN_VALUES]
    if not usual or (independent := len(now) / _run_length(now)) < _MIN_VALUES:
        return {}
    joined, ends = (
        pa.concat_arrays([c for v in (now, *usual) for c in v.chunks]),
        np.cumsum([len(v) for v in (now, *usual)]),
    )
    is_dense = column.kind == "dense"
    codes = (
        bin_numbers(joined.to_numpy(), quantile_edges(joined.to_numpy()[len(now) :]))
        if is_dense
        else joined.dictionary_encode().indices.to_numpy()
    )
    today, *earlier = (np.bincount(side, minlength=codes.max() + 1) for side in np.split(codes, ends[:-1]))
    figures, pooled = {}, np.sum(earlier, axis=0)
    if not is_dense:
        figures["unknown"] = today[pooled == 0].sum() / len(now), 0.5 / math.sqrt(independent)
        # What the nearest period alone suggests: the share of its later half that its first half lacks.
        first, second = np.array_split(codes[ends[0] : ends[1]], 2)
        figures["turnover"] = 1 - np.isin(second, first).mean(), 0.0
        top = np.argsort(-(today / len(now) + pooled / pooled.sum()), kind="stable")[:BINS]
        today, *earlier = (np.append(side[top], side.sum() - side[top].sum()) for side in (today, *earlier))
    # It is enough to be like one of the others: a night is not like a noon.
    figures["drift"] = min(jensen_shannon(today, side) for side in earlier), 2 / independent
    return {name: (float(value), error) for name, (value, error) in figures.items()}
