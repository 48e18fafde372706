"""Recognises a log whose rows are totals, such as 3 clicks out of 40 impressions."""

from collections.abc import Mapping

import numpy as np

from clickrank.config.data import DataConfig
from clickrank_app.profile import names
from clickrank_app.profile.values import NEARLY_ALL, Values


def find_impressions(label: Values, others: Mapping[str, Values], data: DataConfig) -> str | None:
    """The column that says out of how many impressions the label's clicks came; None in an ordinary log."""
    clicks = label.by_row(data)
    known = np.isfinite(clicks)
    if np.sum(clicks > 1) < 3 or clicks[known].min() != 0 or np.any(clicks[known] % 1):
        return None
    for name in sorted(others, key=lambda name: not names.is_impression_count(name)):
        if others[name].list_lengths or others[name].numeric_share(data) < NEARLY_ALL:
            continue
        shown = others[name].by_row(data)
        both = known & np.isfinite(shown)
        if not both.any() or np.any(shown[both] % 1) or np.mean(clicks[both] > shown[both]) > 0.001:
            continue
        # An age is never below a count of clicks either, but with the rows shuffled it still would not be.
        below = np.searchsorted(np.sort(shown[both]), clicks[both]).sum() / both.sum()
        if names.is_impression_count(name) or below >= 10 + 10 * np.sum(clicks[both] > shown[both]):
            return name
    return None
