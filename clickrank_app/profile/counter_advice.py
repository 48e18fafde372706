"""Chooses the columns, and the pairs of columns, whose recent clicks are worth counting."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clickrank_app.profile import names
from clickrank_app.profile.label_rates import held_out_counts, held_out_score
from clickrank_app.profile.row_sample import SampledRows, determines

MAX_COLUMNS = 8
MAX_PAIRS = 3
_MANY_VALUES = 50
"""A column with more is like an id. One with fewer is not counted: its embeddings are well trained, and its
counts would only tell the model which period a row is from."""
_FLAG_VALUES = 4
"""A column with no more is no id, though it may be named like one, as `is_author` is."""
_SMALL_CONTEXT = 200


class Counters(NamedTuple):
    columns: list[str]
    """In the log's order."""
    pairs: list[list[str]]
    user: str | None
    item: str | None


def choose_counters(
    sample: SampledRows, label: str, categorical: Sequence[str], group: str | None
) -> Counters:
    """What to count, out of the `categorical` columns. Without any id, that is the strongest of them."""
    clicks = sample.column(label).to_numpy().astype(np.int64)
    cells = {name: sample.codes(name) + 1 for name in categorical if not names.is_calendar(name)}
    cells = {name: it for name, it in cells.items() if it.max() >= 2 and _comes_back(name, it, clicks)}
    lift = {name: max(held_out_score(it, clicks).auc - 0.5, 0) for name, it in cells.items()}

    def merit(name: str) -> tuple[bool, bool, float]:
        # An id's rate shows only over many periods, and a sample has few rows of each.
        return (
            names.is_entity(name) and cells[name].max() > _FLAG_VALUES,
            cells[name].max() > _MANY_VALUES,
            lift[name],
        )

    chosen: list[str] = []
    for name in sorted(cells, key=merit, reverse=True):
        if chosen and not any(merit(name)[:2]):
            break
        own, others = cells[name], (cells[it] for it in chosen)
        if len(chosen) < MAX_COLUMNS and not any(
            determines(own, it) and determines(it, own) for it in others
        ):
            chosen.append(name)

    users = [name for name in cells if names.is_user(name) and merit(name)[0]]
    if group and not users:  # Whatever it is called, the user is the same throughout a request.
        requests = sample.codes(group)
        inside = np.diff(requests) == 0
        many = [name for name in cells if cells[name].max() > _SMALL_CONTEXT and inside.sum() >= 20]
        users = [name for name in many if np.mean(np.diff(cells[name])[inside] == 0) > 0.98]
    user = max(users, key=lambda name: cells[name].max(), default=None)
    # The user's own country, say, would only count the user again.
    contexts = [
        name
        for name in cells
        if user
        and name != user
        and not names.is_entity(name)
        and cells[name].max() <= min(_SMALL_CONTEXT, len(sample) / 20)
        and np.bincount(cells[name]).max() < 0.95 * len(sample)
        and not determines(cells[user], cells[name])
    ]
    contexts = sorted(contexts, key=lambda name: (names.is_topic(name), lift[name]), reverse=True)[:MAX_PAIRS]
    items = [name for name in chosen if name != user and not names.is_user(name) and any(merit(name)[:2])]
    item = max(items, key=lambda name: (names.is_entity(name), cells[name].max()), default=None)
    return Counters(
        [name for name in cells if name in chosen], [[user, name] for name in contexts if user], user, item
    )


def _comes_back(name: str, cells: np.ndarray, clicks: np.ndarray) -> bool:
    """A session's id does not. Nor need a user's within the sample of a large log, so names count too."""
    return names.is_entity(name) or bool(np.mean(held_out_counts(cells, clicks)[0][cells > 0] > 0) >= 0.05)
