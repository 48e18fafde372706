"""All that leans on private methods of Keras's optimizers. Check it with each new Keras."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import tensorflow as tf
import tf_keras as keras

Optimizer: TypeAlias = keras.optimizers.legacy.Optimizer


class Adam(keras.optimizers.legacy.Adam):
    """Keras's Adam, except that a sparse gradient moves only its own rows, as on a TPU ("lazy" Adam).

    Keras's would rewrite a whole table and both its moments in every step. TFRS recognises an optimizer by
    the name of its class, so this one keeps the name.
    """

    def _resource_apply_sparse(
        self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor, apply_state: Any = None
    ) -> tf.Operation:
        place = (var.device, var.dtype.base_dtype)
        step = (apply_state or {}).get(place) or self._fallback_apply_state(*place)
        m, v = self.get_slot(var, "m"), self.get_slot(var, "v")
        m_rows = step["beta_1_t"] * tf.gather(m, indices) + step["one_minus_beta_1_t"] * grad
        v_rows = step["beta_2_t"] * tf.gather(v, indices) + step["one_minus_beta_2_t"] * tf.square(grad)
        change = step["lr"] * m_rows / (tf.sqrt(v_rows) + step["epsilon"])
        return tf.group(
            tf.raw_ops.ResourceScatterUpdate(resource=m.handle, indices=indices, updates=m_rows),
            tf.raw_ops.ResourceScatterUpdate(resource=v.handle, indices=indices, updates=v_rows),
            tf.raw_ops.ResourceScatterSub(resource=var.handle, indices=indices, updates=change),
        )


def create_state(optimizer: Optimizer, variables: Sequence[tf.Variable]) -> None:
    """Keras would wait for the first step, which would then be traced twice."""
    optimizer._create_all_weights(list(variables))


def current_rate(optimizer: Optimizer) -> tf.Tensor:
    return optimizer._decayed_lr(tf.float32)


def step_rows(optimizer: Optimizer, table: tf.Variable, rows: tf.Tensor, gradients: tf.Tensor) -> None:
    """What `apply_gradients` comes down to, for distinct rows. The caller counts the step.

    That method would search the rows for repeats again, and refuses to run once for several replicas.
    """
    if optimizer.get_slot_names():
        optimizer._resource_apply_sparse(gradients, table, rows)
    else:  # Plain SGD has only this method, with no such search.
        optimizer._resource_apply_sparse_duplicate_indices(gradients, table, rows)


def slot_starts(optimizer: Optimizer) -> dict[str, float]:
    """Asks Keras which state it keeps for a weight, and where that starts."""
    probe = tf.Variable(0.0, trainable=False)
    optimizer._create_slots([probe])
    return {name: float(optimizer.get_slot(probe, name).read_value()) for name in optimizer.get_slot_names()}
