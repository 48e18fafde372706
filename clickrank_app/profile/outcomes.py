"""Finds the features that are outcomes: recorded after the impression, so that no server knows them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy import special

from clickrank.judging.leaks import deciding_auc
from clickrank.schema.columns import Column
from clickrank_app.profile import names
from clickrank_app.profile.label_rates import HeldOutScore, cells_of, held_out_counts, held_out_score
from clickrank_app.profile.row_sample import SampledRows

DECIDES_AUC = 0.97
SUSPECT_AUC = 0.94
"""With the other features, a column this strong may reach the default of `gate.max_column_auc`."""
_NAMED_AUC = 0.6
_CHANCE = 1e-6
"""A pattern counts if chance would give it less often than this."""
_PURE, _NEARLY_PURE = 0.02, 0.15
"""How often a set of rows has the other label, as a share of how often the whole log has it."""
_FEW_TOKENS = 50
_FLAGS = (0, 1, "0", "1", "true", "false", "yes", "no")


@dataclass(frozen=True)
class Suspicion:
    evidence: str
    sure: bool
    """False where the column may be an honest feature, and only deserves a warning."""
    could_be_label: bool = False
    auc: float = 0.5
    """Of the column alone, on held-out rows."""


@dataclass(frozen=True)
class _Evidence:
    """One column of the sample, beside the label."""

    column: Column
    cells: np.ndarray
    clicks: np.ndarray
    periods: np.ndarray
    is_flag: bool
    """Whether it holds only 0 and 1, or true and false."""

    @property
    def unusual(self) -> np.ndarray:
        """The rows that do not hold the column's most frequent value."""
        return self.cells != np.bincount(self.cells).argmax()

    @property
    def is_binary(self) -> bool:
        return len(np.unique(self.cells)) == 2

    def agree(self, rows: np.ndarray, label: int, purity: float) -> bool:
        """Whether these rows all but always have this label, beyond chance."""
        other = self.clicks != label
        count, misses = int(rows.sum()), int(other[rows].sum())
        pure = misses <= purity * other.mean() * count
        return bool(count and pure and special.bdtr(misses, count, other.mean()) < _CHANCE)

    def cover(self, rows: np.ndarray, label: int) -> float:
        """The share of the rows with this label that are among `rows`."""
        return float(rows[self.clicks == label].mean())

    def in_few_periods(self, rows: np.ndarray) -> bool:
        """Whether at least half of the periods are all but free of such rows."""
        sizes = np.bincount(self.periods)
        expected = sizes * rows.mean()
        free = (expected >= 10) & (np.bincount(self.periods, rows) < 0.05 * expected)
        return bool(free.sum() >= np.count_nonzero(sizes) / 2)


def find_outcomes(sample: SampledRows, label: str, features: Sequence[Column]) -> dict[str, Suspicion]:
    """The features that decide or imply the label, or seem to, by name.

    Args:
        sample: Rows from all over the log.
        label: The name of the column of 0s and 1s.
        features: The columns to examine.
    """
    clicks = sample.column(label).to_numpy().astype(np.int64)
    if clicks.min() == clicks.max():
        return {}
    outcomes = {}
    for column in features:
        values = sample.column(column.name)
        is_flag = not pa.types.is_nested(values.type) and all(
            it in _FLAGS for it in values.unique()[:3].to_pylist()
        )
        evidence = _Evidence(column, cells_of(values), clicks, sample.periods, is_flag)
        score = held_out_score(evidence.cells, clicks)
        if found := list(_findings(evidence, score)):
            outcomes[column.name] = replace(max(found, key=lambda outcome: outcome.sure), auc=score.auc)
    return outcomes


def _findings(it: _Evidence, score: HeldOutScore) -> Iterator[Suspicion]:
    """The clearest explanations first."""
    alone = f"alone it predicts the label with AUC {score.auc:.3f} on held-out rows"
    if score.at_least >= deciding_auc(DECIDES_AUC, it.clicks.mean()):
        yield Suspicion(alone, sure=True)
    yield from _only_after_clicks(it)
    yield from _only_without_clicks(it)
    yield from _missing_tells(it)
    yield from _values_imply(it)
    yield from _named(it, score.at_least)
    if score.at_least >= deciding_auc(SUSPECT_AUC, it.clicks.mean()):
        yield Suspicion(alone, sure=False)


