"""Folds the inputs that a warm start drops into the biases, as if they were missing in every row.

That is exact for the linear part, and for dense values that enter a bottom MLP. In an interaction a missing
input still multiplies the others. No weight is left to hold that, so it is taken where the others are zero.
"""

import numpy as np
import tensorflow as tf

from clickrank.schema.batch import DTYPES, PADDING, Batch
from clickrank.schema.feature_spec import FeatureSpec
from trainer.embeddings.interface import Embeddings
from trainer.models.wiring import MISSING_FLAG, Layer, Name, Wiring, vector_of


def bias_shifts(old: Wiring, new: Wiring) -> dict[str, np.ndarray]:
    """By layer of `old` that has a bias: what its dropped inputs add to each of its outputs."""
    kept = {*new.embeddings, *new.dense}
    features = {feature.name for feature in new.spec.features}
    if kept >= {*old.embeddings, *old.dense} and features >= {f.name for f in old.spec.features}:
        return {}
    flags = [name not in kept and str(name[1]).endswith(MISSING_FLAG) for name in old.dense]
    dense = np.array(flags, np.float32)
    embeddings = _missing_rows(old, old.model.tables_of("embeddings"), features)
    linear = {
        f"linear{tag}": _missing_rows(old, old.model.tables_of("linear", label), features).sum()
        for label, tag in enumerate(old.tags)
    }
    inputs = dict.fromkeys(linear, dense) | (
        _deep_inputs(old, embeddings, dense) if old.model.network else {}
    )

    shifts, passed_on = {}, None
    for key, layer in old.layers.items():
        read = set(new.layers[key].inputs) if key in new.layers else set()
        values = inputs.get(key, 0) * np.array([name not in read for name in layer.inputs], bool)
        shift = _times(values if passed_on is None else passed_on, layer)
        # The projection down has no bias, but nothing stands between it and the one up.
        passed_on = shift if key.endswith("down") else None
        if layer.bias is not None:
            shifts[key] = shift + linear.get(key, 0)
    return shifts


def _missing_rows(old: Wiring, part: list[Embeddings], kept: set[str]) -> np.ndarray:
    """The part's values for one row: a missing value's for each dropped feature, and zero for the others."""
    batch = _all_missing(old.spec)

    def of(tables: Embeddings) -> np.ndarray:
        dropped = [feature.name not in kept for feature in tables.feature_order()]
        return tables.read(tables.prepare(batch)).numpy()[0] * np.repeat(dropped, tables.widths)

    return np.concatenate([np.zeros(0, np.float32), *map(of, part)])


def _all_missing(spec: FeatureSpec) -> Batch:
    batch = {name: np.zeros((1, width), DTYPES[name]) for name, width in spec.widths.items()}
    no_token = tf.strings.to_hash_bucket_fast("", tf.int64.max).numpy()
    for feature in spec.features:
        matrix, missing = ("keys", no_token) if spec.is_dynamic(feature) else ("ids", 0)
        batch[matrix][0, feature.start : feature.start + feature.length] = (
            PADDING if feature.multi_hot else missing
        )
    return {name: tf.constant(matrix) for name, matrix in batch.items()}


def _deep_inputs(old: Wiring, embeddings: np.ndarray, dense: np.ndarray) -> dict[str, np.ndarray]:
    """What the deep part's layers read for this one row, up to those that read the interaction."""
    inputs, names = {}, old.dense

    def through(key: str, values: np.ndarray) -> np.ndarray:
        inputs[key], layer = values, old.layers[key]
        return _times(values, layer) + (0 if layer.bias is None else layer.bias.numpy())

    for key in (key for key in old.layers if key.startswith("bottom")):
        dense, names = np.maximum(through(key, dense), 0), list(old.layers[key].outputs)
    first = crossed = np.concatenate([embeddings, dense])
    values = crossed
    for key in (key for key in old.layers if key.startswith("cross")):
        values = through(key, values)
        if key.endswith("up"):
            values = crossed = first * values + crossed
    known: dict[Name, float] = dict(zip(old.embeddings + names, crossed, strict=True))
    vectors: dict[object, list[float]] = {}
    for name, value in known.items():
        vectors.setdefault(vector_of(name), []).append(value)
    known |= zip((("concatenated", *name) for name in names), dense, strict=True)
    values = np.array(
        [
            np.dot(vectors[name[1]], vectors[name[2]]) if name[0] == "product" else known.get(name, 0)
            for name in old.shared
        ]
    )
    return inputs | {key: values for key, layer in old.layers.items() if layer.inputs is old.shared}


def _times(values: np.ndarray, layer: Layer) -> np.ndarray:
    return np.zeros(len(layer.outputs)) if layer.kernel is None else values @ layer.kernel.numpy()
