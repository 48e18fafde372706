"""Calls an export with packed rows."""

import numpy as np
import pyarrow as pa
import tensorflow as tf

from clickrank.schema.live import LIVE
from clickrank.schema.signature import OUTPUT, PLACES, ModelInputs
from clickrank_app.server.rows import RowLayout, Rows
from transforms.scorer import Scorer
from transforms.tensors import raw_tensors

_BATCH_ROWS = 4096


class PackedScorer:
    """Maps `Rows` to probabilities. A token that holds for all rows of a request is looked up once.

    Python takes longer to hand over a tensor for each column than the model takes to score a row. So the
    export's function is traced into one that takes the packed arrays, and unpacks them in the graph.
    """

    def __init__(self, scorer: Scorer, layout: RowLayout) -> None:
        inputs, outputs = scorer.live_inputs, scorer.outputs.names
        packed = list(map(inputs.keys().__getitem__, (*inputs.coded, *layout.numbers)))
        whole = {key: form for key, form in inputs.forms().items() if key not in packed}
        self._order = list(map(layout.tokens.index, inputs.coded))
        self._others = ModelInputs(
            columns=[column for column in inputs.columns if column.name in layout.others]
        )

        def score(
            text: tf.Tensor, spans: tf.Tensor, places: tf.Tensor, numbers: tf.Tensor, *others: tf.Tensor
        ) -> tf.Tensor:
            starts, ends = tf.unstack(spans)
            tokens = tf.raw_ops.Substr(input=text[None], pos=starts, len=ends - starts)
            columns = tf.split(tokens, places[-1] + 1, num=len(inputs.coded)) if inputs.coded else []
            values = [*columns, *tf.unstack(numbers), *others]
            given = dict(zip([*packed, *whole, *[LIVE] * bool(inputs.live)], values, strict=True))
            found = scorer.score_coded(given | {PLACES: places} if inputs.coded else given)
            return tf.stack([found[name] for name in outputs], axis=1) if outputs[1:] else found[OUTPUT]

        self._score = tf.function(score, autograph=False).get_concrete_function(
            tf.TensorSpec([], tf.string),
            tf.TensorSpec([2, None], tf.int32),
            tf.TensorSpec([None, len(inputs.coded)], tf.int64),
            tf.TensorSpec([len(layout.numbers), None], tf.float32),
            *(tf.TensorSpec([None, *form.shape], form.dtype) for form in whole.values()),
            *([tf.TensorSpec([None, inputs.live.width])] if inputs.live else []),
        )

    def __call__(self, rows: Rows) -> np.ndarray:
        _, offset_buffer, buffer = rows.tokens.buffers()
        offsets = np.frombuffer(offset_buffer, np.int32, len(rows.tokens) + 1, 4 * rows.tokens.offset)
        spans, text = (
            np.stack([offsets[:-1], offsets[1:]]),
            tf.constant(buffer.to_pybytes() if buffer else b""),
        )
        scores = []
        for start in range(0, len(rows), _BATCH_ROWS):
            part = slice(start, start + _BATCH_ROWS)
            tokens = rows.places[self._order, part]
            is_another = np.ones(tokens.shape, bool)
            is_another[:, 1:] = tokens[:, 1:] != tokens[:, :-1]
            arrays = spans.take(tokens[is_another], 1), is_another.T.cumsum(0) - 1, rows.numbers[:, part]
            own = list(map(tf.constant, arrays))
            if rows.others:
                batch = pa.record_batch([array[part] for array in rows.others], names=rows.layout.others)
                own += raw_tensors(batch, self._others).values()
            if rows.live is not None:
                own.append(tf.constant(rows.live[part]))
            scores.append(self._score(text, *own).numpy())
        return scores[0] if len(scores) == 1 else np.concatenate(scores)
