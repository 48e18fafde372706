"""One model's scores, binned finely enough that AUC is as good as exact at any click rate."""

import functools
import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from clickrank.judging.results import Curves

# A bin is a float32 less its last bits, so its width is 1 / 131,072 of its value, however small that is.
_DROPPED_BITS = 6
_CLIP = 1e-7
_CURVE_POINTS = 200
_CALIBRATION_POINTS = 15


def is_probability(scores: np.ndarray) -> np.ndarray:
    return (scores >= 0) & (scores <= 1)


def row_losses(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The cross-entropy of each row. A label between 0 and 1 is the share of its impressions clicked."""
    clipped = np.clip(scores.astype(np.float64), _CLIP, 1 - _CLIP)
    return -(labels * np.log(clipped) + (1 - labels.astype(np.float64)) * np.log1p(-clipped))


def _bins(scores: np.ndarray) -> np.ndarray:
    return np.abs(scores, dtype=np.float32).view(np.uint32) >> _DROPPED_BITS


@dataclass(frozen=True)
class ScoreHistogram:
    bins: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint32))
    positive: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """The weight of the clicks in each bin."""
    negative: np.ndarray = field(default_factory=lambda: np.zeros(0))
    rows: int = 0
    clicks: int = 0
    not_finite: int = 0
    """Rows whose score is no probability. With any, the figures are None."""
    loss: float = 0
    predicted: float = 0

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        scores: np.ndarray,
        weights: np.ndarray | None = None,
        impressions: np.ndarray | None = None,
    ) -> Self:
        """All are [rows]. With `impressions` a label is a share of them, and they count as `rows`."""
        labels, ones = labels.astype(np.float64), np.ones(len(labels))
        weights, impressions = (ones if x is None else x.astype(np.float64) for x in (weights, impressions))
        valid = is_probability(scores)
        scores = np.where(valid, scores, 0.5)
        bins, place = np.unique(_bins(scores), return_inverse=True)
        return cls(
            bins,
            np.bincount(place, weights * labels),
            np.bincount(place, weights * (1 - labels)),
            rows=round(impressions.sum()),
            clicks=round(np.sum(labels * impressions)),
            not_finite=len(labels) - int(np.count_nonzero(valid)),
            loss=float(np.sum(weights * row_losses(labels, scores))),
            predicted=float(np.sum(weights * scores)),
        )

    def __add__(self, other: "ScoreHistogram") -> "ScoreHistogram":
        joined = np.concatenate([self.bins, other.bins])
        order = np.argsort(joined, kind="stable")  # Two sorted runs: one merge.
        first = np.flatnonzero(np.diff(joined[order].astype(np.int64), prepend=-1))
        return ScoreHistogram(
            joined[order][first],
            np.add.reduceat(np.concatenate([self.positive, other.positive])[order], first),
            np.add.reduceat(np.concatenate([self.negative, other.negative])[order], first),
            rows=self.rows + other.rows,
            clicks=self.clicks + other.clicks,
            not_finite=self.not_finite + other.not_finite,
            loss=self.loss + other.loss,
            predicted=self.predicted + other.predicted,
        )

    @functools.cached_property
    def click_weight(self) -> float:
        return float(self.positive.sum())

    @functools.cached_property
    def weight(self) -> float:
        return self.click_weight + float(self.negative.sum())

    def auc(self) -> float | None:
        if self.not_finite or not 0 < self.click_weight < self.weight:
            return None
        return float(np.sum(self.positive * self._placements[1]) / self.click_weight)

    def log_loss(self) -> float | None:
        return None if self.not_finite or not self.weight else self.loss / self.weight

    def calibration(self) -> float | None:
        return None if self.not_finite or not self.click_weight else self.predicted / self.click_weight

    def pr_auc(self) -> float | None:
        """Average precision: the mean, over the clicks, of the precision at each one's score."""
        if self.not_finite or not 0 < self.click_weight < self.weight:
            return None
        return float(np.sum(self.positive * self._precisions[0]) / self.click_weight)

    def normalized_entropy(self) -> float | None:
        """Log loss over that of always predicting the click rate (He and others, 2014)."""
        if self.not_finite or not 0 < self.click_weight < self.weight:
            return None
        return self.loss / self.weight / _entropy(self.click_weight / self.weight)

    def figures(self) -> dict[str, float | None]:
        """By their names in `Scores`, in the order of `influences`."""
        figures = self.auc, self.log_loss, self.calibration, self.pr_auc, self.normalized_entropy
        return {figure.__name__: figure() for figure in figures}

    def influences(self, labels: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """How far each of these rows pulls each of `figures`: shape [5, rows].

        The squares, added over all rows, give each figure's variance. For AUC this is DeLong's method.
        """
        auc, loss, calibration, pr_auc, entropy = self.figures().values()
        labels, pulls = labels.astype(np.float64), np.zeros((5, len(labels)))
        if loss is not None:
            pulls[1] = (row_losses(labels, scores) - loss) / self.weight
        if calibration is not None:
            pulls[2] = (scores - calibration * labels) / self.click_weight
        if auc is not None and pr_auc is not None and entropy is not None:
            place, rate = np.searchsorted(self.bins, _bins(scores)), self.click_weight / self.weight
            as_other, as_click = self._placements[:, place] - auc
            pulls[0] = (labels * as_click / rate + (1 - labels) * as_other / (1 - rate)) / self.weight
            precision, raised, lowered = self._precisions[:, place]
            pulls[3] = (labels * (precision - pr_auc + raised) - lowered) / self.click_weight
            of_rate = entropy * math.log((1 - rate) / rate) * (labels - rate) / self.weight
            pulls[4] = (pulls[1] - of_rate) / _entropy(rate)
        return pulls * weights

    def curves(self) -> Curves:
        if self.auc() is None:
            return Curves()
        weights = (self.positive + self.negative)[::-1]
        scores = (self.bins << _DROPPED_BITS).view(np.float32)[::-1]
        above, clicks, predicted = (np.cumsum(x) for x in (weights, self.positive[::-1], weights * scores))

        def cuts(points: int) -> np.ndarray:
            return np.unique(np.searchsorted(above, np.linspace(0, 1, points + 1)[1:] * above[-1]))

        at, edges = cuts(_CURVE_POINTS), cuts(_CALIBRATION_POINTS)
        recall = clicks[at] / self.click_weight
        size, expected, observed = (np.diff(x[edges], prepend=0)[::-1] for x in (above, predicted, clicks))
        return Curves(
            roc=[(0, 0), *_points((above - clicks)[at] / (self.weight - self.click_weight), recall)],
            precision_recall=_points(recall, clicks[at] / above[at]),
            calibration=_points(expected / size, observed / size),
        )

    @functools.cached_property
    def _placements(self) -> np.ndarray:
        """By label and bin: the share of the other class that a row there is rightly ranked against."""
        clicks_above = self.click_weight - np.cumsum(self.positive) + self.positive / 2
        others_below = np.cumsum(self.negative) - self.negative / 2
        return np.stack([clicks_above / self.click_weight, others_below / (self.weight - self.click_weight)])

    @functools.cached_property
    def _precisions(self) -> np.ndarray:
        """By bin: its precision, and how a row there moves the summed precisions of the clicks at or below.

        That is up by the second figure if it is a click, and down by the third in any case.
        """
        clicks, rows = (np.cumsum(x[::-1])[::-1] for x in (self.positive, self.positive + self.negative))
        rows = np.where(rows > 0, rows, 1)
        shares = self.positive / rows
        return np.stack([clicks / rows, np.cumsum(shares), np.cumsum(shares * clicks / rows)])


def _entropy(rate: float) -> float:
    return -rate * math.log(rate) - (1 - rate) * math.log1p(-rate)


def _points(xs: np.ndarray, ys: np.ndarray) -> list[tuple[float, float]]:
    return list(zip(xs.round(6).tolist(), ys.round(6).tolist(), strict=True))
