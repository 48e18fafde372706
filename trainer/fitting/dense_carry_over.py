"""Carries the dense weights into a model with other inputs or wider tables, with the scores unchanged.

A new input has no effect if it is zero, or if the weights that read it are. Were both, neither would get a
gradient. So a new embedding, which starts at zero, is read by random weights, as in a cold start. Every other
new input is read by zeros.
"""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from trainer.fitting.dropped_inputs import bias_shifts
from trainer.models.own_network import OwnNetwork
from trainer.models.wiring import Name, Wiring
from trainer.optimizers.keras_private import Optimizer


def carry_dense_weights(old: Wiring, new: Wiring, steps: int) -> None:
    """Fills `new`'s weights outside the tables, with their optimizer state. New entries keep fresh state."""
    is_zero, shifts = _starts_at_zero(old, new), bias_shifts(old, new)
    for key, layer in new.layers.items():
        if not (before := old.layers.get(key)):  # A bottom MLP for the first dense values.
            continue
        optimizers = old.model.optimizers[layer.optimizer], new.model.optimizers[layer.optimizer]
        rows, columns = _shared(before.inputs, layer.inputs), _shared(before.outputs, layer.outputs)
        if layer.kernel is not None:
            known = set(before.inputs)
            unread = [name not in known and not is_zero(name) for name in layer.inputs]
            layer.kernel.assign(np.where(np.array(unread)[:, None], 0, layer.kernel.numpy()))
        if layer.kernel is not None and before.kernel is not None:
            _copy(before.kernel, layer.kernel, [rows, columns], *optimizers)
        if layer.bias is not None and before.bias is not None:
            _copy(before.bias, layer.bias, [columns], *optimizers)
            if key in shifts:
                shift = np.zeros(len(layer.outputs), np.float32)
                shift[columns[1]] = shifts[key][columns[0]]
                _shift(layer.bias, shift, optimizers[1], steps)
    if isinstance(old.model.network, OwnNetwork) and isinstance(new.model.network, OwnNetwork):
        _carry_own_network(
            old.model.network, new.model.network, old.model.optimizers["dense"], new.model.optimizers["dense"]
        )
    for name, optimizer in new.model.optimizers.items():
        if type(optimizer) is type(earlier := old.model.optimizers.get(name)) and earlier:
            for variable, was in zip(_scalars(optimizer), _scalars(earlier), strict=True):
                variable.assign(was)
        optimizer.iterations.assign(steps)


def seeded_table(old: Wiring, new: Wiring) -> str | None:
    """The one table whose gained entries start at random, if the dot interaction needs one.

    Entries that are zero in every vector would stay so. If they are not zero in just one, no product changes.
    A bottom MLP's new outputs do that too.
    """
    if new.config.model.interaction != "dot" or new.dense:
        return None
    known = {feature.name for feature in old.spec.features}
    readers = Counter(feature.table for feature in new.spec.features if feature.name in known)
    return min(readers, key=readers.__getitem__, default=None)


def _carry_own_network(old: OwnNetwork, new: OwnNetwork, earlier: Optimizer, optimizer: Optimizer) -> None:
    """The same function has built both on the same inputs, so their weights are in the same order."""
    new.layers.set_weights(old.layers.get_weights())
    for slot in optimizer.get_slot_names() if type(optimizer) is type(earlier) else ():
        for was, weight in zip(old.trainable_variables, new.trainable_variables, strict=True):
            optimizer.get_slot(weight, slot).assign(earlier.get_slot(was, slot))


def _starts_at_zero(old: Wiring, new: Wiring) -> Callable[[Name], bool]:
    """Tells whether an input that only `new` has is zero in every row."""
    tables = {table.name for table in old.spec.tables}
    known, zero = {feature.name for feature in old.spec.features}, set[Name]()
    for feature in new.spec.features:
        joins_a_table = feature.name not in known and feature.table in tables
        has_default = new.spec.is_dynamic(feature) and new.config.dynamic.for_table(feature.table).default
        if feature.combiner == "attention" or not (joins_a_table or has_default):
            zero.add(("embedding", feature.name))
    zero_vectors = {vector for vector in zero if vector[1] not in known}
    return lambda name: not zero_vectors.isdisjoint(name[1:]) if name[0] == "product" else name[:2] in zero


def _shared(old: Sequence[Name], new: Sequence[Name]) -> np.ndarray:
    """[2, N]: the places in `old` and in `new` of the names that both have."""
    places = {name: at for at, name in enumerate(old)}
    return (
        np.array([(places[name], at) for at, name in enumerate(new) if name in places], int).reshape(-1, 2).T
    )


def _copy(
    source: tf.Variable, target: tf.Variable, axes: list[np.ndarray], earlier: Optimizer, optimizer: Optimizer
) -> None:
    slots = optimizer.get_slot_names() if type(optimizer) is type(earlier) else []
    pairs = [(source, target), *((earlier.get_slot(source, s), optimizer.get_slot(target, s)) for s in slots)]
    old, new = (np.ix_(*(axis[side] for axis in axes)) for side in (0, 1))
    for was, variable in pairs:
        values = variable.numpy()
        values[new] = was.numpy()[old]
        variable.assign(values)


def _shift(bias: tf.Variable, shift: np.ndarray, optimizer: Optimizer, steps: int) -> None:
    """FTRL derives a weight from its sums at each update, so those must give the shifted one."""
    bias.assign_add(shift)
    if "linear" not in optimizer.get_slot_names():
        return
    settings, rate = optimizer.get_config(), optimizer.learning_rate
    rate = rate(steps) if callable(rate) else rate
    squares, sums = (optimizer.get_slot(bias, slot) for slot in ("accumulator", "linear"))
    quadratic = (squares ** -settings["learning_rate_power"] + settings["beta"]) / rate
    quadratic += 2 * settings["l2_regularization_strength"]
    wanted = -bias * quadratic - tf.sign(bias) * settings["l1_regularization_strength"]
    sums.assign(tf.where(shift != 0, wanted, sums))


def _scalars(optimizer: Optimizer) -> list[tf.Variable]:
    """State that belongs to no weight, such as Nadam's product of momenta."""
    return [
        variable
        for variable in optimizer.variables()
        if not variable.shape.rank and variable.dtype.is_floating
    ]
