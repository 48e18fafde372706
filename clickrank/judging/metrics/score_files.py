"""Computes the figures from files of scores, in shares that a `Map` spreads over its workers."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from clickrank import storage
from clickrank.config.retraining import GateConfig
from clickrank.judging.metrics import comparison, grouped
from clickrank.judging.metrics.comparison import Histograms, SliceKey
from clickrank.judging.results import Evaluation
from clickrank.mapping import Map, inline
from clickrank.storage.parquet import read_table, write_table

_MOST_SHARES = 32
_SHARE_ROWS = 500_000
"""Fewer rows are done sooner than a runner has started."""


class ScoreFile(NamedTuple):
    """The module `scored` describes its table."""

    uri: str
    rows: int
    sets: tuple[str, ...]
    """The sets of rows whose figures it counts towards. Only the first is sliced, and has groups."""
    is_sliced: bool = True
    baseline: str | None = None
    """The column that takes the live model's place. Only the first label, and rows with a score, are read."""
    ranks_only: bool = False
    """Whether that column holds no probabilities, and is squeezed between 0 and 1."""

    def read(self) -> pa.Table:
        scored = read_table(self.uri)
        if not self.baseline:
            return scored
        own = scored.select([name for name in scored.column_names if ":" not in name and name != "live"])
        if self.baseline not in scored.column_names:
            return own[:0]
        scores = scored[self.baseline].to_numpy().astype(np.float64)
        scores = 0.5 + np.tanh(np.arcsinh(scores) / 8) / 2 if self.ranks_only else scores
        return own.append_column("live", [scores.astype(np.float32)]).filter(~np.isnan(scores))


def compare_sets(
    files: Sequence[ScoreFile], slices: dict[str, list[str]], gate: GateConfig, map: Map, scratch: str
) -> dict[str, Evaluation]:
    """The figures of each set of rows."""
    rows = sum(file.rows for file in files)
    count, partitions = (
        min(math.ceil(rows / _SHARE_ROWS), _MOST_SHARES),
        math.ceil(rows / grouped.PARTITION_ROWS),
    )
    shares, map = [files[at::count] for at in range(count)], map if count > 1 else inline
    totals: dict[str, dict[SliceKey, Histograms]] = defaultdict(dict)
    dealt: dict[tuple[str, int], list[str]] = defaultdict(list)
    for tallies, uris in map(_tally, list(enumerate(shares)), slices, partitions, scratch):
        for (name, key), histograms in tallies.items():
            totals[name][key] = comparison.add_histograms([totals[name].get(key, ()), histograms])
        for place, uri in uris.items():
            dealt[place].append(uri)
    squares: dict[str, dict[SliceKey, Any]] = defaultdict(lambda: defaultdict(float))
    for name, key, variance in (one for own in map(_variances, shares, slices, dict(totals)) for one in own):
        squares[name][key] += variance
    in_groups: dict[str, dict[str | None, Any]] = defaultdict(lambda: defaultdict(float))
    for (name, _), own in zip(dealt, map(_group_sums, list(dealt.values()), gate.ndcg_k), strict=True):
        for label, sums in own:
            in_groups[name][label] += sums
    return {name: comparison.summarize(totals[name], squares[name], gate, in_groups[name]) for name in totals}


def _by_set(
    share: Sequence[ScoreFile], slices: dict[str, list[str]]
) -> Iterator[tuple[str, pa.Table, dict[str, list[str]]]]:
    for file in share:
        scored = file.read()
        for at, name in enumerate(file.sets if len(scored) else ()):
            own = scored.drop_columns([column for column in scored.column_names if at and column == "within"])
            yield name, own, slices if file.is_sliced and not at else {}


def _tally(
    item: tuple[int, Sequence[ScoreFile]], slices: dict[str, list[str]], partitions: int, scratch: str
) -> tuple[dict[tuple[str, SliceKey], Histograms], dict[tuple[str, int], str]]:
    """The share's histograms, and the files into which it has dealt its rows by their groups."""
    totals: dict[tuple[str, SliceKey], Histograms] = {}
    dealt: dict[tuple[str, int], list[pa.Table]] = defaultdict(list)
    for name, scored, own in _by_set(item[1], slices):
        for key, histograms in comparison.tally(scored, own):
            totals[name, key] = comparison.add_histograms([totals.get((name, key), ()), histograms])
        for number, rows in grouped.partitions(scored, partitions):
            dealt[name, number].append(rows)
    uris = {place: storage.join(scratch, f"{item[0]}-{at}.parquet") for at, place in enumerate(dealt)}
    for place, tables in dealt.items():
        write_table(pa.concat_tables(tables), uris[place], use_dictionary=False, compression="none")
    return totals, uris


def _variances(
    share: Sequence[ScoreFile], slices: dict[str, list[str]], totals: dict[str, dict[SliceKey, Histograms]]
) -> list[tuple[str, SliceKey, np.ndarray]]:
    found: dict[tuple[str, SliceKey], Any] = defaultdict(float)
    for name, scored, own in _by_set(share, slices):
        for key, squares in comparison.variances(scored, own, totals[name]):
            found[name, key] += squares
    return [(*place, squares) for place, squares in found.items()]


def _group_sums(uris: list[str], ndcg_k: int | None) -> list[tuple[str | None, np.ndarray]]:
    return list(grouped.group_sums(pa.concat_tables(read_table(uri) for uri in uris), ndcg_k))
