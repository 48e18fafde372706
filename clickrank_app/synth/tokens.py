"""Draws categorical, multi-hot and key columns."""

import math

import numpy as np
import pyarrow as pa

from clickrank.logs.periods.sketch import mix
from clickrank_app.profile.document import ColumnProfile, Lengths
from clickrank_app.profile.hashing import hash_tokens
from clickrank_app.profile.power_law import PowerLaw
from clickrank_app.synth.source import Drawn, Setting, present
from clickrank_app.synth.spelling import Spelling, capacity

DEFAULT_CARDINALITY = 1000
DEFAULT_TOKEN_LENGTH = Lengths(min=8, max=8)
DEFAULT_LIST_LENGTH = Lengths(min=1, max=5)
LASTING_SHARE = 0.02
"""A token with a larger share of its column is never replaced by a new one."""

_EFFECTS = 16_411
_HEAD = 100
_SPELT_AHEAD = 1 << 15
_GOLDEN = (math.sqrt(5) - 1) / 2


def spelling_for(column: ColumnProfile, needed: int, setting: Setting) -> Spelling:
    """Spells at least `needed` tokens in the column's alphabet and lengths."""
    lengths = column.token_length or DEFAULT_TOKEN_LENGTH
    shortest, longest = max(lengths.min, 1), lengths.max
    # A log in another script, or a key for more rows than were measured, needs more than ASCII offers.
    while capacity(shortest, longest) < needed:
        longest += 1
    salt = int(setting.constants().integers(1 << 63))
    return Spelling(column.alphabet or "hex", shortest, longest, needed, salt)


