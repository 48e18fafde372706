"""Each user's clicked items by minute, and the last of them before a cutoff."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.live.keys import Index, fingerprints, live_keys
from clickrank.schema.live import HistoryLayout

_NO_USER = 0


@dataclass(frozen=True)
class Clicks:
    """Made by `list_clicks`, and never changed."""

    index: Index
    items: pa.Array

    def __len__(self) -> int:
        return len(self.items)

    @property
    def nbytes(self) -> int:
        return self.index.keys.nbytes + self.index.entries.nbytes + self.items.nbytes

    def columns(self) -> tuple[np.ndarray, np.ndarray, pa.Array]:
        """Each click's user, minute and item: the arguments of `list_clicks`."""
        return self.index.keys[self.index.places], self.index.minutes, self.items

    def where(self, kept: np.ndarray) -> "Clicks":
        users, minutes, items = self.columns()
        return self if kept.all() else list_clicks(users[kept], minutes[kept], items.filter(kept))

    def since(self, minute: int) -> "Clicks":
        return self.where(self.index.minutes >= minute)

    def trimmed(self, most: int) -> "Clicks":
        """The newest `most` clicks."""
        return self if len(self) <= most else self.where(self.index.busiest(np.zeros(len(self)), most))


def user_keys(users: pa.Array) -> np.ndarray:
    """int64 [users]. Rows without a user are not one person, so they get a key that has no history."""
    keys = live_keys({"user": users}, [("user",)], len(users))[:, 0]
    return np.where(_is_present(users), keys, _NO_USER)


def list_clicks(users: np.ndarray, minutes: np.ndarray, items: pa.Array) -> Clicks:
    """`users` holds `user_keys`. The order in which one minute's clicks arrived makes no difference."""
    kept = (users != _NO_USER) & _is_present(items)
    index, items = Index.unsorted(users[kept], minutes[kept]), items.filter(kept)
    order = np.lexsort((fingerprints(items), index.entries))
    return Clicks(Index(index.keys, index.entries[order]), items.take(order))


def merge_clicks(several: Sequence[Clicks]) -> Clicks:
    users, minutes, items = zip(*(own.columns() for own in (NO_CLICKS, *several)), strict=True)
    return list_clicks(np.concatenate(users), np.concatenate(minutes), pa.concat_arrays(items))


def history_at(
    several: Sequence[Clicks], users: np.ndarray, cutoffs: np.ndarray, layout: HistoryLayout
) -> pa.ListArray:
    """Each user's last items before the cutoff, in the order of the history's column."""
    length, found = layout.column.max_length, []
    for clicks in (NO_CLICKS, *several)[bool(several) :]:
        known, bounds = clicks.index.ranges(users, cutoffs, (0, layout.minutes))
        entries = bounds[:, :1] - np.arange(length, 0, -1)
        row, slot = np.nonzero(entries >= bounds[:, 1:])
        entries = entries[row, slot]
        found.append((known[row], clicks.index.minutes_at(entries), clicks.items.take(entries)))
    rows, minutes = (np.concatenate([own[at] for own in found]) for at in (0, 1))
    items = pa.concat_arrays([own[2] for own in found])
    order = np.lexsort((fingerprints(items), minutes, rows)) if len(found) > 1 else np.arange(len(rows))
    counts = np.bincount(rows, minlength=len(users))
    lengths, ends = np.minimum(counts, length), np.cumsum(counts)
    offsets = np.append(0, np.cumsum(lengths))
    slots = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)
    newest_last = layout.column.order == "newest_last"
    places = (
        np.repeat(ends - lengths, lengths) + slots if newest_last else np.repeat(ends - 1, lengths) - slots
    )
    return pa.ListArray.from_arrays(offsets.astype(np.int32), items.take(order[places]))


def with_history(rows: pa.RecordBatch, layout: HistoryLayout, lists: pa.Array) -> pa.RecordBatch:
    """`rows` with `lists` as their history. A history that a row has already wins."""
    name = layout.column.name
    if name not in rows.schema.names:
        return rows.append_column(name, lists)
    has_one = pc.greater(pc.list_value_length(rows[name]).fill_null(0), 0)
    filled = pc.if_else(has_one, rows[name], lists.cast(rows[name].type))
    return rows.set_column(rows.schema.get_field_index(name), name, filled)


def _is_present(ids: pa.Array) -> np.ndarray:
    return pc.binary_length(ids).to_numpy(zero_copy_only=False) > 0


NO_CLICKS = list_clicks(np.zeros(0, np.int64), np.zeros(0, np.int64), pa.array([], pa.string()))
