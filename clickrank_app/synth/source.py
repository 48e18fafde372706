"""What the generators of all kinds of column share."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from clickrank_app.profile.document import Planted


@dataclass(frozen=True)
class Setting:
    """The day that a column is drawn for."""

    planted: Planted
    position: int
    """The column's place in the schema."""
    day: int
    rows: int
    """In the whole day."""
    profiled_rows: int
    """In the log that the profile measured; 0 for a schema written by hand."""

    def constants(self) -> np.random.Generator:
        """Random numbers that depend on neither the day, the number of rows nor the rows' seed."""
        return np.random.default_rng([self.planted.seed, self.position, 1])

    def sway(self) -> float:
        """A factor near 1 by which the column's distribution moves from day to day; 1 on day 0."""
        return float(np.exp(self.planted.drift * np.sin(self.day * (0.5 + self.position * 0.618 % 1))))


class Drawn(NamedTuple):
    values: pa.Array
    signal: np.ndarray
    """What the planted model sees of each value: a function of the value alone, with a mean near 0."""


class ColumnSource(Protocol):
    """Draws one column of one day, batch after batch."""

    row_bytes: float
    """About how much memory a row takes while it is drawn."""
    learnable: float
    """From 0 to 1: how much of the signal a model can learn from few rows."""

    def draw(self, rng: np.random.Generator, start: int, count: int) -> Drawn: ...


def present(missing: float, start: int, count: int) -> int:
    """How many of these rows hold a value, such that the day's missing share is exact."""
    return count - (round((start + count) * missing) - round(start * missing))
