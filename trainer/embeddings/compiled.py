"""The fused tables on one CPU with Adagrad: compiled loops read and update the variables' own memory."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import tensorflow as tf

from clickrank.schema.batch import Batch
from trainer.embeddings import row_loops
from trainer.embeddings.fused import FusedEmbeddings
from trainer.embeddings.interface import Lookup
from trainer.optimizers.keras_private import current_rate


class CompiledEmbeddings(FusedEmbeddings):
    """It has the variables, the checkpoints and the export of `FusedEmbeddings`."""

    def lookup(self, batch: Batch, tape: tf.GradientTape) -> Lookup:
        fetched = []

        def read(table: tf.Variable, rows: tf.Tensor) -> tf.Tensor:
            with tape.stop_recording():
                found = tf.py_function(_gather, [_shared(table), rows], tf.float32)
            found.set_shape([*rows.shape, table.shape[1]])
            tape.watch(found)
            fetched.append((table, rows, found))
            return found

        values = self._gather(batch, read)
        return Lookup(values, [found for _, _, found in fetched], fetched)

    def update(self, lookup: Lookup, gradients: Sequence[Any]) -> None:
        assert self.optimizer
        for table in self.trained():
            own = [(at[1], g) for at, g in zip(lookup.fetched, gradients, strict=True) if at[0] is table]
            rows = tf.concat([tf.reshape(rows, [-1]) for rows, _ in own], axis=0)
            values = tf.concat([tf.reshape(g, [-1, table.shape[1]]) for _, g in own], axis=0)
            state = table, self.optimizer.get_slot(table, "accumulator")
            given = [*map(_shared, state), rows, values, current_rate(self.optimizer), self.optimizer.epsilon]
            for variable, value in zip(state, tf.py_function(_step, given, [tf.float32] * 2), strict=True):
                variable.assign(value, read_value=False)  # As a rule it is the memory that it has already.
        self.optimizer.iterations.assign_add(1, read_value=False)


def _shared(variable: tf.Variable) -> tf.Tensor:
    """After a sparse op, such as a validation's gather, TensorFlow would copy a variable at each read."""
    with tf.control_dependencies([tf.raw_ops.DisableCopyOnRead(resource=variable.handle)]):
        return variable.read_value()


def _memory(tensor: tf.Tensor) -> np.ndarray:
    """A writable view, which is valid while the tensor lives."""
    layout = np.asarray(memoryview(tensor)).__array_interface__
    return np.asarray(SimpleNamespace(__array_interface__=layout | {"data": (layout["data"][0], False)}))


def _gather(table: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    weights, places = _memory(table), _memory(rows)
    found = tf.raw_ops.Empty(shape=[*places.shape, weights.shape[1]], dtype=tf.float32)
    row_loops.gather(weights, places.reshape(-1), _memory(found).reshape(places.size, -1))
    return found


def _step(*tensors: tf.Tensor) -> Sequence[tf.Tensor]:
    table, squares, rows, gradients = map(_memory, tensors[:4])
    row_loops.adagrad(table, squares, rows, gradients, *(setting.numpy() for setting in tensors[4:]))
    return tensors[:2]
