"""One model's errors on a numeric label, as sums that add up in any order."""

import dataclasses
import math
import operator
from typing import Any, Self

import numpy as np

from clickrank.judging.results import Curves


@dataclasses.dataclass(frozen=True)
class ErrorSums:
    """It answers to the same calls as a `ScoreHistogram`. The sums are weighted."""

    rows: int = 0
    clicks: int = 0
    """Rows whose label is not zero."""
    not_finite: int = 0
    weight: float = 0
    observed: float = 0
    observed_squares: float = 0
    predicted: float = 0
    squared_errors: float = 0
    absolute_errors: float = 0
    negative: int = 0
    """Labels below zero. With any, a ratio of totals says nothing."""

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        scores: np.ndarray,
        weights: np.ndarray | None = None,
        impressions: np.ndarray | None = None,
    ) -> Self:
        """All are [rows]. With `impressions` a label is the mean over them, and they count as `rows`."""
        labels, ones, valid = labels.astype(np.float64), np.ones(len(labels)), np.isfinite(scores)
        weights, impressions = (ones if x is None else x.astype(np.float64) for x in (weights, impressions))
        scores = np.where(valid, scores, labels)
        terms = ones, labels, labels**2, scores, (scores - labels) ** 2, np.abs(scores - labels)
        sums: list[Any] = [float(np.sum(weights * term)) for term in terms]
        return cls(
            round(impressions.sum()),
            round(impressions[labels != 0].sum()),
            int(np.count_nonzero(~valid)),
            *sums,
            negative=int(np.count_nonzero(labels < 0)),  # type: ignore[misc]
        )

    def __add__(self, other: "ErrorSums") -> "ErrorSums":
        return ErrorSums(*map(operator.add, dataclasses.astuple(self), dataclasses.astuple(other)))

    def figures(self) -> dict[str, float | None]:
        """By their names in `Scores`, in the order of `influences`."""
        if self.not_finite or not self.weight:
            return dict.fromkeys(("rmse", "mae", "calibration", "r2"))
        error = self.squared_errors / self.weight
        return {
            "rmse": math.sqrt(error),
            "mae": self.absolute_errors / self.weight,
            "calibration": self.predicted / self.observed if self.observed and not self.negative else None,
            "r2": 1 - error / self._variance if self._variance else None,
        }

    def influences(self, labels: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """How far each of these rows pulls each of `figures`: shape [4, rows]."""
        rmse, mae, calibration, r2 = self.figures().values()
        labels, pulls = labels.astype(np.float64), np.zeros((4, len(labels)))
        errors = scores - labels
        if rmse and mae:
            pulls[0] = (errors**2 - rmse**2) / (2 * rmse * self.weight)
            pulls[1] = (np.abs(errors) - mae) / self.weight
        if calibration is not None:
            pulls[2] = (scores - calibration * labels) / self.observed
        if r2 is not None:
            spread = (labels - self.observed / self.weight) ** 2
            pulls[3] = ((1 - r2) * spread - errors**2) / (self._variance * self.weight)
        return pulls * weights

    def curves(self) -> Curves:
        return Curves()

    @property
    def _variance(self) -> float:
        """Zero for a constant label, whatever rounding has left."""
        square = self.observed_squares / self.weight
        variance = square - (self.observed / self.weight) ** 2
        return variance if variance > 1e-12 * square else 0
