"""The trained model as the export needs it: weights and stock ops, and nothing else."""

import tensorflow as tf

from clickrank.schema.batch import Batch
from trainer.models.click_model import ClickModel


class ServingModel(tf.Module):
    """Maps a transformed batch of any size to probabilities [B], or to predictions [B, K] for K labels.

    It tracks variables but no Keras layer, for each of which saving would trace several functions.
    """

    def __init__(self, model: ClickModel, eight_bits: bool = False) -> None:
        super().__init__()
        self.tables = {key: tables.serving(eight_bits) for key, tables in model.tables.items()}
        self.weights = [model.prior, model.deep_share, *tf.nest.flatten(model.dense_weights())]
        self.weights += model.batch_statistics
        self.weights += [label.start for label in model.further]
        self._logits, self._objective = model.logits, model.objective

    @tf.autograph.experimental.do_not_convert
    def __call__(self, batch: Batch) -> tf.Tensor:
        values = {key: tables(batch) for key, tables in self.tables.items()}
        predictions = self._objective.predictions(self._logits(batch.get("dense"), values))
        return predictions if predictions.shape.rank == 1 else tf.transpose(predictions)
