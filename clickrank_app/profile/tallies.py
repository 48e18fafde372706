"""Running figures for one column, in memory that does not grow with the rows."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.schema.columns import Column
from clickrank_app.profile.document import Alphabet, ColumnProfile, Lengths
from clickrank_app.profile.frequencies import Frequencies
from clickrank_app.profile.hashing import hash_numbers, hash_tokens, token_bytes

_LEVELS = np.array(
    [0.001, 0.01, *np.arange(1, 39) / 40, 0.96, 0.97, 0.98, 0.99, 0.995, 0.998, 0.999, 0.9995, 0.9998]
)
MAX_LABEL_VALUES = 1000
_AT_ONCE = 1 << 17


class _Range:
    def __init__(self) -> None:
        self.count, self.total, self.low, self.high = 0, 0.0, np.inf, -np.inf

    def add(self, values: np.ndarray) -> None:
        if len(values):
            self.count += len(values)
            self.total += float(values.sum(dtype=np.float64))
            self.low, self.high = min(self.low, float(values.min())), max(self.high, float(values.max()))


class TokenTally:
    """Any column that is not read as numbers."""

    def __init__(self, column: Column, limit: int) -> None:
        self.frequencies = Frequencies(limit)
        self.list_lengths = np.zeros(1, np.int64)
        """How many rows have a list of each length."""
        self._column = column
        self._rows = 0
        self._token_lengths = _Range()
        self._alphabet: Alphabet = "digits"

    def add(self, values: pa.Array) -> None:
        self._rows += len(values)
        if self._column.is_list:
            counts = np.bincount(values.value_lengths().to_numpy(), minlength=len(self.list_lengths))
            counts[: len(self.list_lengths)] += self.list_lengths
            self.list_lengths, values = counts, values.flatten()
        tokens = values.drop_null().cast(pa.string())
        for start in range(0, len(tokens), _AT_ONCE):
            self._add_tokens(tokens[start : start + _AT_ONCE])

    def _add_tokens(self, tokens: pa.Array) -> None:
        self.frequencies.add(hash_tokens(tokens))
        offsets, text = token_bytes(tokens)
        if self._alphabet != "text":
            not_digit = text - np.uint8(ord("0")) > 9
            if not_digit.any():
                self._alphabet = "text" if np.any(not_digit & (text - np.uint8(ord("a")) > 5)) else "hex"
        self._token_lengths.add(pc.utf8_length(tokens).to_numpy() if text.max() > 127 else np.diff(offsets))

    def profile(self) -> ColumnProfile:
        seen, lengths = self.frequencies, self._token_lengths
        fields: dict[str, Any] = {"cardinality": seen.cardinality(), "estimated": seen.estimated}
        filled = seen.total
        if seen.total:
            fields |= {"skew": seen.skew(), "alphabet": self._alphabet}
            fields["token_length"] = Lengths(min=int(lengths.low), max=int(lengths.high))
        if self._column.is_list:
            fields["separator"] = self._column.separator
            if filled := int(self.list_lengths[1:].sum()):
                found = np.flatnonzero(self.list_lengths[1:]) + 1
                fields["list_length"] = Lengths(min=found[0], max=found[-1], mean=seen.total / filled)
        return ColumnProfile(
            kind=self._column.kind,
            missing=1 - filled / self._rows,
            **fields,
            **self._column.model_dump(include={"of"}, exclude_none=True),
        )


class NumberTally:
    """A dense, weight or label column. A vector's figures are those of all its numbers together."""

    def __init__(self, column: Column, limit: int) -> None:
        self.frequencies = Frequencies(limit)
        self._column = column
        self._places = 0
        self._range = _Range()
        self._squares = 0.0
        self._integer = True
        self._sample, self._sample_limit, self._sample_rate = np.zeros(0, np.float32), limit // 2, 1.0
        self._rng = np.random.default_rng(0)
        self._values: dict[float, int] | None = {} if column.kind == "label" else None

    def add(self, values: pa.Array) -> None:
        numbers = (values.flatten() if self._column.width > 1 else values).to_numpy(zero_copy_only=False)
        self._places += len(numbers)
        for start in range(0, len(numbers), _AT_ONCE):
            self._add_numbers(numbers[start : start + _AT_ONCE])

    def _add_numbers(self, numbers: np.ndarray) -> None:
        numbers = numbers[np.isfinite(numbers)].astype(np.float32, copy=False)
        if not len(numbers):
            return
        wide, seen = numbers.astype(np.float64), self._range
        mean = wide.mean()
        # Chan's update, which keeps its precision where the mean dwarfs the deviation.
        self._squares += float(np.square(wide - mean).sum())
        if seen.count:
            self._squares += (mean - seen.total / seen.count) ** 2 / (1 / seen.count + 1 / len(wide))
        seen.add(wide)
        self._integer = self._integer and bool(np.all(numbers == np.rint(numbers)))
        self.frequencies.add(hash_numbers(wide))
        self._keep_sample(numbers)
        if self._values is not None:
            for value, count in zip(*np.unique(numbers, return_counts=True), strict=True):
                self._values[_short(value)] = self._values.get(_short(value), 0) + int(count)
            if len(self._values) > MAX_LABEL_VALUES:
                self._values = None

    def profile(self) -> ColumnProfile:
        column, seen = self._column, self._range
        fields: dict[str, Any] = {
            "missing": 1 - seen.count / self._places,
            "cardinality": self.frequencies.cardinality(),
            "estimated": self.frequencies.estimated,
        }
        if column.width > 1:
            fields |= {"width": column.width, "separator": column.separator}
        if seen.count:
            fields |= {"min": _short(seen.low), "max": _short(seen.high), "integer": self._integer}
            fields |= {"mean": seen.total / seen.count, "std": (self._squares / seen.count) ** 0.5}
            if column.kind == "label":
                fields |= {"threshold": column.threshold, "shares": self._shares()}
            else:
                levels = _LEVELS[np.minimum(_LEVELS, 1 - _LEVELS) * len(self._sample) >= 0.5]
                fields["quantiles"] = dict(zip(levels.tolist(), self._quantiles(levels), strict=True))
        return ColumnProfile(kind=column.kind, **fields)

    def _shares(self) -> dict[float, float]:
        counts = self._values
        if counts is None:  # Too many values to list: evenly spaced quantiles stand for them.
            values = self._quantiles((np.arange(MAX_LABEL_VALUES) + 0.5) / MAX_LABEL_VALUES)
            counts = {value: values.count(value) for value in values}
        total = sum(counts.values())
        return {value: count / total for value, count in sorted(counts.items())}

    def _quantiles(self, levels: np.ndarray) -> list[float]:
        ordered = np.sort(self._sample)
        return [_short(value) for value in ordered[(levels * len(ordered)).astype(np.int64)]]

    def _keep_sample(self, numbers: np.ndarray) -> None:
        """Every number so far has had the same chance to be in the sample."""
        if self._sample_rate < 1:
            count = self._rng.binomial(len(numbers), self._sample_rate)
            numbers = self._rng.choice(numbers, count, replace=False, shuffle=False)
        self._sample = np.concatenate([self._sample, numbers])
        while len(self._sample) > self._sample_limit:
            self._sample = self._sample[self._rng.random(len(self._sample), np.float32) < 0.5]
            self._sample_rate /= 2


def _short(value: float) -> float:
    """A 32-bit float with its fewest digits: 0.1 rather than 0.10000000149."""
    return float(str(np.float32(value)))
