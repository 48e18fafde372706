"""A few of the training rows, looked up outside the training step."""

from collections.abc import Iterator

import tensorflow as tf

from clickrank.schema.batch import Batch
from trainer.fitting.pieces import Piece
from trainer.models.click_model import ClickModel, Values


def looked_up(model: ClickModel, pieces: list[Piece], most: int, rows: int) -> Iterator[tuple[Batch, Values]]:
    """The first `rows` of up to `most` evenly spread pieces, with their values in the tables."""
    lookups = {key: tables.serving() for key, tables in model.tables.items()}
    for piece in pieces[:: -(-len(pieces) // most)]:
        batch = {name: tf.constant(x) for name, x in piece.cut(0, min(piece.rows, rows)).read().items()}
        yield batch, {key: lookup(batch) for key, lookup in lookups.items()}
