"""Which ids a table forgets."""

import numpy as np

ROW, SIGHTINGS, LAST_SEEN = range(3)
"""The fields of an id's record. Its row is 0 while it waits for one."""


def least_wanted(keys: np.ndarray, records: np.ndarray, count: int, by: str) -> np.ndarray:
    """The places of the `count` ids to drop first, by `frequency` or `age`.

    The other measure breaks a tie, and then the key, so that the choice never depends on the ids' order.
    """
    if count <= 0:
        return np.empty(0, np.int64)
    first, second = (SIGHTINGS, LAST_SEEN) if by == "frequency" else (LAST_SEEN, SIGHTINGS)
    worth = records[:, first].astype(np.int64) << 32 | records[:, second]
    bar = np.partition(worth, count - 1)[count - 1]
    below, tied = np.flatnonzero(worth < bar), np.flatnonzero(worth == bar)
    return np.concatenate([below, tied[np.argsort(keys[tied])[: count - len(below)]]])
