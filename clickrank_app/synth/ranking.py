"""Plants what a ranker's log has beside its click: histories, slots, further labels and counts."""

import numpy as np
import pyarrow as pa
from scipy import special

from clickrank.logs.periods.sketch import mix
from clickrank_app.profile.document import ColumnProfile, Lengths
from clickrank_app.profile.hashing import hash_tokens
from clickrank_app.synth.source import Drawn
from clickrank_app.synth.tokens import Tokens

_TASTES = 40
_LENGTHS = Lengths(min=5, max=20)
_SUITED_SHARE = 0.3
_LIKENESS = 0.7
"""The correlation of a further label's planted score with the first one's."""


def draw_history(
    rng: np.random.Generator, column: ColumnProfile, items: Tokens, candidates: pa.Array
) -> Drawn:
    """Lists of the candidates' tokens. The signal, in logits, is high if one has the candidate's taste.

    Each token has one of a few dozen tastes. One such item among many hardly moves their mean embedding.
    """
    lengths, rows = column.list_length or _LENGTHS, len(candidates)
    sizes = rng.integers(lengths.min, lengths.max + 1, rows)
    pool = items.tokens(rng.integers(items.cardinality, size=max(4 * rows, 4096))).values
    tastes, wanted = _tastes(pool), _tastes(candidates)
    owners, offsets = np.repeat(np.arange(rows), sizes), np.append(0, np.cumsum(sizes))
    chosen = rng.integers(len(pool), size=len(owners))
    order = np.argsort(tastes, kind="stable")
    first, last = (np.searchsorted(tastes[order], wanted, side) for side in ("left", "right"))
    suits = (rng.random(rows) < _SUITED_SHARE) & (sizes > 0) & (last > first)
    places = offsets[:-1][suits] + rng.integers(sizes[suits])
    chosen[places] = order[rng.integers(first[suits], last[suits])]
    suited = np.bincount(owners, tastes[chosen] == wanted[owners], rows) > 0
    lists = pa.ListArray.from_arrays(offsets.astype(np.int32), pool.take(chosen))
    return Drawn(lists, (2.0 if column.effect is None else column.effect) * (suited - suited.mean()))


def draw_slots(rng: np.random.Generator, column: ColumnProfile, signals: list[np.ndarray]) -> Drawn:
    """Slots from 1 up, given by an earlier ranker with favourites of its own. The signal is in logits.

    That ranker goes by a function of the rows' signals which says nothing of their worth.
    """
    slots, favour = column.cardinality or 10, np.sin(40 * np.sum(signals, axis=0, dtype=np.float64))
    ranks = np.argsort(np.argsort(0.5 * rng.standard_normal(len(favour)) - favour))
    depth = (places := ranks * slots // len(ranks)) / max(slots - 1, 1)
    return Drawn(pa.array(places + 1), (2.0 if column.effect is None else column.effect) * (0.5 - depth))


def draw_further_label(
    rng: np.random.Generator,
    column: ColumnProfile,
    scores: np.ndarray,
    own: np.ndarray,
    given: pa.Array | None,
) -> pa.Array:
    """0 or 1 at the column's `rate`, or with a `mean` an amount. `own` is a signal that only it follows."""
    logits = 1.2 * (_LIKENESS * _standard(scores) + np.sqrt(1 - _LIKENESS**2) * _standard(own))
    can = np.ones(len(scores), bool) if given is None else given.to_numpy() > 0
    if column.mean is not None and column.max != 1:
        amounts = rng.gamma(4, special.expit(logits) / 2 * column.mean).round(2) * can
        values = amounts.astype(np.float32)
    else:
        noisy = logits + rng.logistic(size=len(logits))
        bound = np.quantile(noisy[can], 1 - (column.rate or column.mean or 0.1)) if can.any() else 0
        values = ((noisy > bound) & can).astype(np.int64)
    return pa.array(values, mask=rng.random(len(values)) < column.missing)


def _tastes(tokens: pa.Array) -> np.ndarray:
    return (mix(hash_tokens(tokens.fill_null(""))) % np.uint64(_TASTES)).astype(np.int64)


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)
