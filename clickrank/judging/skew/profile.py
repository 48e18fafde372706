"""What a release's rows looked like in training: a small document that travels inside its export."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from clickrank.judging.bins import BINS, by_frequency, quantile_edges
from clickrank.judging.skew import distributions
from clickrank.judging.skew.counts import count_columns, is_among, is_missing, token_hashes
from clickrank.logs.periods.statistics import values_of
from clickrank.schema.columns import Column
from clickrank.storage.documents import Document

_LISTED_TOKENS = 1000
_TAIL = 0.005
_STRETCHES = 8
_TURNOVER = 0.1
# Tokens that a JSON number cannot spell: 007, 00ab, +7 and 7.0.
_PADDED = r"^(?:-?0[0-9a-fA-F]+|\+[0-9]+|-?[0-9]+\.0*)$"


class NumberProfile(BaseModel):
    edges: list[float]
    median: float
    low: float
    high: float
    """One number in a hundred lay outside `low` to `high`."""


class TokenProfile(BaseModel):
    listed: list[int]
    """The `token_hashes` of the commonest tokens, in order. None of them occurred only once."""
    example: str | None
    """The commonest token, masked."""
    unlisted_share: float
    unknown_share: float | None
    """Of the held-out rows' tokens, outside the vocabulary. None for a column without one."""
    spellings: list[float]
    """The share of each of `distributions.spellings`."""
    padded: str | None
    """A token such as 007, masked, if the column has any."""


class TrainingColumn(BaseModel):
    missing_share: float
    usual_missing_change: float = 0
    """The most that a stretch of the training rows differed from the whole."""
    numbers: NumberProfile | None = None
    tokens: TokenProfile | None = None
    shares: list[float] = []
    """Of the bins of `counts`."""
    usual_drift: float = 0
    """The most that a stretch of the training rows differed from the whole."""
    turns_over: bool = False
    """Whether new values are normal, as they are for the ids of news items or for a day's number."""

    def counts(self, values: pa.ChunkedArray) -> np.ndarray:
        """How many of these numbers, tokens or hashes fall in each of the column's bins."""
        if self.numbers:
            return distributions.number_counts(values.to_numpy(), self.numbers.edges)
        hashes = values if values.type == pa.uint32() else token_hashes(values)
        return distributions.token_counts(hashes, self.tokens.listed[:BINS] if self.tokens else [])


class TrainingProfile(Document):
    FORMAT = 2

    rows: int
    log_columns: list[Column] = []
    """All the log's columns, also those that the model does not read."""
    columns: dict[str, TrainingColumn]
    mean_score: float
    score_shares: list[float]
    """Of the held-out rows, by the bins of `distributions.SCORE_BOUNDS`."""


@dataclass(frozen=True)
class TrainingFigures:
    """All that is known of a model's training rows. An older or a pruned release lacks either part."""

    profile: TrainingProfile | None = None
    vocabularies: Mapping[str, pa.Array] = field(default_factory=dict)

    def column(self, name: str) -> TrainingColumn | None:
        return self.profile.columns.get(name) if self.profile else None

    @property
    def log_columns(self) -> list[Column]:
        return self.profile.log_columns if self.profile else []

    @functools.cached_property
    def known(self) -> dict[str, pa.Array]:
        """By column: its vocabulary or, without one, the hashes of its commonest tokens."""
        columns = self.profile.columns if self.profile else {}
        listed = {name: pa.array(c.tokens.listed, pa.uint32()) for name, c in columns.items() if c.tokens}
        return listed | dict(self.vocabularies)

    def unknown_share(self, name: str) -> float | None:
        """The share of a column's tokens that lay outside `known` in training."""
        if not (column := self.column(name)) or not column.tokens:
            return None
        return column.tokens.unknown_share if name in self.vocabularies else column.tokens.unlisted_share

    def padded_tokens(self) -> dict[str, str | None]:
        """For each column whose tokens are known: one such as 007, which no number spells, or None."""
        found = {name: _padded(tokens) for name, tokens in self.vocabularies.items()}
        for name, column in self.profile.columns.items() if self.profile else ():
            found[name] = found.get(name) or (column.tokens.padded if column.tokens else None)
        return found


