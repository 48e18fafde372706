"""What a model with a position bias needs from its rows, before its first step and before its export."""

import numpy as np

from clickrank.schema.batch import FURTHER
from trainer.fitting.pieces import Piece, sample_rows
from trainer.fitting.sampling import looked_up
from trainer.heads.position import shift_for_serving, slot_lifts
from trainer.models.click_model import ClickModel

_PIECES, _ROWS_EACH = 8, 4096


def start_biases(model: ClickModel, pieces: list[Piece]) -> None:
    """At first each slot gets all of its lift, which training then shares with the items shown there."""
    if not (model.position and pieces):
        return
    rows = sample_rows(pieces, ["position", "label", "weight", *FURTHER * bool(model.further)])
    for at, bias in ((int(at), bias) for at, bias in model.position.weights.items()):
        labels, weights = (
            (rows[name][:, at - 1] for name in FURTHER) if at else (rows["label"], rows["weight"])
        )
        if weights.any():
            bias.assign(slot_lifts(rows["position"], labels, weights))


def fold_biases(model: ClickModel, pieces: list[Piece]) -> None:
    """Shifts the priors, so that a served probability is that of an item in the log's average slot."""
    if not (model.position and pieces):
        return
    found = []
    for batch, values in looked_up(model, pieces, _PIECES, _ROWS_EACH):
        own = model.logits(batch.get("dense"), values), model.position(batch["position"])
        found.append([np.atleast_2d(x) for x in (*own, model.objective.targets(batch)[1])])
    logits, biases, weights = (np.hstack(arrays) for arrays in zip(*found, strict=True))
    for at in map(int, model.position.weights):
        # The average slot is that of all rows, also of those where this label is not known.
        shift = shift_for_serving(logits[at], biases[at], weights.max(axis=0))
        model.further[at - 1].start.assign_add([shift, 0, 0]) if at else model.prior.assign_add(shift)