class Tokens:
    """A categorical column."""

    def __init__(self, column: ColumnProfile, setting: Setting, per_row: float = 1) -> None:
        self.cardinality = column.cardinality or DEFAULT_CARDINALITY
        self._missing, self._setting = column.missing, setting
        self._turnover = 0 if column.of else setting.planted.new_tokens
        self._spelling = spelling_for(column, self.cardinality, setting)
        self.row_bytes = 24 + 2.0 * (column.token_length or DEFAULT_TOKEN_LENGTH).max
        self._slots = round(present(column.missing, 0, setting.rows) * per_row)

        steady = PowerLaw(self.cardinality, column.skew or 0)
        self._steady = steady
        self._lasting = int(np.sum(steady.probability > LASTING_SHARE))
        self._effects = self._plant(steady.probability[:_HEAD])
        self.learnable = float(steady.probability[:_HEAD].sum())

        self._law = PowerLaw(self.cardinality, (column.skew or 0) * setting.sway())
        covers = column.every_token is not False and self.cardinality <= self._slots
        self._unseen = self.cardinality if covers else 0
        weights = self._law.repeats(self._slots + 1e-3) if covers else self._law.probability
        self._bin_shares = weights * self._law.sizes / (weights @ self._law.sizes)
        self._stride = int(min(self.cardinality, 1 << 22) * _GOLDEN) + 1
        while math.gcd(self._stride, self.cardinality) > 1:
            self._stride += 1
        self._spelt = None
        if self.cardinality <= min(self._slots, _SPELT_AHEAD):
            self._spelt = self._spelling(self._numbers(np.arange(self.cardinality)))

    def draw(self, rng: np.random.Generator, start: int, count: int) -> Drawn:
        filled = present(self._missing, start, count)
        ranks = np.concatenate([self.ranks(rng, filled), np.full(count - filled, -1)])
        rng.shuffle(ranks)
        return self.tokens(ranks)

    def belonging_to(self, owners: pa.Array) -> Drawn:
        """For each token of another column, the token of this one that it always has."""
        salt = np.uint64(self._setting.constants().integers(1 << 62))
        levels = (mix(hash_tokens(owners.fill_null("")) + salt) >> np.uint64(11)) / 2**53
        # The lowest levels are the owners that have none.
        levels = (levels - self._missing) / max(1 - self._missing, 1e-12)
        reached = np.append(0, np.cumsum(self._steady.probability * self._steady.sizes))
        ranks = np.minimum(np.interp(levels, reached, self._steady.edges), self.cardinality - 1)
        absent = (levels < 0) | owners.is_null().to_numpy(zero_copy_only=False)
        return self.tokens(np.where(absent, -1, ranks.astype(np.int64)))

    def ranks(self, rng: np.random.Generator, count: int, last: bool = False) -> np.ndarray:
        """Unshuffled. Each token is dealt once, spread over the day; the other places are drawn freely."""
        due = self._unseen if last else -(-self._unseen * count // max(self._slots, 1))
        dealt = min(due, self._unseen, count)
        self._unseen -= dealt
        self._slots -= count
        firsts = np.arange(self._unseen, self._unseen + dealt) * self._stride % self.cardinality
        counts = rng.multinomial(count - dealt, self._bin_shares)
        free = np.repeat(self._law.edges[:-1], counts)
        if len(self._law.sizes) < self.cardinality:
            free += (rng.random(len(free)) * np.repeat(self._law.sizes, counts)).astype(np.int64)
        return np.concatenate([firsts, free])

    def tokens(self, ranks: np.ndarray) -> Drawn:
        """A rank of -1 is a missing value."""
        absent = ranks < 0
        ranks = np.maximum(ranks, 0)
        numbers = self._numbers(ranks)
        signal = np.where(absent, 0, self._effects[numbers - numbers // _EFFECTS * _EFFECTS])
        if self._spelt is not None:
            return Drawn(self._spelt.take(pa.array(ranks, mask=absent)), signal)
        _, offsets, text = self._spelling(numbers).buffers()
        valid = pa.py_buffer(np.packbits(~absent, bitorder="little"))
        return Drawn(pa.StringArray.from_buffers(len(ranks), offsets, text, valid), signal)

    def _numbers(self, ranks: np.ndarray) -> np.ndarray:
        """The token that holds each rank on this day."""
        age = self._setting.day * self._turnover
        if not age:
            return ranks
        phase = ranks * _GOLDEN
        generation = (phase - np.floor(phase) + age).astype(np.int64) * (ranks >= self._lasting)
        return ranks + generation % (self._spelling.capacity // self.cardinality) * self.cardinality

    def _plant(self, head: np.ndarray) -> np.ndarray:
        pair = self._setting.constants().standard_normal((2, _EFFECTS))
        # Centred on their own, the frequent tokens leave the click rate alone whatever their share is.
        frequent = pair[:, : len(head)]
        frequent -= (frequent @ head / head.sum())[:, None]
        spread = np.sqrt(frequent**2 @ head / head.sum())
        frequent /= np.maximum(spread, 0.5)[:, None]
        angle = self._setting.day * self._setting.planted.drift
        return (math.cos(angle) * pair[0] + math.sin(angle) * pair[1]).astype(np.float32)


class TokenLists:
    """A multi-hot column. Its lengths have the most even distribution that has the given mean."""

    def __init__(self, column: ColumnProfile, setting: Setting) -> None:
        lengths = column.list_length or DEFAULT_LIST_LENGTH
        mean = (lengths.min + lengths.max) / 2 if lengths.mean is None else lengths.mean
        self._missing, self._rows = column.missing, setting.rows
        self._lengths = np.arange(lengths.min, lengths.max + 1)
        self._cumulative = np.cumsum(tilted_shares(self._lengths, mean))
        self._shows_ends = lengths.min < mean < lengths.max
        self._items = Tokens(column, setting, per_row=mean)
        self.row_bytes = 24 + (self._items.row_bytes + 24) * mean
        self.learnable = self._items.learnable

    def draw(self, rng: np.random.Generator, start: int, count: int) -> Drawn:
        filled = present(self._missing, start, count)
        levels = (np.arange(filled) + rng.random(filled)) / max(filled, 1)
        lengths = np.zeros(count, np.int64)
        lengths[:filled] = self._lengths[np.searchsorted(self._cumulative[:-1], levels)]
        if start == 0 and filled > 1 and self._shows_ends:
            lengths[[0, filled - 1]] = self._lengths[[0, -1]]
        rng.shuffle(lengths)
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        ranks = self._items.ranks(rng, int(offsets[-1]), last=start + count == self._rows)
        rng.shuffle(ranks)
        items = self._items.tokens(ranks)
        sums = np.diff(np.concatenate([[0], np.cumsum(items.signal, dtype=np.float64)])[offsets])
        values = pa.ListArray.from_arrays(offsets.astype(np.int32), items.values)
        return Drawn(values, sums / np.maximum(lengths, 1))


def tilted_shares(lengths: np.ndarray, mean: float) -> np.ndarray:
    """Shares in proportion to exp(slope * length), with the slope that gives this mean."""
    low, high = -40.0, 40.0
    for _ in range(60):
        slope = (low + high) / 2
        shares = np.exp(slope * (lengths - lengths[-1 if slope > 0 else 0]))
        shares /= shares.sum()
        low, high = (slope, high) if shares @ lengths < mean else (low, slope)
    return shares


class Keys:
    """A column whose every row, on every day, has a token of its own."""

    learnable = 0.0

    def __init__(self, column: ColumnProfile, setting: Setting) -> None:
        self._first = setting.day * setting.rows
        self._spelling = spelling_for(column, self._first + setting.rows, setting)
        self.row_bytes = 24 + 2.0 * (column.token_length or DEFAULT_TOKEN_LENGTH).max

    def draw(self, rng: np.random.Generator, start: int, count: int) -> Drawn:
        return Drawn(self._spelling(self._first + start + np.arange(count)), np.zeros(count))


class Blanks:
    """An `ignore` column: it holds its place, empty."""

    learnable = 0.0
    row_bytes = 8.0

    def __init__(self, column: ColumnProfile, setting: Setting) -> None: ...

    def draw(self, rng: np.random.Generator, start: int, count: int) -> Drawn:
        return Drawn(pa.nulls(count, pa.string()), np.zeros(count))
