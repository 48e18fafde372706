"""Decides in which minutes the clicks arrived, so that counts without them never reach a model."""

from collections.abc import Mapping

_LEAST_SHARE = 1 / 3
"""Of the clicks that the model expected."""
_ALARM = 20
"""A shortfall of this many clicks. With no clicks at all, that takes rows whose scores add up to 60."""


def judge_feedback(minutes: Mapping[int, tuple[float, int]], alive: bool) -> tuple[set[int], bool]:
    """The minutes whose clicks were lost, and whether clicks are arriving at the end.

    This is a one-sided CUSUM test. Feedback has stopped once the shortfall reaches `_ALARM`, and is back
    once the surplus since then has made up for it.

    Args:
        minutes: For each minute with traffic: the sum of its rows' scores, and its clicks.
        alive: Whether clicks were arriving before the first.
    """
    lost: set[int] = set()
    doubtful, shortfall = [], 0.0
    for minute, (expected, clicks) in sorted(minutes.items()):
        shortfall += _LEAST_SHARE * expected - clicks
        doubtful.append(minute)
        if shortfall >= _ALARM:
            lost.update(doubtful)
            doubtful, shortfall, alive = [], _ALARM, False
        elif shortfall < 0:
            doubtful, shortfall, alive = [], 0, True
    return lost, alive
