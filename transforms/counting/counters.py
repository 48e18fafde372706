"""Counters: each id's impressions and clicks, which fade with time, and the hour at which it was first seen.

Parts are tallied apart. Each counter then takes the periods in order, and notes what it knew of a period's
ids before it adds that period. So a row's counts hold nothing from its own period or a later one.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from clickrank import storage
from clickrank.logs.periods.pieces import Piece
from clickrank.schema.counters import NEW, NO_HISTORY, CounterLayout
from clickrank.schema.task import Task
from clickrank.storage.store import digest

KeysOf = Callable[[pa.RecordBatch, CounterLayout], np.ndarray]
"""Gives the rows' keys as the model makes them: int64 [rows, counters], none negative."""
_MERGE_ROWS = 2_000_000
_FILTER_BYTES_PER_KEY, _FILTER_BYTES = 8, (1 << 16, 1 << 28)


class Tally(NamedTuple):
    keys: np.ndarray
    """int64 [ids], sorted."""
    sums: np.ndarray
    """[ids, 2 H]: impressions at each half-life, then clicks."""
    first: np.ndarray

    @classmethod
    def added(cls, tallies: Sequence["Tally"]) -> Self:
        """One row for each key."""
        keys, sums, first = map(np.concatenate, zip(*tallies, strict=True))
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        sums, first = np.add.reduceat(sums[order], starts), np.minimum.reduceat(first[order], starts)
        return cls(keys[order][starts], sums, first)

    def trimmed(self, most: int, evicted: np.ndarray) -> tuple["Tally", np.ndarray]:
        """The `most` ids that lead in impressions at the longest half-life, and `evicted` with the others.

        `evicted` is a Bloom filter with one bit an id. It is empty until the first id is evicted.
        """
        if len(self.keys) <= most:
            return self, evicted
        worth = self.sums[:, self.sums.shape[1] // 2 - 1] if self.sums.size else self.first
        kept, dropped = np.split(np.argsort(-worth, kind="stable"), [most])
        size = len(evicted) or np.clip(most * _FILTER_BYTES_PER_KEY, *_FILTER_BYTES)
        evicted, keys = np.pad(evicted, (0, size - len(evicted))), self.keys[dropped]
        np.bitwise_or.at(evicted, (keys >> 3) % size, (1 << (keys & 7)).astype(np.uint8))
        return Tally(*(values[np.sort(kept)] for values in self)), evicted

    def oldest(self, hour: float) -> float:
        """When the oldest id was first seen. An evicted id's own hour is lost, so it is given this one."""
        return float(self.first.min(initial=hour))


class CounterState(NamedTuple):
    ids: Tally
    evicted: np.ndarray
    """The filter of `Tally.trimmed`."""
    hour: float
    taken: int
    """How many periods it has added."""


class CountedPart(NamedTuple):
    piece: Piece
    adds: bool
    """False for held-out rows, which only read the counters."""
    trains: bool


class CountedPeriod(NamedTuple):
    start: int
    """The hour that names it."""
    end: float
    """In hours since 1970."""
    parts: list[CountedPart]
    is_read: bool
    """Whether any of its rows train or judge, and so need their counts."""


@dataclass(frozen=True)
class Counting:
    """One run's advance of all counters. It is handed to Beam's workers, and holds no counts."""

    task: Task
    layout: CounterLayout
    max_keys: int
    period_hours: int
    periods: list[CountedPeriod]
    keys_of: KeysOf
    resume: int
    """The parent's counters hold the periods before this one, but for the rows that train now."""
    earlier_dir: str | None
    """The parent's `base_dir`, from which a counter that is there goes on."""
    settled: int
    """The periods before this one are added whole. The next run starts there, to add the holdouts."""
    folder: str
    base_dir: str
    scratch: str

    def continues(self, counter: int) -> bool:
        """Whether the parent has this counter. A new one starts from the window's first period."""
        return bool(self.earlier_dir and storage.is_file(base_uri(self.earlier_dir, self.layout, counter)))

    def tally(self, period: int, part: int) -> None:
        task, layout, end = self.task, self.layout, self.periods[period].end
        names = {name for counter in layout.counters for name in counter}
        names |= {*task.outcome_columns, *([task.time.name] if task.time else [])}
        rows = self.periods[period].parts[part].piece.read(sorted(names))
        hours = np.full(len(rows), end - self.period_hours / 2)
        if task.time:
            hours = np.minimum(rows[task.time.name].cast(pa.int64()).to_numpy() / 3.6e6, end)
        fading, sums = 0.5 ** ((end - hours)[:, None] / np.array(layout.half_lives)), {}
        for label in (task.label, *(label for label in task.further if label.name in layout.labels)):
            values, weights, _ = task.outcome(rows, label)
            sums[label.name] = np.hstack([shown := weights[:, None] * fading, shown * values[:, None]])
        arrays: dict[str, np.ndarray] = {}
        for at, keys in enumerate(self.keys_of(rows.to_batches()[0], layout).T):
            own = sums.get(layout.counters[at][-1], sums[task.label.name])
            arrays |= {
                f"{at}.{name}": x for name, x in Tally.added([Tally(keys, own, hours)])._asdict().items()
            }
        _save(self._scratch(f"tally-{period}-{part}"), arrays)

    def advance(self, counter: int) -> None:
        """Takes one counter through the periods. It holds up to three times `max_keys` ids, and a merge."""
        state, unsettled = self._start(counter), dict[str, object]()
        resume = self.resume if self.continues(counter) else 0
        for at, period in enumerate(self.periods):
            if at == self.settled:
                self._save_base(counter, state)
            if at < resume and not period.is_read:
                continue
            state = state if state.taken else state._replace(hour=period.end - self.period_hours)
            ids, evicted, hour, _ = state
            asked, waiting = np.zeros(len(ids.keys), bool), []
            for number, part in enumerate(period.parts):
                tally = Tally(
                    *_load(self._scratch(f"tally-{at}-{number}"), [f"{counter}.{n}" for n in Tally._fields])
                )
                places, found = find(ids.keys, tally.keys)
                asked[places[found]] = True
                returns = ~found & was_evicted(state.evicted, tally.keys)
                if part.trains or (part.adds and at >= resume):
                    waiting.append(tally._replace(first=np.where(returns, ids.oldest(hour), tally.first)))
                if sum(len(piece.keys) for piece in waiting[1:]) > _MERGE_ROWS:
                    merged, evicted = Tally.added(waiting).trimmed(2 * self.max_keys, evicted)
                    waiting = [merged]
            if period.is_read:
                _save(_known_uri(self.folder, period.start, counter), self._table(state, asked))
            added = Tally.added([Tally(*(values[:0] for values in ids)), *waiting])
            state = self._with(state._replace(evicted=evicted), added, period.end)
            if at >= self.settled:
                unsettled |= {
                    f"{period.start}.{name}": x for name, x in (added._asdict() | {"end": period.end}).items()
                }
        if self.settled >= len(self.periods):
            self._save_base(counter, state)
        _save(_unsettled_uri(base_uri(self.base_dir, self.layout, counter)), unsettled)
        # After one period the model has met no counts yet, so it must not be served any.
        state = state._replace(taken=state.taken - 1)
        _save(
            served_uri(self.folder, counter),
            self._table(state, np.full(len(state.ids.keys), state.taken > 0)),
        )

    def _start(self, counter: int) -> CounterState:
        uri, evicted = base_uri(str(self.earlier_dir), self.layout, counter), np.zeros(0, np.uint8)
        if not self.continues(counter):
            sums = np.zeros((0, 2 * len(self.layout.half_lives)))
            return CounterState(Tally(np.zeros(0, np.int64), sums, np.zeros(0)), evicted, 0, 0)
        *arrays, hour, taken = _load(uri, [*Tally._fields, "hour", "taken"])
        if storage.is_file(_evicted_uri(uri)):
            [evicted] = _load(_evicted_uri(uri), ["evicted"])
        state = CounterState(Tally(*arrays), evicted, float(hour), int(taken))
        if storage.is_file(
            _unsettled_uri(uri)
        ):  # After a gap the window lacks periods that the base lacks too.
            with storage.open_read(_unsettled_uri(uri)) as stream, np.load(stream) as stored:
                starts = {int(name.removesuffix(".end")) for name in stored if name.endswith(".end")}
                for start in sorted(starts - {period.start for period in self.periods}):
                    tally = Tally(*(stored[f"{start}.{name}"] for name in Tally._fields))
                    state = self._with(state, tally, float(stored[f"{start}.end"]))
        return state

    def _with(self, state: CounterState, tally: Tally, end: float) -> CounterState:
        """The state with one more period, whose tally stands at the hour `end`."""
        hour, half_lives = max(end, state.hour), np.tile(self.layout.half_lives, 2)
        sides = ((state.ids, state.hour), (tally, end))
        faded = [side._replace(sums=side.sums * 0.5 ** ((hour - then) / half_lives)) for side, then in sides]
        return CounterState(*Tally.added(faded).trimmed(self.max_keys, state.evicted), hour, state.taken + 1)

    def _save_base(self, counter: int, state: CounterState) -> None:
        uri = base_uri(self.base_dir, self.layout, counter)
        _save(uri, state.ids._asdict() | {"hour": state.hour, "taken": state.taken})
        if len(state.evicted):
            _save(_evicted_uri(uri), {"evicted": state.evicted})

    def _table(self, state: CounterState, chosen: np.ndarray) -> dict[str, np.ndarray]:
        """A `CounterTable` of the chosen ids, with values as `CounterLayout` describes them."""
        (ids, evicted, hour, taken), blank = state, self.layout.blank
        shown, clicked = np.hsplit(ids.sums, 2)
        rate, prior = clicked.sum(axis=0) / np.maximum(shown.sum(axis=0), 1e-30), self.layout.smoothing
        lift = np.log((clicked[chosen] + prior) / (shown[chosen] * rate + prior))
        values = np.hstack([np.log1p(shown[chosen]), lift, np.maximum(hour - ids.first[chosen, None], 0)])
        absent = [blank(hour - ids.oldest(hour)), blank(NEW)] if taken > 0 else [blank(NO_HISTORY)] * 2
        values = np.vstack([values, *absent]).astype(np.float32)
        return CounterTable(ids.keys[chosen], values, np.array(hour, np.float32), evicted)._asdict()

    def _scratch(self, name: str) -> str:
        return storage.join(self.scratch, f"{name}.npz")


class CounterTable(NamedTuple):
    keys: np.ndarray
    values: np.ndarray
    """A row for each key, then one for an evicted id, and one for a new id."""
    hour: np.ndarray
    evicted: np.ndarray


@dataclass(frozen=True)
class KnownCounts:
    layout: CounterLayout
    keys_of: KeysOf
    tables: list[CounterTable]

    @classmethod
    def before(cls, start: int, folder: str, layout: CounterLayout, keys_of: KeysOf) -> Self:
        """What the counters in `folder` knew of a period's ids before it began at the hour `start`."""
        return cls(
            layout, keys_of, [load_table(_known_uri(folder, start, at)) for at in range(len(layout.counters))]
        )

    def __call__(self, rows: pa.RecordBatch) -> np.ndarray:
        """The rows' matrix of counts."""
        columns = [np.full((len(rows), 1), max(table.hour for table in self.tables), np.float32)]
        for table, keys in zip(self.tables, self.keys_of(rows, self.layout).T, strict=True):
            places, found = find(table.keys, keys)
            columns.append(table.values[np.where(found, places, -1 - was_evicted(table.evicted, keys))])
        return np.hstack(columns)


def find(known: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each key's place among the sorted `known`, and whether it is there."""
    places = np.searchsorted(known, keys)
    return places, known[np.minimum(places, len(known) - 1)] == keys if len(known) else np.zeros(
        len(keys), bool
    )


def was_evicted(evicted: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """True for every evicted key, and by chance for a few others."""
    if not len(evicted):
        return np.zeros(len(keys), bool)
    return (evicted[(keys >> 3) % len(evicted)] >> (keys & 7)) & 1 == 1


def _known_uri(folder: str, start: int, counter: int) -> str:
    return storage.join(folder, f"known-{start}-{counter}.npz")


def _unsettled_uri(base: str) -> str:
    """Where a release keeps the tallies of the periods that its base does not hold yet."""
    return base.removesuffix(".npz") + "-unsettled.npz"


def _evicted_uri(base: str) -> str:
    return base.removesuffix(".npz") + "-evicted.npz"


def base_uri(base_dir: str, layout: CounterLayout, counter: int) -> str:
    return storage.join(base_dir, f"counter-{digest(layout.counters[counter], layout.half_lives)}.npz")


def served_uri(folder: str, counter: int) -> str:
    return storage.join(folder, f"served-{counter}.npz")


def load_table(uri: str) -> CounterTable:
    return CounterTable(*_load(uri, CounterTable._fields))


def _save(uri: str, arrays: Mapping[str, object]) -> None:
    with storage.open_write(uri) as stream:
        np.savez(stream, format_version=1, **arrays)  # type: ignore[arg-type]


def _load(uri: str, names: Sequence[str]) -> list[np.ndarray]:
    with storage.open_read(uri) as stream, np.load(stream) as stored:
        return [stored[name] for name in names]