def profile_rows(
    held_out: pa.Table,
    scores: np.ndarray,
    names: Iterable[str],
    vocabularies: Mapping[str, pa.Array],
    earlier: Iterable[pa.Table] = (),
) -> TrainingProfile:
    """Describes the rows of a release.

    Args:
        held_out: A sample of rows that it did not train on, in the reader's schema and the log's order.
        scores: The model's probabilities for them.
        names: The columns that the model reads.
        vocabularies: The model's tokens, for the columns that have a vocabulary.
        earlier: Samples of the rows before them, oldest first. They show which columns change by nature.
    """
    rows = pa.concat_tables([*earlier, held_out], promote_options="default")
    columns = {
        name: _profile_column(rows[name], counts.unknown_share)
        for name, counts in count_columns(held_out, names, vocabularies).items()
    }
    return TrainingProfile(
        rows=len(rows),
        columns=columns,
        mean_score=float(scores.mean()),
        score_shares=(distributions.score_counts(scores) / len(scores)).tolist(),
    )


def _profile_column(column: pa.ChunkedArray, unknown_share: float | None) -> TrainingColumn:
    missing, values = is_missing(column), values_of(column)
    stretches = np.array_split(missing, min(_STRETCHES, len(missing)))
    change = max(abs(stretch.mean() - missing.mean()) for stretch in stretches)
    profile = TrainingColumn(missing_share=missing.mean(), usual_missing_change=change)
    if len(values) < _STRETCHES:
        return profile
    if pa.types.is_floating(values.type):
        numbers = values.to_numpy()
        low, median, high = np.quantile(numbers, [_TAIL, 0.5, 1 - _TAIL], method="nearest").tolist()
        edges = quantile_edges(numbers).tolist()
        profile.numbers = NumberProfile(edges=edges, median=median, low=low, high=high)
        profile.turns_over = _turns_over(values, _new_numbers)
    elif pa.types.is_string(values.type):
        profile.tokens = _profile_tokens(values, unknown_share)
        profile.turns_over = _turns_over(values := token_hashes(values), _new_tokens)
    else:
        return profile
    whole, size = profile.counts(values), len(values) // _STRETCHES
    profile.shares = (whole / len(values)).tolist()
    profile.usual_drift = max(
        distributions.drift(profile.counts(values.slice(at * size, size)), whole, size)
        for at in range(_STRETCHES)
    )
    return profile


def _profile_tokens(tokens: pa.ChunkedArray, unknown_share: float | None) -> TokenProfile:
    distinct, counts = by_frequency(tokens)
    listed = min(_LISTED_TOKENS, np.count_nonzero(counts > 1))
    spellings = np.bincount(distributions.spellings(distinct), counts, distributions.SPELLINGS)
    return TokenProfile(
        listed=token_hashes(pa.chunked_array([distinct[:listed]])).to_pylist(),
        example=distributions.masked(distinct[0].as_py()),
        # Leave one out: a token that occurred twice would not be listed for either of its own rows.
        unlisted_share=1 - counts[:listed][counts[:listed] > 2].sum() / len(tokens),
        unknown_share=unknown_share,
        spellings=(spellings / len(tokens)).tolist(),
        padded=(padded := _padded(distinct)) and distributions.masked(padded),
    )


def _padded(tokens: pa.Array) -> str | None:
    found = tokens.filter(pc.match_substring_regex(tokens, _PADDED))
    return found[0].as_py() if len(found) else None


def _turns_over(values: pa.ChunkedArray, new: Callable[[pa.ChunkedArray, pa.ChunkedArray], float]) -> bool:
    return new(values[: len(values) // 2], values[-(len(values) // _STRETCHES) :]) > _TURNOVER


def _new_numbers(old: pa.ChunkedArray, recent: pa.ChunkedArray) -> float:
    low, high = np.quantile(old.to_numpy(), [_TAIL, 1 - _TAIL], method="nearest")
    return float(np.mean((recent.to_numpy() < low) | (recent.to_numpy() > high)))


def _new_tokens(old: pa.ChunkedArray, recent: pa.ChunkedArray) -> float:
    """Beyond Good and Turing's estimate: in a steady stream, new tokens are as common as those seen once."""
    distinct, counts = old.value_counts().flatten()
    return float(1 - is_among(recent, distinct).mean() - np.count_nonzero(counts.to_numpy() == 1) / len(old))
