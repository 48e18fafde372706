from collections import Counter

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from clickrank_app.joining.matching import EVENTS, ROWS, match

MINUTE = 60_000
keys = st.sampled_from(["a", "b", "c", None])
minutes = st.integers(0, 12)


@given(
    st.lists(st.tuples(keys, minutes), max_size=8), st.lists(st.tuples(keys, minutes | st.none()), max_size=8)
)
def test_matching_agrees_with_a_plain_loop(rows, events):
    delay, complete = 3, np.array([True, False])
    expected, clicked = Counter(), set()
    for key, time in events:
        own = sorted((at, index) for index, (other, at) in enumerate(rows) if key and other == key)
        if not own:
            expected["unmatched"] += 1
            continue
        time = own[0][0] if time is None else time
        shown_at = max((at for at, _ in own if at <= time), default=own[0][0])
        index = min(index for at, index in own if at == shown_at)
        if not -1 <= time - shown_at <= delay:
            expected["late" if time > shown_at else "early"] += 1
        elif shown_at >= 10:
            expected["waiting"] += 1
        else:
            expected["repeated" if index in clicked else "matched"] += 1
            clicked.add(index)

    def table(records, schema):
        return pa.Table.from_pylist([dict(zip(schema.names, r, strict=True)) for r in records], schema)

    shown = table([(key, at // 10, "r", at * MINUTE, index) for index, (key, at) in enumerate(rows)], ROWS)
    clicks = table([(key, at and at * MINUTE, 1, None) for key, at in events], EVENTS)
    found, counts = match(shown, clicks, [delay * MINUTE], complete)
    assert sorted(found["_index"].to_pylist()) == sorted(clicked)
    assert counts.pop("clicks") == len(events)
    assert counts.pop("late 0", 0) == expected["late"]
    counts.pop("tied"), counts.pop("found 0", 0)
    assert +counts == expected
