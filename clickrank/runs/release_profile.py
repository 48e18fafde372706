"""Stores, with a release, the profile of the rows that made it."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from clickrank.releases.archive import Archive
from clickrank.releases.figures import store_profile
from clickrank.runs.dataset import Dataset

_HELD_OUT_ROWS, _SCORED_ROWS, _EARLIER_ROWS = 10_000, 2048, 20_000
_MOST_LOGS = 8
_EARLIER_HOURS = 48


def store_release_profile(
    dataset: Dataset, archive: Archive, score: Callable[[pa.RecordBatch], np.ndarray]
) -> None:
    """`archive` is filled and not yet live, and `score` gives its model's probabilities."""
    hours, judged = (
        dataset.plan.config.window.hours,
        [segment.rows for segment in dataset.judged[-_MOST_LOGS:]],
    )
    held_out = _thinned(pa.concat_tables(log.sample for log in judged), _HELD_OUT_ROWS)
    # Two days show what changes with the hour, and which ids turn over.
    logs = dataset.rows("train", "seen")[-_EARLIER_HOURS // hours :]
    logs = logs[:: -(len(logs) // _MOST_LOGS + 1)][::-1]
    earlier = [_thinned(log.sample, _EARLIER_ROWS // len(logs)) for log in logs]
    (scored,) = _thinned(held_out, _SCORED_ROWS).combine_chunks().to_batches()
    store_profile(archive, held_out, score(scored), earlier)


def _thinned(rows: pa.Table, most: int) -> pa.Table:
    """At random, since every nth row may be every request's first."""
    chosen = np.random.default_rng(0).choice(len(rows), min(most, len(rows)), replace=False)
    return rows.take(np.sort(chosen))
