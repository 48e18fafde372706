"""The simplest baseline: each item's trailing click rate, from the rows that the model has learnt."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank import storage
from clickrank.config import Config
from clickrank.judging.figures import column_aucs
from clickrank.logs.periods.pieces import Piece
from clickrank.logs.periods.rows import Rows
from clickrank.logs.periods.sketch import row_hashes
from clickrank.mapping import inline
from clickrank.schema.task import Task
from clickrank.storage.parquet import read_table, write_table
from clickrank_steps.env import Env

_ITEM = re.compile(
    r"(item|ad|article|news|video|movie|product|sku|song|track|post|doc|content|creative|listing|candidate)s?"
    r"[ _]?(ids?)?(_inview)?",
    re.IGNORECASE,
)
_HALF_LIFE_HOURS = 48
_PRIOR_CLICKS = 2
_MOST_ITEMS, _MOST_SHARES = 200_000, 8


class ItemRates(NamedTuple):
    column: str
    uri: str
    overall: float

    def __call__(self, rows: pa.Table) -> np.ndarray:
        """Each row's smoothed rate: float32 [rows]. An item without a history has the overall rate."""
        table = _load(self.uri)
        places = pc.index_in(row_hashes(rows.select([self.column])), table["item"].combine_chunks())
        return table["rate"].take(places).fill_null(self.overall).to_numpy().astype(np.float32)


_load = functools.lru_cache(maxsize=1)(read_table)


def item_rates(learnt: Sequence[tuple[int, Rows]], config: Config, env: Env, name: str) -> ItemRates | None:
    """`learnt` has rows with their period's start. None if the log has no ids, or these rows no click."""
    learnt = [(start, rows) for start, rows in learnt if rows.rows]
    if not learnt or not (column := _item_column(learnt[-1][1], config)):
        return None
    newest = learnt[-1][0]
    pieces = [
        (p, 0.5 ** ((newest - start) / _HALF_LIFE_HOURS)) for start, rows in learnt for p in rows.pieces
    ]
    folder = storage.join(env.scratch, f"item-rates-{name}")
    shares = [(f"{folder}/{at}.parquet", pieces[at::_MOST_SHARES]) for at in range(_MOST_SHARES)][
        : len(pieces)
    ]
    # A few shares are done sooner than a runner has started.
    spread = env.map if len(pieces) > 4 * _MOST_SHARES else inline
    shown, clicks = np.sum(spread(_tally, shares, column, config.task), axis=0)
    if not clicks:
        return None
    counts, overall = _added([read_table(uri) for uri, _ in shares]), float(clicks / shown)
    rates = (counts["clicks"].to_numpy() + _PRIOR_CLICKS) / (
        counts["shown"].to_numpy() + _PRIOR_CLICKS / overall
    )
    write_table(pa.table({"item": counts["item"], "rate": rates}), uri := f"{folder}/rates.parquet")
    return ItemRates(column, uri, overall)


def _item_column(rows: Rows, config: Config) -> str | None:
    """`counters.item`, a column named like an item, or else the one that says most about a click."""
    if config.counters.item:
        return config.counters.item
    columns = config.data.of_kind("categorical")
    if named := next((column.name for column in columns if _ITEM.fullmatch(column.name)), None):
        return named
    aucs = column_aucs(rows.sample, columns, config.task.outcome(rows.sample, config.task.label))
    return max((column.name for column in columns), key=lambda name: aucs.get(name, 0), default=None)


def _tally(share: tuple[str, list[tuple[Piece, float]]], column: str, task: Task) -> tuple[float, float]:
    """Writes the share's counts by item, and returns its impressions and clicks."""
    tables: list[pa.Table] = []
    shown = clicks = 0.0
    for piece, fading in share[1]:
        rows = piece.read([column, *task.outcome_columns])
        values, weights, _ = task.outcome(rows, task.label)
        weights = fading * weights.astype(np.float64)
        own = pa.table(
            {"item": row_hashes(rows.select([column])), "shown": weights, "clicks": weights * values}
        )
        tables, shown, clicks = [_added([*tables, own])], shown + weights.sum(), clicks + weights @ values
    write_table(tables[0], share[0])
    return shown, clicks


def _added(tables: list[pa.Table]) -> pa.Table:
    """The sums of the most shown items."""
    grouped = pa.concat_tables(tables).group_by("item", use_threads=False)
    sums = grouped.aggregate([("shown", "sum"), ("clicks", "sum")]).rename_columns(
        ["item", "shown", "clicks"]
    )
    return sums.sort_by([("shown", "descending")])[:_MOST_ITEMS] if len(sums) > _MOST_ITEMS else sums
