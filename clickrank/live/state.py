"""Whether a server scores with live counts, and whether they look like those that the model trained on."""

import contextlib
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel

from clickrank import storage
from clickrank.live.counts import Buckets, counts_at
from clickrank.live.keys import live_keys
from clickrank.live.shipped import Shipped
from clickrank.schema.live import WINDOWS
from clickrank.storage.documents import DamagedError, Document

Fallback = Literal["no_feedback", "clicks_stopped", "journal_unreadable"]
_REASONS: dict[Fallback, str] = {
    "no_feedback": "no click has come to :feedback since the server started",
    "clicks_stopped": "under a third of the expected clicks come to :feedback. Check what sends them",
    "journal_unreadable": "it cannot read the journal. Check serving.feedback.journal, and the server's log",
}
_FILE = "live_counts.json"
_STALE = timedelta(minutes=10)
_MOST_TRAFFIC_FACTOR, _MOST_RATE_FACTOR, _FEW = 3, 2, 100


class CountSkew(BaseModel):
    """The last hour that the server counted, beside the last day of training."""

    impressions: int
    clicks: int
    training_impressions: tuple[int, int]
    """In the quietest and in the busiest hour."""
    training_click_rate: float

    @classmethod
    def of(cls, served: Sequence[Buckets], cutoff: int, trained: np.ndarray) -> Self:
        """`trained` is what `hourly_counts` gave for the release."""
        ((impressions, clicks),), hours = _hours(served, np.array([cutoff])), trained[:, 0]
        return cls(
            impressions=impressions,
            clicks=clicks,
            training_impressions=(hours.min(), hours.max()),
            training_click_rate=trained[:, 1].sum() / max(hours.sum(), 1),
        )

    @property
    def finding(self) -> str | None:
        (low, high), expected = self.training_impressions, self.impressions * self.training_click_rate
        if (
            high
            and not low / _MOST_TRAFFIC_FACTOR - _FEW
            <= self.impressions
            <= high * _MOST_TRAFFIC_FACTOR + _FEW
        ):
            return (
                f"The server counted {self.impressions:,} impressions in an hour, and training had "
                f"{low:,} to {high:,}. Check that it counts only shown rows, that all servers share one "
                "journal, and that the training log is no sample."
            )
        if expected > _FEW and not 1 / _MOST_RATE_FACTOR <= self.clicks / expected <= _MOST_RATE_FACTOR:
            return (
                f"The server counted a click rate of {self.clicks / self.impressions:.2%} in an hour, and "
                f"training had {self.training_click_rate:.2%}. Check what is sent to :feedback."
            )
        return None


def hourly_counts(shipped: Shipped) -> np.ndarray:
    """[24, 2] the impressions and clicks of each hour that a release carries."""
    return _hours([shipped.buckets], shipped.end - 60 * np.arange(24))


def _hours(buckets: Sequence[Buckets], ends: np.ndarray) -> np.ndarray:
    hour = 2 * WINDOWS.index(60)
    return counts_at(buckets, live_keys({}, [()], len(ends))[:, 0], ends)[:, hour : hour + 2].astype(np.int64)


class LiveState(Document):
    """What a server last wrote to the work folder, for `status`."""

    updated: datetime
    mode: Literal["live", "export"]
    reason: Fallback | None
    skew: CountSkew | None
    """Once the counts have been live for an hour."""

    def write(self, workdir: str) -> None:
        self.save(storage.join(workdir, _FILE))

    @classmethod
    def read(cls, workdir: str) -> Self | None:
        """None unless a server with a live model is running."""
        with contextlib.suppress(FileNotFoundError, DamagedError):
            if datetime.now(UTC) - (state := cls.load(storage.join(workdir, _FILE))).updated < _STALE:
                return state
        return None

    @property
    def sentence(self) -> str:
        if self.reason:
            return f"The server scores with the export's own counts, since {_REASONS[self.reason]}."
        return "The server scores with live counts."

    @property
    def alerts(self) -> list[str]:
        """Feedback is optional, so it is no fault if there has never been any."""
        found = [self.sentence] if self.reason not in (None, "no_feedback") else []
        return found + ([self.skew.finding] if self.skew and self.skew.finding else [])
