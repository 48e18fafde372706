"""Scores raw rows with an exported model. The Evaluator, `score` and the server all go through here."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import tensorflow as tf

from clickrank import storage
from clickrank.errors import ClickrankError
from clickrank.logs.reader.parsed import missing_values
from clickrank.schema.columns import Column
from clickrank.schema.live import LIVE, LIVE_SIGNATURE
from clickrank.schema.signature import INPUTS_FILE, PLACES, ModelInputs, ModelOutputs
from transforms.loaded import load, load_shared
from transforms.tensors import coded_tensors, raw_tensors

_BATCH_ROWS = 8192


class Scorer:
    """Thread-safe."""

    def __init__(self, model_dir: str) -> None:
        try:
            self._inputs = ModelInputs.load(storage.join(model_dir, INPUTS_FILE))
            self._model = load(model_dir)
        except (FileNotFoundError, NotADirectoryError) as error:
            raise _not_whole(model_dir, error) from None
        self.columns, self.counters = self._inputs.columns, self._inputs.counters
        self.outputs = ModelOutputs.of_export(model_dir)
        self.signature = self._model.signatures["serving_default"]
        self.live, self.live_inputs = self._inputs.live, self._inputs.with_optional
        self._optional = {column.name for column in self._inputs.optional}
        self.live_signature = self._model.signatures.get(LIVE_SIGNATURE)

    @classmethod
    def shared(cls, model_dir: str) -> "Scorer":
        """One for all the threads of this process."""
        try:
            return load_shared(model_dir, cls, alone_if_large=True)
        except (FileNotFoundError, NotADirectoryError) as error:
            raise _not_whole(model_dir, error) from None

    def tensors(self, rows: pa.RecordBatch) -> dict[str, tf.Tensor]:
        return raw_tensors(rows, self._inputs)

    def score(self, rows: pa.RecordBatch) -> np.ndarray:
        """The primary label's probabilities, for a batch in the reader's schema."""
        return self.predict(rows)[0]

    def predict(self, rows: pa.RecordBatch) -> np.ndarray:
        """[outputs, rows], in the order of `outputs.names`."""
        return self.predict_live(rows.select([n for n in rows.schema.names if n not in self._optional]))

    def predict_live(self, rows: pa.RecordBatch, block: np.ndarray | None = None) -> np.ndarray:
        """`predict` with the live `block`, and with the rows' optional columns."""

        def predict(at: slice) -> np.ndarray:
            own = self._with_optional(rows[at], self._inputs.optional)
            given = coded_tensors(own, self.live_inputs) | self._live(block, at, len(own))
            return self._stacked(self.score_coded(given))

        return self._in_batches(rows, predict)

    def score_coded(self, given: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """Takes `coded_tensors` of the `live_inputs`, and the live block if the model has one."""
        if hasattr(self._model, "score_coded"):
            return self._model.score_coded(given)
        # An export from an earlier release takes a value for each row.
        keys, places = self.live_inputs.keys(), (given := dict(given)).pop(PLACES, None)
        for at, name in enumerate(self.live_inputs.coded):
            given[keys[name]] = tf.gather(given[keys[name]], places[:, at])
        return (self.live_signature or self.signature)(**given)

    def counts(self, rows: pa.RecordBatch) -> np.ndarray:
        """What the export's counters know of the rows' ids. Only for a model with `counters`."""
        return self._model.counts(self.tensors(rows)).numpy()

    def predict_with_counts(
        self, rows: pa.RecordBatch, counts: np.ndarray, block: np.ndarray | None = None
    ) -> np.ndarray:
        """[labels, rows], with these counts in place of the export's own, and perhaps with a live block."""

        def predict(at: slice) -> np.ndarray:
            if block is None or not self.live:
                found = self._model.score_with_counts(self.tensors(rows[at]), tf.constant(counts[at]))
            else:
                history = [self.live.history.column] if self.live.history else []
                own = self._with_optional(rows[at], history)
                given = raw_tensors(own, self.live_inputs) | self._live(block, at, len(own))
                found = self._model.score_live_with_counts(given, tf.constant(counts[at]))
            return np.atleast_2d(found.numpy().T)

        return self._in_batches(rows, predict)

    def _with_optional(self, rows: pa.RecordBatch, sent: list[Column]) -> pa.RecordBatch:
        """Optional columns are missing, unless they are `sent` and the rows have them."""
        columns = dict(zip(rows.schema.names, rows.columns, strict=True))
        for column in self._inputs.optional:
            if column not in sent or column.name not in columns:
                columns |= missing_values(column, len(rows))
        return pa.record_batch(columns)

    def _live(self, block: np.ndarray | None, at: slice, rows: int) -> dict[str, tf.Tensor]:
        if not self.live:
            return {}
        return {LIVE: tf.zeros([rows, self.live.width]) if block is None else tf.constant(block[at])}

    def predict_examples(self, serialized: list[bytes]) -> np.ndarray:
        """`predict`, for serialized tf.Examples."""
        signature = self._model.signatures["serving_examples"]
        return self._stacked(signature(examples=tf.constant(serialized, tf.string)))

    def _stacked(self, found: dict[str, tf.Tensor]) -> np.ndarray:
        return np.stack([found[name].numpy() for name in self.outputs.names])

    def _in_batches(self, rows: pa.RecordBatch, predict: Callable[[slice], np.ndarray]) -> np.ndarray:
        """Joins the [outputs, rows] of each slice of the rows."""
        pieces = [predict(slice(start, start + _BATCH_ROWS)) for start in range(0, len(rows), _BATCH_ROWS)]
        return np.hstack(pieces) if pieces else np.empty((len(self.outputs.names), 0), np.float32)


def _not_whole(model_dir: str, error: OSError) -> ClickrankError:
    return ClickrankError(f"{model_dir} is no whole clickrank model: {error}")
