"""Calls an export with packed rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from clickrank.schema.live import LIVE
from clickrank.schema.signature import OUTPUT, ModelInputs
from clickrank_app.server.rows import RowLayout, Rows
from transforms.tensors import raw_tensors

_BATCH_ROWS = 4096


class PackedScorer:
    """Maps `Rows` to probabilities.

    Python takes longer to hand over a tensor for each column than the model takes to score a row. So the
    export's signature is traced into a function that takes the packed arrays, and unpacks them in the graph.
    """

    def __init__(
        self, signature: Any, inputs: ModelInputs, layout: RowLayout, outputs: Sequence[str] = (OUTPUT,)
    ) -> None:
        packed = list(map(inputs.keys().__getitem__, layout.tokens + layout.numbers))
        whole = [key for key in inputs.forms() if key not in packed] + [LIVE] * bool(inputs.live)
        self._others = ModelInputs(
            columns=[column for column in inputs.columns if column.name in layout.others]
        )
        specs = signature.structured_input_signature[1]

        def score(text: tf.Tensor, spans: tf.Tensor, numbers: tf.Tensor, *others: tf.Tensor) -> tf.Tensor:
            starts, ends = tf.unstack(tf.reshape(spans, [2, -1]))
            tokens = tf.raw_ops.Substr(input=text[None], pos=starts, len=ends - starts)
            columns = tf.unstack(tf.reshape(tokens, tf.shape(spans)[1:]), len(layout.tokens))
            values = [*columns, *tf.unstack(numbers), *others]
            found = signature(**dict(zip(packed + whole, values, strict=True)))
            return tf.stack([found[name] for name in outputs], axis=1) if outputs[1:] else found[OUTPUT]

        self._score = tf.function(score, autograph=False).get_concrete_function(
            tf.TensorSpec([], tf.string),
            tf.TensorSpec([2, len(layout.tokens), None], tf.int32),
            tf.TensorSpec([len(layout.numbers), None], tf.float32),
            *(specs[key] for key in whole),
        )

    def __call__(self, rows: Rows) -> np.ndarray:
        _, offset_buffer, buffer = rows.tokens.buffers()
        offsets = np.frombuffer(offset_buffer, np.int32, len(rows.tokens) + 1, 4 * rows.tokens.offset)
        spans = np.stack([offsets[:-1], offsets[1:]]).take(rows.places, axis=1)
        text = tf.constant(buffer.to_pybytes() if buffer else b"")
        scores = []
        for start in range(0, len(rows), _BATCH_ROWS):
            part = slice(start, start + _BATCH_ROWS)
            own = [tf.constant(spans[..., part]), tf.constant(rows.numbers[:, part])]
            if rows.others:
                batch = pa.record_batch([array[part] for array in rows.others], names=rows.layout.others)
                own += raw_tensors(batch, self._others).values()
            if rows.live is not None:
                own.append(tf.constant(rows.live[part]))
            scores.append(self._score(text, *own).numpy())
        return scores[0] if len(scores) == 1 else np.concatenate(scores)
