"""Names the rows and columns of a model's dense weights, so that they can be found again in another model.

A name is a tuple: `("embedding", feature, index)`, `("dense", value's name, repeat)`, `("bottom", index)` for
an output of the bottom MLP, `("product", vector, vector)` for a dot product, or `("unit", layer, index)`.
"""

import itertools
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import tensorflow as tf
import tf_keras as keras

from clickrank.config import Config
from clickrank.schema.feature_spec import FeatureSpec
from trainer.models.click_model import ClickModel

Name = tuple[Hashable, ...]
MISSING_FLAG = " is missing"


class Layer(NamedTuple):
    """outputs = inputs @ kernel + bias."""

    optimizer: str
    kernel: tf.Variable | None
    bias: tf.Variable | None
    inputs: Sequence[Name]
    outputs: Sequence[Name]


class Wiring:
    """The layers of a built model, by a key that is the same in any model of its architecture."""

    def __init__(self, model: ClickModel, config: Config, spec: FeatureSpec) -> None:
        self.model, self.config, self.spec = model, config, spec
        self.dense = _dense_names(config, spec)
        self.embeddings: list[Name] = [
            ("embedding", feature.name, index)
            for tables in model.tables_of("embeddings")
            for feature, width in zip(tables.feature_order(), tables.widths, strict=True)
            for index in range(width)
        ]
        self.layers: dict[str, Layer] = dict(self._deep_layers())
        if linear := model.linear:
            self.layers["linear"] = Layer(
                "linear", linear.get("kernel"), linear["bias"], self.dense, _units("linear", 1)
            )

    def _deep_layers(self) -> Iterator[tuple[str, Layer]]:
        if not (network := self.model.network):
            return
        settings, dense = self.config.model, self.dense
        for at, layer in enumerate(network.bottom_layers):
            is_last = layer is network.bottom_layers[-1]
            outputs = _units(at, layer.units)
            if is_last:
                outputs = [("bottom", i) for i in range(layer.units)]
            yield f"bottom {at}", _deep(layer, dense, outputs)
            dense = outputs
        crossed = self.embeddings + dense
        if settings.interaction == "dot":
            crossed = _products(crossed, settings.skip_gather)
        for at, (down, up) in enumerate(network.cross_layers):
            inputs = _units(at, down.units) if down else crossed
            if down:
                yield f"cross {at} down", _deep(down, crossed, inputs)
            yield f"cross {at} up", _deep(up, inputs, crossed)
        inputs = [("concatenated", *name) for name in dense if settings.concat_dense] + crossed
        for at, layer in enumerate(network.top_layers):
            yield f"top {at}", _deep(layer, inputs, outputs := _units(at, layer.units))
            inputs = outputs


def vector_of(name: Name) -> Name:
    """The vector of the dot interaction that an entry belongs to: a feature's, or the bottom MLP's."""
    return name[:2] if name[0] == "embedding" else ("bottom",)


def _products(entries: list[Name], skip_gather: bool) -> list[Name]:
    """In TFRS's order: the lower triangle row by row, with the zeroed rest if that is kept."""
    vectors = enumerate(dict.fromkeys(map(vector_of, entries)))
    return [
        ("product", *sorted((first, second), key=str)) if row > column else ("zeroed", first, second)
        for (row, first), (column, second) in itertools.product(vectors, repeat=2)
        if row > column or skip_gather
    ]


def _dense_names(config: Config, spec: FeatureSpec) -> list[Name]:
    """The first release stored no names. A column may be named like another's flag, hence the repeat."""
    slots = [
        column.name if column.width == 1 else f"{column.name}[{index}]"
        for column in config.data.of_kind("dense")
        for index in range(column.width)
    ]
    seen, names = Counter[str](), list[Name]()
    for name in spec.dense_names or [slot + suffix for suffix in ("", MISSING_FLAG) for slot in slots]:
        names.append(("dense", name, seen[name]))
        seen[name] += 1
    return names


def _units(layer: int | str, count: int) -> list[Name]:
    return [("unit", layer, index) for index in range(count)]


def _deep(layer: keras.layers.Dense, inputs: Sequence[Name], outputs: Sequence[Name]) -> Layer:
    return Layer("dense", layer.kernel, layer.bias, inputs, outputs)
