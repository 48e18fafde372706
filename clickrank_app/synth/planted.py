"""The model that decides the labels, and the best AUC that it leaves to be reached."""

import itertools

import numpy as np
import pyarrow as pa

from clickrank_app.profile.document import ColumnProfile, Planted

DEFAULT_CLICK_RATE = 0.25
_BINS = 1 << 14
_REACH = 24.0


def label_shares(column: ColumnProfile, click_rate: float | None) -> tuple[np.ndarray, np.ndarray, float]:
    """A label's values in ascending order, their shares, and the least value that counts as a click."""
    if column.shares:
        values, shares = np.array(sorted(column.shares.items())).T
    else:
        count = column.cardinality or 2
        values, shares = np.arange(count) + (column.min or 0), np.ones(count)
    threshold = column.threshold
    if threshold is None:
        threshold = 1 if set(values[:3]) <= {0, 1} and len(values) < 3 else values[len(values) // 2]
    clicks = values >= threshold
    if not column.shares and clicks.any() and not clicks.all():
        rate = DEFAULT_CLICK_RATE if click_rate is None and len(values) == 2 else click_rate
        if rate is not None:
            shares = np.where(clicks, rate / clicks.sum(), (1 - rate) / (~clicks).sum())
    return values, shares / shares.sum(), float(threshold)


class PlantedModel:
    """An ordered logit: score = scale (sum of w_i x_i + sum of w_ij x_i x_j) over the columns' signals x.

    The label is the class into which score + logistic noise falls, so with two classes the click
    probability is the sigmoid of the score less a constant.
    """

    def __init__(
        self, planted: Planted, label: ColumnProfile, click_rate: float | None, learnable: list[float]
    ) -> None:
        self._auc = planted.auc
        self._values, self._shares, self.threshold = label_shares(label, click_rate)
        self._rate = float(self._shares[self._values >= self.threshold].sum())
        if np.all(self._values == np.rint(self._values)) and np.abs(self._values).max() < 2**62:
            self._values = self._values.astype(np.int64)
        rng = np.random.default_rng([planted.seed, 0, 2])
        strength = np.array(learnable) * np.exp(0.6 * rng.standard_normal(len(learnable)))
        strongest = [at for at in np.argsort(-strength)[:12].tolist() if strength[at] > 0]
        self._pairs = list(itertools.pairwise(strongest))
        crosses = planted.crosses if self._pairs else 0
        self._main = _unit(strength * rng.choice([-1, 1], len(strength))) * np.sqrt(1 - crosses)
        crossed = np.array([strength[a] * strength[b] for a, b in self._pairs])
        self._crossed = _unit(crossed * rng.choice([-1, 1], len(crossed))) * np.sqrt(crosses)
        self._scale = 1.0
        self._cuts = np.zeros(0)

    def tune(self, signals: list[np.ndarray]) -> None:
        """Sets the scale and the classes' bounds from sample rows, to give the AUC and the shares."""
        self._scale = 1.0
        # The means of equal slices of the sorted scores stand for them all.
        sums = np.append(0, np.cumsum(np.sort(self.scores(signals))))
        bounds, step = np.linspace(0, len(sums) - 1, 513, retstep=True)
        scores = np.diff(np.interp(bounds, np.arange(len(sums)), sums)) / step
        rate = np.clip(self._rate, 1e-6, 1 - 1e-6)
        low, high = 0.0, 20.0
        for _ in range(16):
            self._scale = (low + high) / 2
            clicks = _sigmoid(self._scale * scores - _bounds(self._scale * scores, np.array([1 - rate])))
            reached = _auc(clicks, 1 - clicks) or 0.5
            low, high = (self._scale, high) if reached < self._auc else (low, self._scale)
        self._cuts = _bounds(self._scale * scores, np.cumsum(self._shares)[:-1])

    def scores(self, signals: list[np.ndarray], remix: int = 0) -> np.ndarray:
        """Each `remix` above 0 is another model, in which the columns have other strengths."""
        total = np.zeros(len(signals[0]))
        main = (
            self._main * np.random.default_rng(remix).standard_normal(len(signals)) if remix else self._main
        )
        for weight, signal in zip(main, signals, strict=True):
            total += weight * signal
        for weight, (a, b) in zip(self._crossed, self._pairs, strict=True):
            total += weight * signals[a] * signals[b]
        return self._scale * total

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Of a click, for a label of two classes."""
        return _sigmoid(scores - self._cuts[0])

    def labels(self, rng: np.random.Generator, scores: np.ndarray) -> pa.Array:
        return pa.array(self._values[np.searchsorted(self._cuts, scores + rng.logistic(size=len(scores)))])


class BestAuc:
    """The AUC of the planted model's own scores on the rows that were written."""

    def __init__(self) -> None:
        self._counts = np.zeros(2 * _BINS, np.int64)

    def add(self, scores: np.ndarray, clicks: np.ndarray) -> None:
        bins = np.clip((scores / _REACH + 1) * (_BINS / 2), 0, _BINS - 1).astype(np.int64)
        self._counts += np.bincount(bins + _BINS * clicks, minlength=2 * _BINS)

    @property
    def clicks(self) -> int:
        return int(self._counts[_BINS:].sum())

    @property
    def value(self) -> float | None:
        return _auc(self._counts[_BINS:].astype(float), self._counts[:_BINS].astype(float))


def _auc(clicks: np.ndarray, others: np.ndarray) -> float | None:
    """From the weight of each class at ascending scores."""
    pairs = clicks.sum() * others.sum()
    return float(clicks @ (np.cumsum(others) - others / 2) / pairs) if pairs else None


def _bounds(scores: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The quantiles of score + logistic noise."""
    grid = np.linspace(scores[0] - 20, scores[-1] + 20, 256)
    below = np.clip(_sigmoid(grid[:, None] - scores).mean(axis=1), 1e-12, 1 - 1e-12)
    with np.errstate(divide="ignore"):
        wanted = np.log(levels) - np.log1p(-np.minimum(levels, 1))
    return np.interp(wanted, np.log(below) - np.log1p(-below), grid, left=-np.inf, right=np.inf)


def _sigmoid(values: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(values / 2)) / 2


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / (np.linalg.norm(vector) or 1)
