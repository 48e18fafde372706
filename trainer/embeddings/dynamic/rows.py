"""A matrix of embedding rows that can grow inside a traced step, with its optimizer's state."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from trainer.embeddings.sparse_update import add_up
from trainer.optimizers.keras_private import Optimizer, create_state, slot_starts, step_rows

_GROWTH = 1.5


class GrowingRows(tf.Module):
    """Row 0 is the fixed default, and rows 1 to `used` - 1 belong to ids.

    Args:
        capacity: GrowingRows to make room for now.
        limit: Growth stops here.
    """

    def __init__(
        self,
        width: int,
        default: float,
        capacity: int,
        limit: int,
        new_optimizer: Callable[[], Optimizer] | None,
    ) -> None:
        super().__init__()
        self._width, self._limit = width, limit + 1
        self.used = tf.Variable(1, dtype=tf.int64, trainable=False)
        self.optimizer = new_optimizer() if new_optimizer else None
        self.slot_starts = tuple(slot_starts(new_optimizer()).items()) if new_optimizer else ()
        with tf.variable_creator_scope(self._of_any_length):
            self.weights = tf.Variable(tf.fill([capacity + 1, width], float(default)), trainable=False)
            for name, _ in self.slot_starts:
                self._optimizer.add_slot(self.weights, name, tf.zeros([capacity + 1, width]))
        if self.optimizer:
            create_state(self.optimizer, [self.weights])

    @property
    def _optimizer(self) -> Optimizer:
        if self.optimizer is None:
            raise ValueError("These tables were built without an optimizer, to be served only.")
        return self.optimizer

    @property
    def matrices(self) -> dict[str, tf.Variable]:
        """The weights and each slot of the optimizer, all of one shape."""
        slots = {name: self._optimizer.get_slot(self.weights, name) for name, _ in self.slot_starts}
        return {"weights": self.weights} | slots

    @property
    def capacity(self) -> tf.Tensor:
        # `tf.shape` would read the variable, and reading one that is updated sparsely copies it.
        return tf.raw_ops.VariableShape(input=self.weights.handle, out_type=tf.int64)[0]

    def in_use(self) -> tf.Tensor:
        return tf.gather(self.weights, tf.range(self.used.read_value()))

    def append(self, starts: tf.Tensor) -> tf.Tensor:
        """Adds rows with fresh optimizer state, and gives their numbers."""
        first = self.used.read_value()
        end = first + tf.shape(starts, tf.int64)[0]
        tf.cond(end > self.capacity, lambda: self._grow(end), lambda: None)
        numbers = tf.range(first, end)
        for matrix, start in zip(
            self.matrices.values(), [starts, *dict(self.slot_starts).values()], strict=True
        ):
            tf.raw_ops.ResourceScatterUpdate(resource=matrix.handle, indices=numbers, updates=start)
        self.used.assign(end, read_value=False)
        return numbers

    def apply(self, numbers: tf.Tensor, gradients: tf.Tensor | tf.IndexedSlices) -> None:
        """One step of the optimizer, in place, on these distinct rows. The default row stays as it is."""
        if isinstance(gradients, tf.IndexedSlices):
            gradients = add_up(gradients.values, gradients.indices, tf.size(numbers))
        own = tf.where(numbers > 0)[:, 0]
        step_rows(self._optimizer, self.weights, tf.gather(numbers, own), tf.gather(gradients, own))
        self._optimizer.iterations.assign_add(1, read_value=False)

    def keep(self, numbers: np.ndarray) -> np.ndarray:
        """Frees all rows but these, and gives their new numbers. Only the last rows move, into the gaps."""
        end = len(numbers) + 1
        free = np.ones(end, bool)
        free[0] = free[numbers[numbers < end]] = False
        gaps, moving = np.flatnonzero(free), numbers >= end
        for matrix in self.matrices.values():
            matrix.scatter_update(tf.IndexedSlices(tf.gather(matrix, numbers[moving]), gaps))
        self.used.assign(end)
        numbers = numbers.copy()
        numbers[moving] = gaps
        return numbers

    def count_from(self, steps: int) -> None:
        """Sets the optimizer's step, on which its rate depends."""
        self._optimizer.iterations.assign(steps)

    def take(self, other: "GrowingRows", numbers: np.ndarray, gained: np.ndarray) -> np.ndarray:
        """Appends rows of `other`, with their state if its optimizer is of the same kind. Eager.

        `gained` holds the entries by which each row is wider here: [rows, 0] if the widths are equal.
        """
        appended = self.append(tf.concat([tf.gather(other.weights, numbers), gained], axis=1))
        self._optimizer.iterations.assign(other._optimizer.iterations)
        if type(other.optimizer) is type(self.optimizer):
            for name, start in self.slot_starts:
                state = tf.concat([tf.gather(other.matrices[name], numbers), np.full_like(gained, start)], 1)
                self.matrices[name].scatter_update(tf.IndexedSlices(state, appended))
        return appended.numpy()

    def _grow(self, needed: tf.Tensor) -> None:
        capacity = self.capacity
        roomy = tf.cast(tf.cast(capacity, tf.float64) * _GROWTH, tf.int64)
        more = tf.maximum(tf.minimum(roomy, self._limit), needed) - capacity
        for matrix in self.matrices.values():
            matrix.assign(tf.pad(matrix, [[0, more], [0, 0]]), read_value=False)

    def _of_any_length(self, create: Callable[..., tf.Variable], **settings: Any) -> tf.Variable:
        return create(**settings | {"shape": [None, self._width]})
