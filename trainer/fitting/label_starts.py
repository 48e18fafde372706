"""What a sample of the training rows says of the labels, before the first step."""

import math
from typing import NamedTuple

import numpy as np

from clickrank.schema.batch import FURTHER
from clickrank.schema.task import Task
from trainer.fitting.pieces import Piece, sample_rows
from trainer.heads.further import LabelStart


class LabelSample(NamedTuple):
    starts: list[LabelStart]
    """For each label, the first among them."""
    mean_weight: float
    """Of the rows that train."""


def sample_labels(pieces: list[Piece], task: Task, kept_rows: int) -> LabelSample:
    """`kept_rows` is how many of the pieces' rows are left after down-sampling."""
    nothing = LabelSample([LabelStart()] * len(task.labels), 1.0)
    if not pieces:
        return nothing
    rows = sample_rows(pieces, ["label", "weight", *FURTHER * bool(task.further)])
    values, weights = (
        np.column_stack([rows[name] for name in (first, further) if name in rows]).T
        for first, further in zip(("label", "weight"), FURTHER, strict=True)
    )
    if not (mean_weight := float(weights.max(axis=0).mean())):
        return nothing
    starts = []
    for label, parent, own, shares in zip(
        task.labels, task.parents, values, weights / mean_weight, strict=True
    ):
        had = np.ones(len(own)) if parent is None else values[parent]
        if parent is not None:  # A row whose parent label is missing says nothing of the conditional rate.
            shares = shares * (weights[parent] > 0)
        if label.numeric:
            starts.append(_of_numbers(np.divide(own, had, np.zeros(len(own)), where=had > 0), shares * had))
        else:
            clicks = np.sum(shares * own)
            starts.append(
                LabelStart(math.log((clicks + 0.5) / (max(np.sum(shares * had) - clicks, 0) + 0.5)))
            )
    if task.reweighs_samples:
        mean_weight *= sum(piece.rows for piece in pieces) / kept_rows
    return LabelSample(starts, mean_weight)


def _of_numbers(values: np.ndarray, weights: np.ndarray) -> LabelStart:
    if not weights.any():
        return LabelStart()
    mean = float(np.average(values, weights=weights))
    # A constant label has no deviation, but for rounding.
    deviation = max(math.sqrt(np.average((values - mean) ** 2, weights=weights)), 1e-3 * abs(mean)) or 1
    return LabelStart(2 * mean / deviation, deviation / 2, 0 if values.min() >= 0 else -math.inf)
