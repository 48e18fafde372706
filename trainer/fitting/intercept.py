"""Moves a continued model's intercept when the click rate has jumped since it last trained."""

import math

import numpy as np

from trainer.fitting.pieces import Piece
from trainer.fitting.sampling import looked_up
from trainer.heads.shift import matching_shift, probabilities
from trainer.models.click_model import ClickModel

_PIECES, _ROWS_EACH = 4, 2048
_JUMP = math.log(1.5)
_STANDARD_ERRORS = 2
_WIDEST_SHIFT = 5.0


def follow_click_rate(model: ClickModel, pieces: list[Piece]) -> None:
    """Shifts the first label's prior if the model's odds on these rows are surely off by a factor of 1.5.

    Left to training, the jump goes into whatever the period's rows share, such as the buckets of their ids'
    ages and impressions. The next period falls into other buckets, and is served at the old rate.
    """
    found = []
    for batch, values in looked_up(model, pieces, _PIECES, _ROWS_EACH):
        logits = model.logits(batch.get("dense"), values, batch.get("position"))
        found.append((np.atleast_2d(logits)[0], batch["label"], batch["weight"]))
    model.prior.assign_add(sure_shift(*(np.hstack(arrays) for arrays in zip(*found, strict=True))))


def sure_shift(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """What to add to the logits so that they predict these rows' clicks; 0 unless that is surely a jump."""
    shift = matching_shift(logits, labels, weights, -_WIDEST_SHIFT, _WIDEST_SHIFT)
    predicted, clicks = probabilities(logits + shift), np.sum(weights * labels)
    variances = predicted * (1 - predicted)
    slope, noise = np.sum(weights * variances), math.sqrt(np.sum(weights**2 * variances))
    is_sure = 0 < clicks < weights.sum() and (abs(shift) - _JUMP) * slope > _STANDARD_ERRORS * noise
    return shift if is_sure else 0.0
