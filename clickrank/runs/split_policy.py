"""How a log's rows are split between training and the gate."""

import os
from typing import Literal, Self

from pydantic import BaseModel

from clickrank.config import Config
from clickrank.logs.periods.window import Window


class SplitPolicy(BaseModel, frozen=True):
    held: Literal["share", "tail", "periods"]
    """What the gate gets: a hashed share of a period's requests, its latest rows, or the newest periods."""
    fraction: float
    trains_later: bool
    """Whether a period trains as it arrives, and its holdout once that has left the validation set."""
    hours: int | None
    """The length of a period. None for a log without periods, which always trains from scratch."""

    @classmethod
    def of(cls, config: Config, logs: Window) -> Self:
        window = config.window
        if not (logs.days or logs.by_time):
            # The last rows of a table that is partitioned by country are one country, not the latest.
            partitions = {os.path.dirname(uri) for uri in logs.undated if "=" in uri.split("/")[-2]}
            is_ordered = config.task.time or len(partitions) < 2
            return cls(
                held="tail" if is_ordered else "share",
                fraction=window.eval_fraction,
                trains_later=False,
                hours=None,
            )
        if not window.learn_newest:
            return cls(held="periods", fraction=1, trains_later=False, hours=window.hours)
        return cls(
            held=window.holdout, fraction=window.holdout_fraction, trains_later=True, hours=window.hours
        )

    @property
    def has_periods(self) -> bool:
        return self.hours is not None

    @property
    def outlives_bad_files(self) -> bool:
        """Whether an empty, unreadable or too small period is passed over. Otherwise it stops the run."""
        return self.trains_later or (self.hours or 24) < 24
