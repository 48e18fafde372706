"""The live block: what the traffic of the last day says about each row's ids.

It is a float32 matrix of whole numbers, with `VALUES` columns for each counter. The first counter counts
all rows. A counter has the impressions and the clicks of each window in turn, then the minutes since its
first impression of the last day, then a day and a minute less the minutes since its last. A row of zeros
means that there are no live counts, and the model then relies on the counters in the export.
"""

from typing import TypeVar

import numpy as np
from pydantic import BaseModel

from clickrank.schema.columns import Column

LIVE = "column_1_counts"
"""The block's name among the graph's inputs, which no column can have there."""
LIVE_SIGNATURE = "serving_live"
DAY = 24 * 60
WINDOWS = (10, 60, 360, DAY)
"""In minutes."""
VALUES = 2 * len(WINDOWS) + 2

Times = TypeVar("Times", int, np.ndarray)


class HistoryLayout(BaseModel, frozen=True):
    """A `sequence` column that is filled with the user's last clicked items, where a row leaves it empty."""

    column: Column
    user: str
    item: str
    minutes: int
    """Older clicks are left out."""


class LiveLayout(BaseModel, frozen=True):
    counters: tuple[tuple[str, ...], ...]
    """The columns of each counter. The first has none."""
    lag: int
    """In seconds."""
    history: HistoryLayout | None = None

    @property
    def width(self) -> int:
        return len(self.counters) * VALUES

    @property
    def columns(self) -> list[str]:
        """All that keys and histories are made from."""
        of_history = [self.history.user, self.history.item] if self.history else []
        return sorted({*of_history, *(name for counter in self.counters for name in counter)})

    def cutoff(self, milliseconds: Times) -> Times:
        """The first minute since 1970 that a request at this time does not see."""
        return (milliseconds - 1000 * self.lag) // 60_000
