"""The trained model as the export needs it: weights and stock ops, and nothing else."""

import tensorflow as tf

from clickrank.schema.batch import Batch
from trainer.models.click_model import ClickModel


class ServingModel(tf.Module):
    """Maps a transformed batch of any size to probabilities [B].

    It tracks variables but no Keras layer, for each of which saving would trace several functions.
    """

    def __init__(self, model: ClickModel) -> None:
        super().__init__()
        self.tables = {key: tables.serving() for key, tables in model.tables.items()}
        self.weights = [model.prior, model.deep_share, *tf.nest.flatten(model.dense_weights())]
        self._logits = model.logits

    @tf.autograph.experimental.do_not_convert
    def __call__(self, batch: Batch) -> tf.Tensor:
        values = {key: tables(batch) for key, tables in self.tables.items()}
        return tf.sigmoid(self._logits(batch.get("dense"), values))
