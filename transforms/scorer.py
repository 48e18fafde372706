"""Scores raw rows with an exported model. The Evaluator, `score` and the server all go through here."""

import numpy as np
import pyarrow as pa
import tensorflow as tf

from clickrank import storage
from clickrank.errors import ClickrankError
from clickrank.signature import INPUTS_FILE, OUTPUT, ModelInputs
from transforms.loaded import load, load_shared
from transforms.tensors import raw_tensors

_BATCH_ROWS = 4096


class Scorer:
    """Thread-safe. With `shared`, the scorers of one folder in this process use one loaded model."""

    def __init__(self, model_dir: str, *, shared: bool = False) -> None:
        try:
            self._inputs = ModelInputs.load(storage.join(model_dir, INPUTS_FILE))
            self._model = load_shared(model_dir) if shared else load(model_dir)
        except (FileNotFoundError, NotADirectoryError) as error:
            raise ClickrankError(f"{model_dir} is no whole clickrank model: {error}") from None
        self.columns = self._inputs.columns
        self.signature = self._model.signatures["serving_default"]

    def tensors(self, rows: pa.RecordBatch) -> dict[str, tf.Tensor]:
        return raw_tensors(rows, self._inputs)

    def score(self, rows: pa.RecordBatch) -> np.ndarray:
        """Probabilities, for a batch in the reader's schema."""
        pieces = (rows.slice(start, _BATCH_ROWS) for start in range(0, len(rows), _BATCH_ROWS))
        scores = [self.signature(**self.tensors(piece))[OUTPUT].numpy() for piece in pieces]
        return np.concatenate([np.zeros(0, np.float32), *scores])

    def score_examples(self, serialized: list[bytes]) -> np.ndarray:
        examples = tf.constant(serialized, tf.string)
        return self._model.signatures["serving_examples"](examples=examples)[OUTPUT].numpy()
