"""Compares two versions that served side by side, from the request log's rows."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from clickrank.judging.metrics.histogram import ScoreHistogram, row_losses
from clickrank.judging.results import Estimate
from clickrank.logs import request_log as log

_DEVIATIONS = 1.96
_MIN_CLUSTERS = 30


class VersionFigures(BaseModel):
    """One version on the rows that it scored. The figures that need labels are None without them."""

    version: int
    requests: int
    rows: int
    mean_score: float | None = None
    click_rate: float | None = None
    auc: float | None = None
    log_loss: float | None = None
    calibration: float | None = None


class VersionComparison(BaseModel):
    """A change is the second version's figure less the live one's, with its 95% interval."""

    mode: Literal["shadow", "share"]
    live: VersionFigures
    second: VersionFigures
    mean_score_gap: float | None = None
    """In shadow: the mean distance between a row's two scores."""
    same_best: float | None = None
    """In shadow: the share of requests with several rows in which both put the same row first."""
    log_loss_change: Estimate | None = None
    click_rate_change: Estimate | None = None
    """On a share: what the second version's answers did to the clicks."""

    @property
    def sentence(self) -> str:
        """The figure that says most, of those that are known."""
        if change := self.click_rate_change or self.log_loss_change:
            name = "click rate" if self.click_rate_change else "log loss"
            figure = f"{name} {change.value:+.4f} ({change.low:+.4f} to {change.high:+.4f})"
        else:
            figure = f"{self.second.rows:,} rows, too few or without labels yet"
        place = "in shadow of" if self.mode == "shadow" else "beside"
        return f"version {self.second.version} {place} {self.live.version}: {figure}"


def compare_versions(rows: pa.Table, clicked: np.ndarray | None = None) -> list[VersionComparison]:
    """A comparison for each pair of versions that served together, the latest first.

    Args:
        rows: As `request_log.newest_rows` gives them.
        clicked: [rows] their labels, once `join` has made them.
    """
    rows = rows.select(log.OWN_COLUMNS.names).append_column("request", [log.request_numbers(rows)])
    if clicked is not None:
        rows = rows.append_column("clicked", [clicked.astype(np.float64)])
    rows = rows.filter(rows[log.SECOND_VERSION].is_valid())
    pairs = rows.group_by([log.LIVE_VERSION, log.SECOND_VERSION]).aggregate([(log.TIME, "max")])
    found = []
    for pair in pairs.sort_by([(f"{log.TIME}_max", "descending")]).to_pylist():
        live, second = pair[log.LIVE_VERSION], pair[log.SECOND_VERSION]
        both = rows.filter((pc.field(log.LIVE_VERSION) == live) & (pc.field(log.SECOND_VERSION) == second))
        shadowed = both.filter(both[log.SHADOW_SCORE].is_valid())
        found.append(_in_shadow(shadowed, live, second) if len(shadowed) else _on_share(both, live, second))
    return found


def _in_shadow(rows: pa.Table, live: int, second: int) -> VersionComparison:
    ours, theirs, requests = (rows[name].to_numpy() for name in (log.SCORE, log.SHADOW_SCORE, "request"))
    _, starts, sizes = np.unique(requests, return_index=True, return_counts=True)
    best = [np.lexsort((-scores, requests))[starts[sizes > 1]] for scores in (ours, theirs)]
    comparison = VersionComparison(
        mode="shadow",
        live=_figures(live, rows, ours),
        second=_figures(second, rows, theirs),
        mean_score_gap=np.abs(theirs - ours).mean(),
        same_best=(best[0] == best[1]).mean() if len(best[0]) else None,
    )
    if "clicked" in rows.column_names:
        labels = rows["clicked"].to_numpy()
        comparison.log_loss_change = _change(
            _mean(row_losses(labels, theirs) - row_losses(labels, ours), requests)
        )
    return comparison


def _on_share(rows: pa.Table, live: int, second: int) -> VersionComparison:
    # Requests without the key all go to the live version, so they would bias its side.
    keyed = rows.filter(rows[log.CLUSTER].is_valid())
    rows = keyed if len(keyed) else rows
    arms = [rows.filter(pc.field(log.VERSION) == version) for version in (second, live)]
    scores = [arm[log.SCORE].to_numpy() for arm in arms]
    comparison = VersionComparison(
        mode="share", live=_figures(live, arms[1], scores[1]), second=_figures(second, arms[0], scores[0])
    )
    if "clicked" in rows.column_names and len(keyed):
        labels, clusters = ([arm[name].to_numpy() for arm in arms] for name in ("clicked", log.CLUSTER))
        comparison.click_rate_change = _change(*map(_mean, labels, clusters))
        comparison.log_loss_change = _change(*map(_mean, map(row_losses, labels, scores), clusters))
    return comparison


def _figures(version: int, rows: pa.Table, scores: np.ndarray) -> VersionFigures:
    figures = VersionFigures(version=version, requests=len(rows["request"].unique()), rows=len(rows))
    if not len(rows):
        return figures
    figures.mean_score = float(scores.mean())
    if "clicked" in rows.column_names:
        labels = rows["clicked"].to_numpy()
        seen = ScoreHistogram.of(labels, scores)
        figures.click_rate = float(labels.mean())
        figures.auc, figures.log_loss, figures.calibration = seen.auc(), seen.log_loss(), seen.calibration()
    return figures


def _mean(values: np.ndarray, cluster_of: np.ndarray) -> tuple[float, float] | None:
    """The mean and its variance, where whole clusters are drawn. None for too few of them."""
    clusters, members = np.unique(cluster_of, return_inverse=True)
    if len(clusters) < _MIN_CLUSTERS:
        return None
    deviations = np.bincount(members, values - values.mean()) / len(values)
    return float(values.mean()), float(np.square(deviations).sum() * len(clusters) / (len(clusters) - 1))


def _change(
    after: tuple[float, float] | None, before: tuple[float, float] | None = (0, 0)
) -> Estimate | None:
    if after is None or before is None:
        return None
    value, margin = after[0] - before[0], _DEVIATIONS * (after[1] + before[1]) ** 0.5
    return Estimate(value=value, low=value - margin, high=value + margin)
