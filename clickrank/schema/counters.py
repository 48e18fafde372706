"""The counts that come with each row: what the counters knew of its ids before its period.

They are a float32 matrix [rows, width]. The first column holds the hour, since 1970, at which the counters
stood. Each counter then has ln(1 + impressions) at each half-life, the log of the id's smoothed click rate
over the overall one at each half-life, and the hours since the id was first seen.
"""

import numpy as np

from clickrank.storage.documents import Document

COUNTS = "column_0_counts"
"""The matrix's name among the graph's inputs, which no column can have there."""
NEW = -1.0
"""The age of an id that the counters have never seen."""
NO_HISTORY = -2.0
"""The age of every id while a counter has seen no period. Such a row teaches nothing about new ids."""


class CounterLayout(Document, frozen=True):
    counters: tuple[tuple[str, ...], ...]
    """The columns of each counter. One that counts a further label, and not the first, ends in its name."""
    half_lives: tuple[float, ...]
    """In hours."""
    smoothing: float
    labels: tuple[str, ...] = ()
    """The further labels that are counted."""

    def ids_of(self, counter: tuple[str, ...]) -> tuple[str, ...]:
        """The columns by whose tokens it counts."""
        return tuple(name for name in counter if name not in self.labels)

    @property
    def single_columns(self) -> tuple[str, ...]:
        """The columns that have a counter to themselves, which tells their new ids from known ones."""
        return tuple(counter[0] for counter in self.counters if len(counter) == 1)

    @property
    def values(self) -> int:
        """Columns of the matrix for each counter."""
        return 2 * len(self.half_lives) + 1

    @property
    def width(self) -> int:
        return 1 + len(self.counters) * self.values

    def place(self, counter: tuple[str, ...]) -> slice:
        first = 1 + self.counters.index(counter) * self.values
        return slice(first, first + self.values)

    def blank(self, age: float) -> np.ndarray:
        """One counter's values for an id without counts."""
        return np.array([0] * (self.values - 1) + [age], np.float32)

    def take_from(self, counts: np.ndarray, other: "CounterLayout", own: np.ndarray) -> np.ndarray:
        """`counts`, which are in the layout `other`, in this one. `own` has the counters that it lacks."""
        if (self.half_lives, self.smoothing) != (other.half_lives, other.smoothing):
            return own
        blocks = [
            counts[:, other.place(c)] if c in other.counters else own[:, self.place(c)] for c in self.counters
        ]
        return np.hstack([counts[:, :1], *blocks])
