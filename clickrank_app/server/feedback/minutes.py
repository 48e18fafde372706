"""Adds impressions and clicks up by the minute, within a memory limit, and makes the view for a cutoff."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from clickrank.live.counts import NO_BUCKETS, Buckets, merge, tally
from clickrank.live.history import NO_CLICKS, Clicks, list_clicks, merge_clicks, user_keys
from clickrank.live.keys import live_keys
from clickrank.live.shipped import Shipped
from clickrank.schema.live import DAY, LiveLayout
from clickrank_app.server.feedback.records import Impressions
from clickrank_app.server.feedback.trust import judge_feedback
from clickrank_app.server.view import View

_HOUR = 60
_STAGED_IDS = 200_000
_BUCKET_BYTES, _CLICK_BYTES = 24, 64
_NEVER = 1 << 31

_Slot = tuple[int, bool]
"""A minute, and whether it means the rows that were reported `shown`, or all that were returned."""


@dataclass
class _Open:
    """A slot that later events may still change."""

    staged: list[tuple[Impressions, Sequence[int], int, int]] = field(default_factory=list)
    buckets: list[Buckets] = field(default_factory=list)
    clicks: list[Clicks] = field(default_factory=list)


class Minutes:
    """The last hour or two stay apart by minute, since their clicks may turn out lost. The rest is merged.

    The merged part, the open minutes and the view's copy of those each get a third of `max_bytes`.
    """

    def __init__(self, max_bytes: int, trust_shipped: bool) -> None:
        """With `trust_shipped`, traffic that follows a release's own counts is live from its first minute."""
        self._most_buckets = max_bytes // 4 // _BUCKET_BYTES
        self._most_clicks = max_bytes // 12 // _CLICK_BYTES
        self._trust_shipped, self._layouts = trust_shipped, list[LiveLayout]()
        self._buckets, self._clicks, self._shipped_end = NO_BUCKETS, NO_CLICKS, -_NEVER
        self._open: dict[_Slot, _Open] = defaultdict(_Open)
        self._totals: dict[_Slot, tuple[float, int]] = {}
        """The sum of the scores and the clicks, for a day."""
        self._staged_ids, self._closed_before, self._alive_before = 0, 0, False
        self._recent_slots, self._recent = set[_Slot](), (NO_BUCKETS, NO_CLICKS)
        """The open slots that the last view merged, and the result. As a rule the next only adds a minute."""
        self.columns: list[str] = []
        self.first = _NEVER
        """The first minute that the server has counted itself."""
        self.changed = _NEVER
        """The earliest minute that has changed since the last view."""
        self.has_clicks = False

    @property
    def nbytes(self) -> int:
        buckets = sum(part.nbytes for own in self._open.values() for part in own.buckets)
        clicks = sum(part.nbytes for own in self._open.values() for part in own.clicks)
        return self._buckets.nbytes + self._clicks.nbytes + 2 * (buckets + clicks)

    def follow(self, layouts: list[LiveLayout], shipped: Shipped) -> None:
        """Counts for these models from now on. The release supplies the minutes before the server's own."""
        self._tally()
        self._layouts, self.columns = layouts, sorted({name for own in layouts for name in own.columns})
        buckets = shipped.buckets.where(shipped.buckets.index.minutes < self.first)
        clicks = shipped.clicks.where(shipped.clicks.index.minutes < self.first)
        self._buckets = merge([buckets, self._buckets.since(self.first)]).trimmed(self._most_buckets)
        self._clicks = merge_clicks([clicks, self._clicks.since(self.first)]).trimmed(self._most_clicks)
        self._shipped_end, self.changed = shipped.end, 0

    def add(
        self, record: Impressions, rows: Sequence[int], *, reported: bool, shown: int, clicked: int
    ) -> None:
        """Adds `shown` impressions and `clicked` clicks for each of these rows, in the request's minute."""
        minute = record.time // 60_000
        if self.first == _NEVER:
            self.first, self._alive_before = minute, self._continues_shipped(minute)
            self._buckets = self._buckets.where(self._buckets.index.minutes < minute)
            self._clicks = self._clicks.where(self._clicks.index.minutes < minute)
        expected, clicks = self._totals.get(slot := (minute, reported), (0.0, 0))
        expected += shown * sum(map(record.scores.__getitem__, rows))
        self._totals[slot] = expected, clicks + clicked
        self._open[slot].staged.append((record, rows, shown, clicked))
        self.changed, self.has_clicks = min(self.changed, minute), self.has_clicks or bool(clicked)
        self._staged_ids += 20 + sum(map(len, record.ids.values()))
        if self._staged_ids > _STAGED_IDS:
            self._tally()
            self._keep_within_limit(minute)

    def view(self, cutoff: int) -> View | None:
        """None while clicks are not arriving."""
        self._tally()
        self._keep_within_limit(cutoff)
        if cutoff - self._closed_before > 2 * _HOUR:
            self._close(cutoff - _HOUR)
        counted, alive = self._judge(cutoff)
        slots = self._open.keys() & counted
        if not self._recent_slots <= slots or any(minute >= self.changed for minute, _ in self._recent_slots):
            self._recent_slots, self._recent = set(), (NO_BUCKETS, NO_CLICKS)
        self._recent = buckets, clicks = self._merged(slots - self._recent_slots, *self._recent)
        self._recent_slots, self.changed = slots, _NEVER
        if not (alive or (self.first == _NEVER and self._continues_shipped(cutoff))):
            return None
        return View(cutoff, [self._buckets, buckets], [self._clicks, clicks])

    def _continues_shipped(self, minute: int) -> bool:
        return self._trust_shipped and minute < self._shipped_end + DAY

    def _judge(self, cutoff: int) -> tuple[set[_Slot], bool]:
        """The slots before the cutoff that count, and whether clicks are arriving.

        For an hour after any row was reported `shown`, only such rows count.
        """
        slots, reported_at = {}, -_NEVER
        for minute in sorted({minute for minute, _ in self._totals if minute < cutoff}):
            reported_at = minute if (minute, True) in self._totals else reported_at
            if (slot := (minute, minute - reported_at < _HOUR)) in self._totals:
                slots[minute] = slot
        lost, alive = judge_feedback({m: self._totals[slot] for m, slot in slots.items()}, self._alive_before)
        return {slot for minute, slot in slots.items() if minute not in lost}, alive

    def _close(self, before: int) -> None:
        """Merges the open minutes before this one for good, and drops what no window reaches any more."""
        counted, _ = self._judge(before)
        closing = [slot for slot in self._open if slot[0] < before]
        reach = max((own.history.minutes for own in self._layouts if own.history), default=0)
        kept = self._buckets.since(before - DAY), self._clicks.since(before - reach)
        buckets, clicks = self._merged(counted.intersection(closing), *kept)
        self._buckets, self._clicks = buckets.trimmed(self._most_buckets), clicks.trimmed(self._most_clicks)
        for slot in closing:
            del self._open[slot]
        _, self._alive_before = self._judge(before - DAY)
        self._totals = {slot: totals for slot, totals in self._totals.items() if slot[0] >= before - DAY}
        self._closed_before, self.changed = before, 0

    def _keep_within_limit(self, now: int) -> None:
        def is_over() -> bool:
            buckets = sum(len(part) for own in self._open.values() for part in own.buckets)
            clicks = sum(len(part) for own in self._open.values() for part in own.clicks)
            return buckets > self._most_buckets or clicks > self._most_clicks

        if is_over() and min(self._open)[0] < now - 1:
            self._close(now - 1)
        if is_over():
            for own in self._open.values():
                own.buckets = [merge(own.buckets).trimmed(self._most_buckets // 2 // len(self._open))]
                own.clicks = [merge_clicks(own.clicks).trimmed(self._most_clicks // 2 // len(self._open))]

    def _merged(self, slots: Iterable[_Slot], buckets: Buckets, clicks: Clicks) -> tuple[Buckets, Clicks]:
        chosen = [self._open[slot] for slot in slots]
        for own in chosen:  # Each late click would otherwise stay a part of its own.
            own.buckets = [merge(own.buckets)] if own.buckets[1:] else own.buckets
            own.clicks = [merge_clicks(own.clicks)] if own.clicks[1:] else own.clicks
        buckets = merge([buckets, *(part for own in chosen for part in own.buckets)])
        return buckets, merge_clicks([clicks, *(part for own in chosen for part in own.clicks)])

    def _tally(self) -> None:
        """Hashes the staged rows. That is quick only for many at once."""
        counters = list(dict.fromkeys(counter for layout in self._layouts for counter in layout.counters))
        history = next((layout.history for layout in self._layouts if layout.history), None)
        for (minute, _), own in self._open.items():
            if not own.staged:
                continue
            staged, own.staged = own.staged, []
            ids = {
                name: pa.array(
                    [x for record, rows, *_ in staged for x in record.column(name, rows)], pa.string()
                )
                for name in self.columns
            }
            shown, clicked = np.repeat([item[2:] for item in staged], [len(item[1]) for item in staged], 0).T
            minutes = np.full(len(shown), minute)
            own.buckets.append(tally(live_keys(ids, counters, len(shown)), minutes, shown, clicked))
            if history and (flags := clicked > 0).any():
                users, items = ids[history.user].filter(flags), ids[history.item].filter(flags)
                own.clicks.append(list_clicks(user_keys(users), minutes[flags], items))
        self._staged_ids = 0
