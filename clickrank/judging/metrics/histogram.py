"""One model's scores, binned finely enough that AUC is as good as exact at any click rate."""

import functools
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
    clipped = np.clip(scores.astype(np.float64), _CLIP, 1 - _CLIP)
    return -np.log(np.where(labels > 0, clipped, 1 - clipped))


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
    def of(cls, labels: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> Self:
        weights = np.ones(len(labels)) if weights is None else weights.astype(np.float64)
        valid = is_probability(scores)
        scores = np.where(valid, scores, 0.5)
        bins, place = np.unique(_bins(scores), return_inverse=True)
        return cls(
            bins,
            np.bincount(place, weights * (labels > 0)),
            np.bincount(place, weights * (labels <= 0)),
            rows=len(labels),
            clicks=int(np.count_nonzero(labels)),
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

    def influences(self, labels: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """How far each of these rows pulls AUC, log loss and calibration: shape [3, rows].

        The squares, added over all rows, give each figure's variance. For AUC this is DeLong's method.
        """
        auc, loss, calibration = self.auc(), self.log_loss(), self.calibration()
        pulls = np.zeros((3, len(labels)))
        if auc is not None:
            placement = self._placements[(labels > 0).astype(int), np.searchsorted(self.bins, _bins(scores))]
            pulls[0] = (placement - auc) / np.where(
                labels > 0, self.click_weight, self.weight - self.click_weight
            )
        if loss is not None:
            pulls[1] = (row_losses(labels, scores) - loss) / self.weight
        if calibration is not None:
            pulls[2] = (scores - calibration * labels) / self.click_weight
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


def _points(xs: np.ndarray, ys: np.ndarray) -> list[tuple[float, float]]:
    return list(zip(xs.round(6).tolist(), ys.round(6).tolist(), strict=True))
