"""Scores raw rows with an exported model. The Evaluator, `score` and the server all go through here."""

import numpy as np
import pyarrow as pa
import tensorflow as tf

from clickrank import storage
from clickrank.errors import ClickrankError
from clickrank.logs.reader.parsed import missing_values
from clickrank.schema.columns import Column
from clickrank.schema.live import LIVE, LIVE_SIGNATURE
from clickrank.schema.signature import INPUTS_FILE, ModelInputs, ModelOutputs
from transforms.loaded import load, load_shared
from transforms.tensors import raw_tensors

_BATCH_ROWS = 4096


class Scorer:
    """Thread-safe. With `shared`, the scorers of one folder in this process use one loaded model."""

    def __init__(self, model_dir: str, *, shared: bool = False) -> None:
        try:
            self._inputs = ModelInputs.load(storage.join(model_dir, INPUTS_FILE))
            self._model = load_shared(model_dir, alone_if_large=True) if shared else load(model_dir)
        except (FileNotFoundError, NotADirectoryError) as error:
            raise ClickrankError(f"{model_dir} is no whole clickrank model: {error}") from None
        self.columns, self.counters = self._inputs.columns, self._inputs.counters
        self.outputs = ModelOutputs.of_export(model_dir)
        self.signature = self._model.signatures["serving_default"]
        self.live, self.live_inputs = self._inputs.live, self._inputs.with_optional
        self.live_signature = self._model.signatures.get(LIVE_SIGNATURE)

    def tensors(self, rows: pa.RecordBatch) -> dict[str, tf.Tensor]:
        return raw_tensors(rows, self._inputs)

    def score(self, rows: pa.RecordBatch) -> np.ndarray:
        """The first label's probabilities, for a batch in the reader's schema."""
        return self.predict(rows)[0]

    def predict(self, rows: pa.RecordBatch) -> np.ndarray:
        """[outputs, rows], in the order of `outputs.names`."""
        return predict_with_each([self], rows)[0]

    def predict_live(self, rows: pa.RecordBatch, block: np.ndarray | None = None) -> np.ndarray:
        """`predict` through the second signature, with the live `block` and the rows' optional columns."""
        given = self._live_tensors(rows, self._inputs.optional, block)
        found = self.live_signature(**given)
        return np.stack([found[name].numpy() for name in self.outputs.names])

    def counts(self, rows: pa.RecordBatch) -> np.ndarray:
        """What the export's counters know of the rows' ids. Only for a model with `counters`."""
        return self._model.counts(self.tensors(rows)).numpy()

    def score_with_counts(self, rows: pa.RecordBatch, counts: np.ndarray) -> np.ndarray:
        """`score`, with these counts in place of the export's own."""
        return self.predict_with_counts(rows, counts)[0]

    def predict_with_counts(
        self, rows: pa.RecordBatch, counts: np.ndarray, block: np.ndarray | None = None
    ) -> np.ndarray:
        """[labels, rows], with these counts in place of the export's own, and perhaps with a live block."""
        pieces = []
        for own in (slice(at, at + _BATCH_ROWS) for at in range(0, len(rows), _BATCH_ROWS)):
            if block is None or not self.live:
                pieces.append(
                    self._model.score_with_counts(self.tensors(rows[own]), tf.constant(counts[own]))
                )
            else:
                history = [self.live.history.column] if self.live.history else []
                given = self._live_tensors(rows[own], history, block[own])
                pieces.append(self._model.score_live_with_counts(given, tf.constant(counts[own])))
        return np.concatenate(pieces).reshape(len(rows), -1).T

    def _live_tensors(
        self, rows: pa.RecordBatch, sent: list[Column], block: np.ndarray | None
    ) -> dict[str, tf.Tensor]:
        """Optional columns are missing, unless they are `sent` and the rows have them."""
        columns = dict(zip(rows.schema.names, rows.columns, strict=True))
        for column in self._inputs.optional:
            if column not in sent or column.name not in columns:
                columns |= missing_values(column, len(rows))
        tensors = raw_tensors(pa.record_batch(columns), self.live_inputs)
        if self.live:
            tensors[LIVE] = tf.zeros([len(rows), self.live.width]) if block is None else tf.constant(block)
        return tensors

    def predict_examples(self, serialized: list[bytes]) -> np.ndarray:
        """`predict`, for serialized tf.Examples."""
        found = self._model.signatures["serving_examples"](examples=tf.constant(serialized, tf.string))
        return np.stack([found[name].numpy() for name in self.outputs.names])


def predict_with_each(scorers: list[Scorer], rows: pa.RecordBatch) -> list[np.ndarray]:
    """Each scorer's [outputs, rows]. Models that read the same columns share their tensors."""
    results = [np.empty((len(scorer.outputs.names), len(rows)), np.float32) for scorer in scorers]
    for start in range(0, len(rows), _BATCH_ROWS):
        for at, scorer in enumerate(scorers):
            if not at or scorer.columns != scorers[at - 1].columns:
                tensors = scorer.tensors(rows.slice(start, _BATCH_ROWS))
            found = scorer.signature(**tensors)
            results[at][:, start : start + _BATCH_ROWS] = [
                found[name].numpy() for name in scorer.outputs.names
            ]
    return results
