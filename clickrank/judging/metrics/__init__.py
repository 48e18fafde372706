"""The metrics of each label, with paired intervals, from partial sums that add up in any order."""

from clickrank.judging.metrics.histogram import ScoreHistogram

__all__ = ["ScoreHistogram"]
