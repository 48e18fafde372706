"""Draws the columns that depend on when a row happens: its time, its request, and items that fade."""

import datetime
import math
from abc import ABC, abstractmethod

import numpy as np
import pyarrow as pa
from scipy import special

from clickrank.logs.periods.sketch import mix
from clickrank_app.profile.document import ColumnProfile
from clickrank_app.synth.source import Drawn, Setting
from clickrank_app.synth.timeline import Moments
from clickrank_app.synth.tokens import DEFAULT_TOKEN_LENGTH, spelling_for

DEFAULT_HALF_LIFE_HOURS = 12.0
_DAY = 86_400
_OLD_SHARE, _OLD_LIFE = 0.1, 15
"""This share of the rows shows items from the archive, whose half-life is this many times longer."""
_MAX_HALF_LIVES = 100
_CANDIDATES = 4


class TimedSource(ABC):
    """Draws one column of one day from the rows' moments."""

    row_bytes = 64.0
    learnable = 0.0

    @abstractmethod
    def draw_at(self, rng: np.random.Generator, moments: Moments) -> Drawn: ...


class Times(TimedSource):
    """A time column, on a clock with no zone. People click a little more at some hours."""

    learnable = 0.2

    def __init__(self, first_day: datetime.date) -> None:
        self._origin = np.datetime64(first_day, "s")

    def draw_at(self, rng: np.random.Generator, moments: Moments) -> Drawn:
        signal = math.sqrt(2) * np.sin(4 * np.pi * moments.seconds / _DAY)
        return Drawn(pa.array(self._origin + moments.seconds), signal)


class Requests(TimedSource):
    """A group column. No two requests, on any day, have the same token."""

    def __init__(self, column: ColumnProfile, setting: Setting) -> None:
        self._spelling = spelling_for(column, (setting.day + 1) * setting.rows, setting)
        self.row_bytes = 24 + 2.0 * (column.token_length or DEFAULT_TOKEN_LENGTH).max

    def draw_at(self, rng: np.random.Generator, moments: Moments) -> Drawn:
        return Drawn(self._spelling(moments.start + moments.leaders), np.zeros(len(moments.leaders)))


class FadingItems(TimedSource):
    """A categorical column whose tokens are born at a steady pace, and shown and clicked less as they age.

    Each item also has an appeal, which moves its clicks, and a prominence, which moves its impressions.
    """

    learnable = 2.0

    def __init__(self, column: ColumnProfile, setting: Setting) -> None:
        self._per_second = (column.births or 1) / _DAY
        self._half_life = (column.half_life_hours or DEFAULT_HALF_LIFE_HOURS) * 3600
        self._earlier = math.ceil(_MAX_HALF_LIVES * self._half_life * self._per_second) + 1
        # Room for ten years, so that an item's spelling does not depend on the day.
        self._spelling = spelling_for(column, self._earlier + math.ceil((column.births or 1) * 3660), setting)
        self._salts = setting.constants().integers(1 << 62, size=2).astype(np.uint64)
        self.row_bytes = 40.0 * _CANDIDATES + 2 * (column.token_length or DEFAULT_TOKEN_LENGTH).max

    def draw_at(self, rng: np.random.Generator, moments: Moments) -> Drawn:
        shape = (len(moments.seconds), _CANDIDATES)
        lives = np.where(rng.random((shape[0], 1)) < _OLD_SHARE, _OLD_LIFE, 1)
        ages = np.minimum(rng.exponential(1 / math.log(2), shape) * lives, _MAX_HALF_LIVES) * self._half_life
        born = np.floor((moments.seconds[:, None] - ages) * self._per_second).astype(np.int64)
        shown = np.argmax(self._trait(born, 0) + rng.gumbel(size=shape), axis=1)
        items = born[np.arange(shape[0]), shown]
        # Since exposure halves with the same half-life, freshness is about uniform from 0 to 1.
        freshness = 0.5 ** ((moments.seconds - items / self._per_second) / self._half_life)
        signal = 0.8 * self._trait(items, 1) + 2 * (freshness - 0.45)
        return Drawn(self._spelling(items + self._earlier), signal)

    def _trait(self, items: np.ndarray, which: int) -> np.ndarray:
        """A standard normal number that each item keeps for life."""
        hashes = mix((items + self._earlier).astype(np.uint64) + self._salts[which])
        return special.ndtri(((hashes >> np.uint64(12)) + 0.5) / 2**52)