def _only_after_clicks(it: _Evidence) -> Iterator[Suspicion]:
    """A column that rests at one value, or is empty, unless the row was clicked: a conversion."""
    unusual = it.unusual
    rarer = min(unusual, ~unusual, key=np.sum) if it.is_binary else unusual
    for rows in (rarer, it.cells != 0):
        if it.agree(rows, 1, _NEARLY_PURE):
            what = "its rarer value" if it.is_binary else "more than its default value"
            evidence = f"{_counted(it, rows)} that hold {what if rows is rarer else 'a value'} are clicks"
            yield Suspicion(evidence, it.agree(rows, 1, _PURE), could_be_label=it.is_binary)


def _only_without_clicks(it: _Evidence) -> Iterator[Suspicion]:
    """A flag that is raised only on rows without a click, as a dismissal is."""
    if it.is_flag and it.agree(it.unusual, 0, _PURE):
        evidence = f"{_counted(it, it.unusual, 0)} that hold its rarer value are not clicks"
        yield Suspicion(evidence, sure=not it.in_few_periods(it.unusual), could_be_label=True)


def _missing_tells(it: _Evidence) -> Iterator[Suspicion]:
    """A column whose other values may be honest, but which a click, or the lack of one, empties."""
    missing = it.cells == 0
    for label, enough, word in ((1, 0.05, "clicks"), (0, 0.25, "not clicks")):
        if not it.agree(missing, label, _PURE) or (not label and it.cover(missing, 0) < 0.05):
            continue
        evidence = f"{_counted(it, missing, label)} that lack it are {word}"
        if it.in_few_periods(missing):
            yield Suspicion(f"{evidence}, though only in some periods", sure=False)
        else:
            yield Suspicion(evidence, sure=it.cover(missing, label) >= enough)


def _values_imply(it: _Evidence) -> Iterator[Suspicion]:
    """Values that mean a click in one half of the sample, and do so again in the other."""
    dense = it.column.kind == "dense"
    if not dense and it.cells.max() > _FEW_TOKENS:  # Among many ids, some users do click on everything.
        return
    rows, clicked = held_out_counts(it.cells, it.clicks)
    chosen = (it.cells != 0) & (rows >= 10) & (rows - clicked <= _PURE * (1 - it.clicks.mean()) * rows)
    # The far end of a strong numeric feature is pure too, but it holds fewer of the clicks.
    doubtful, sure = (0.4, 0.7) if dense and len(np.unique(it.cells)) > 10 else (0.05, 0.25)
    if it.agree(chosen, 1, _PURE / 2) and (cover := it.cover(chosen, 1)) >= doubtful:
        evidence = (
            f"some of its values mean a click: {_counted(it, chosen)} with them, {cover:.0%} of all clicks"
        )
        yield Suspicion(evidence, sure=cover >= sure and not it.in_few_periods(chosen))


def _named(it: _Evidence, auc: float) -> Iterator[Suspicion]:
    """A name is weak evidence, so the data must also tie the column to the label."""
    if names.is_reaction(it.column.name) and it.is_binary:
        rows = it.unusual
        table = np.bincount(2 * rows + it.clicks, minlength=4) + 0.5
        log_odds = np.log(table[0] * table[3] / (table[1] * table[2]))
        tied = abs(log_odds) >= np.log(2) and abs(log_odds) > 3 * np.sqrt(np.sum(1 / table))
        rates = f"{it.clicks[rows].mean():.0%} of its rarer value's rows are clicks"
        evidence = f"it is named like a user's reaction, and {rates}, against {it.clicks[~rows].mean():.0%}"
        yield Suspicion(evidence if tied else "it is named like a user's reaction", bool(tied), True)
    elif names.is_engagement(it.column.name) and it.column.kind == "dense":
        evidence = "it is named like a measure of what the user did next"
        tied = auc >= _NAMED_AUC
        yield Suspicion(f"{evidence}, and alone gives an AUC of over {auc:.2f}" if tied else evidence, tied)


def _counted(it: _Evidence, rows: np.ndarray, label: int = 1) -> str:
    return f"{np.sum(it.clicks[rows] == label):,} of the {rows.sum():,} sampled rows"
