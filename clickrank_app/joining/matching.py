"""Matches events to the rows that the server returned, within one partition of the keys."""

import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.logs.request_log import INDEX, OWN_COLUMNS, REQUEST_ID, TIME

KEY, PERIOD, LABELS, SLOT = "key", "period", "labels", "slot"
IDENTITY = (REQUEST_ID, TIME, INDEX)
"""The columns that tell one logged row from every other."""
ROWS = pa.schema([(KEY, pa.string()), (PERIOD, pa.int32()), *map(OWN_COLUMNS.field, IDENTITY)])
EVENTS = pa.schema({KEY: pa.string(), TIME: pa.int64(), LABELS: pa.int64(), SLOT: pa.string()})
"""`labels` has a bit for each label that the event sets. The time is in milliseconds, and may be null."""
SHOWN_BIT = 1 << 62
"""In place of a label's bit: the event says that its row was shown."""
MATCHED = pa.schema([*ROWS, *map(EVENTS.field, (LABELS, SLOT))])

_CLOCK_MILLISECONDS = 60_000
"""A click may seem to come this long before its request, since two clocks never agree."""


def joined_key(parts: Sequence[pa.Array | pa.ChunkedArray]) -> pa.Array | pa.ChunkedArray:
    """One text for each row's values, or null if one is missing. No token holds the NUL between them."""
    return pc.binary_join_element_wise(*(part.cast(pa.string()) for part in parts), "\0")


def partition_of(keys: pa.ChunkedArray, partitions: int) -> np.ndarray:
    """The same in every process, unlike Python's own hash."""
    if partitions == 1:
        return np.zeros(len(keys), int)
    return np.fromiter(map(zlib.crc32, keys.fill_null("").cast(pa.binary()).to_numpy()), int) % partitions


def match(
    shown: pa.Table, clicks: pa.Table, delays: Sequence[int], complete: np.ndarray
) -> tuple[pa.Table, Counter[str]]:
    """The clicked rows of `shown`, each once in the schema `MATCHED`, and what became of every click.

    The counts also hold `found B` and `late B` for each bit B that a matched or late event sets.

    A click belongs to the last row with its key that was shown before it. One without a time belongs to the
    first, so that later requests cannot move it.

    Args:
        shown: In the schema `ROWS`.
        clicks: In the schema `EVENTS`. Events of any label, or of being shown.
        delays: For each label, the longest time from a request to its event, in milliseconds.
        complete: A flag for each period. The clicks of the others wait.
    """
    keys = clicks[KEY].unique().drop_null()
    shown = shown.filter(pc.is_in(shown[KEY], keys))
    shown = shown.append_column("code", pc.index_in(shown[KEY], keys))
    shown = shown.sort_by([(name, "ascending") for name in ("code", TIME, REQUEST_ID, INDEX)])
    codes, times = shown["code"].to_numpy(), shown[TIME].cast(pa.int64()).to_numpy()
    click_codes = pc.index_in(clicks[KEY], keys).fill_null(-1).to_numpy()
    known = np.isin(click_codes, codes)
    counts = Counter(clicks=len(clicks), unmatched=int((~known).sum()))
    clicks, click_codes = clicks.filter(known), click_codes[known]

    first = np.searchsorted(codes, click_codes)
    click_times = np.where(
        clicks[TIME].is_null().to_numpy(), times[first], clicks[TIME].fill_null(0).to_numpy()
    )
    # By key and then by the rank of the time, as one number to search for.
    ranks = np.unique(np.concatenate([times, click_times]), return_inverse=True)[1]
    order = np.concatenate([codes, click_codes]).astype(np.int64) * len(ranks) + ranks
    rows, events = order[: len(codes)], order[len(codes) :]
    last = np.maximum(np.searchsorted(rows, events, "right") - 1, first)
    row = np.searchsorted(rows, rows[last])
    counts["tied"] = int((np.searchsorted(rows, rows[last], "right") - row > 1).sum())

    waited, bits = click_times - times[row], clicks[LABELS].to_numpy()
    delay = np.max([(bits >> bit & 1) * own for bit, own in enumerate(delays)], 0).clip(delays[0])
    early, late = waited < -_CLOCK_MILLISECONDS, waited > delay
    waiting = ~early & ~late & ~complete[shown[PERIOD].to_numpy()[row]]
    taken = ~(early | late | waiting)
    labels = np.zeros(len(shown), np.int64)
    np.bitwise_or.at(labels, row[taken], bits[taken])
    matched = int(np.count_nonzero(labels))
    counts.update(matched=matched, repeated=int(taken.sum()) - matched)
    counts.update(early=int(early.sum()), late=int(late.sum()), waiting=int(waiting.sum()))
    for bit in range(int(bits.max(initial=0)).bit_length()):
        sets = bits >> bit & 1 == 1
        counts.update({f"found {bit}": int((sets & ~early).sum()), f"late {bit}": int((sets & late).sum())})
    event_of = np.zeros(len(shown), int)
    event_of[row[taken]] = np.flatnonzero(taken)
    found = shown.select(ROWS.names).append_column(LABELS, [labels]).filter(labels > 0)
    return found.append_column(SLOT, clicks[SLOT].take(event_of[labels > 0])), counts
