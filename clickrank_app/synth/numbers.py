"""Draws dense and weight columns."""

import math

import numpy as np
import pyarrow as pa

from clickrank_app.profile.document import ColumnProfile
from clickrank_app.synth.source import Drawn, Setting, present

_LEVELS = np.unique(np.concatenate([np.linspace(0, 1, 201), [0.001, 0.002, 0.998, 0.999]]))


def value_range(column: ColumnProfile) -> tuple[float, float]:
    """`min` and `max`; where they are absent, what the other figures suggest, or else 0 to 1."""
    hints = list((column.quantiles or {}).values())
    if column.mean is not None:
        reach = 6 * column.std if column.std is not None else abs(column.mean) or 1
        hints += [column.mean - reach, column.mean + reach]
    if column.kind == "weight":
        hints = [max(hint, 0) for hint in hints]
    low = column.min if column.min is not None else min(hints, default=0)
    high = column.max if column.max is not None else max(hints, default=1)
    if not hints and column.max is None and low >= high:
        high = low + 1
    if not hints and column.min is None and low >= high:
        low = high - 1
    return low, high


class Numbers:
    """Values follow the quantiles; without them a beta distribution with the mean, or else a uniform one."""

    def __init__(self, column: ColumnProfile, setting: Setting) -> None:
        self._column, self._setting = column, setting
        self._low, self._high = value_range(column)
        self._width = column.width or 1
        self._levels, self._values = self._knots()
        self._bend = self._tail_bend()
        # The signal is the value's rank. A value that fills many levels takes the middle one.
        self._distinct, group = np.unique(self._values, return_inverse=True)
        ranks = np.bincount(group, self._levels) / np.bincount(group)
        self._signals = (ranks - 0.5) * math.sqrt(12)
        self.row_bytes = 48.0 * self._width
        self.learnable = float(column.kind == "dense")

    def draw(self, rng: np.random.Generator, start: int, count: int) -> Drawn:
        filled = present(self._column.missing, start, count)
        size = filled * self._width
        # One value from each of `size` equal slices of the distribution keeps a heavy tail's mean steady.
        levels = (np.arange(size) + rng.random(size)) / max(size, 1)
        if self._setting.day:
            levels **= self._setting.sway()
        if start == 0 and size > 1 and 0 < self._setting.profiled_rows <= self._setting.rows:
            levels[[0, -1]] = 0, 1
        values = self._at(levels)
        signal = np.interp(values, self._distinct, self._signals)
        if self._width > 1:
            return self._vectors(rng, values, signal, count)
        order = rng.permutation(count)
        values = np.concatenate([values, np.zeros(count - filled, values.dtype)])[order]
        signal = np.concatenate([signal, np.zeros(count - filled)])[order]
        return Drawn(pa.array(values, mask=order >= filled), signal)

    def _vectors(self, rng: np.random.Generator, values: np.ndarray, signal: np.ndarray, count: int) -> Drawn:
        order = rng.permutation(len(values))
        filled = rng.permutation(count) < len(values) // self._width
        direction = self._setting.constants().standard_normal(self._width)
        signals = np.zeros(count)
        signals[filled] = signal[order].reshape(-1, self._width) @ (direction / np.linalg.norm(direction))
        offsets = np.concatenate([[0], np.cumsum(filled)]).astype(np.int32) * self._width
        return Drawn(pa.ListArray.from_arrays(offsets, values[order], mask=pa.array(~filled)), signals)

    def _at(self, levels: np.ndarray) -> np.ndarray:
        """The values at these levels, which ascend."""
        values = np.interp(levels, self._levels, self._values)
        if self._bend != 1:
            tail = slice(np.searchsorted(levels, self._levels[-2]), None)
            along = (levels[tail] - self._levels[-2]) / (1 - self._levels[-2])
            values[tail] = self._values[-2] + (self._values[-1] - self._values[-2]) * along**self._bend
        if self._column.integer and max(-self._low, self._high) < 2**62:
            return np.clip(np.rint(values), math.ceil(self._low), math.floor(self._high)).astype(np.int64)
        return values.astype(np.float32)

    def _knots(self) -> tuple[np.ndarray, np.ndarray]:
        column, low, high = self._column, self._low, self._high
        if column.quantiles:
            levels, values = zip(*sorted(column.quantiles.items()), strict=True)
            return np.array([0, *levels, 1]), np.array([low, *values, high])
        if column.mean is None:
            margin = 0.5 if column.integer else 0  # Or the ends would be half as likely as the rest.
            return np.array([0.0, 1.0]), np.array([low - margin, high + margin])
        if column.std == 0 or not low < column.mean < high:
            return np.array([0.0, 1.0]), np.full(2, column.mean)
        from scipy.special import betaincinv  # Slow to import, and only this rare case needs it.

        centre = (column.mean - low) / (high - low)
        total = 1 / min(centre, 1 - centre)
        if column.std is not None:
            total = max(centre * (1 - centre) / (column.std / (high - low)) ** 2 - 1, 1e-3)
        return _LEVELS, low + (high - low) * betaincinv(centre * total, (1 - centre) * total, _LEVELS)

    def _tail_bend(self) -> float:
        """A straight line from the last quantile to the maximum overstates a heavy tail, and so the mean."""
        steps, rise = np.diff(self._levels), self._values[-1] - self._values[-2]
        if self._column.mean is None or len(steps) < 2 or rise <= 0:
            return 1
        without_rise = steps @ (self._values[1:] + self._values[:-1]) / 2 - steps[-1] * rise / 2
        wanted = (self._column.mean - without_rise) / (steps[-1] * rise)
        return float(1 / np.clip(wanted, 1e-3, 0.5) - 1)
