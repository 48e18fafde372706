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
from trainer.models.network import RankingNetwork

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
    """The layers of a built model, by a key that is the same in any model of its architecture.

    The keys of a label's own layers end in its tag. `tags` has one for each label, by default its place.
    """

    def __init__(
        self, model: ClickModel, config: Config, spec: FeatureSpec, tags: Sequence[str] = ()
    ) -> None:
        self.model, self.config, self.spec = model, config, spec
        self.tags = list(tags) or [f" of label {at}" * bool(at) for at in range(len(config.task.labels))]
        self.shared: list[Name] = []
        """The interaction's outputs, which all labels read."""
        self.dense = _dense_names(spec)
        self.embeddings: list[Name] = [
            ("embedding", feature.name, index)
            for tables in model.tables_of("embeddings")
            for feature, width in zip(tables.feature_order(), tables.widths, strict=True)
            for index in range(width)
        ]
        self.layers: dict[str, Layer] = dict(self._deep_layers())
        for tag, linear in zip(self.tags, model.linear_weights, strict=True) if model.linear else ():
            self.layers[f"linear{tag}"] = Layer(
                "linear", linear.get("kernel"), linear["bias"], self.dense, _units("linear", 1)
            )
        for label, bias in model.position.weights.items() if model.position else ():
            slots = _units("position", bias.shape[0])
            self.layers[f"position{self.tags[int(label)]}"] = Layer("position", None, bias, [], slots)

    def _deep_layers(self) -> Iterator[tuple[str, Layer]]:
        if not isinstance(network := self.model.network, RankingNetwork):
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
        masked: list[Name] = []
        for at, block in enumerate(network.mask_blocks):
            narrow, hidden = _units(at, block.narrow.units), _units(f"block {at}", block.hidden.units)
            yield f"block {at} narrow", _deep(block.narrow, crossed, narrow)
            yield f"block {at} mask", _deep(block.mask, narrow, crossed)
            yield f"block {at} hidden", _deep(block.hidden, crossed, hidden)
            for name in ("gamma", "beta"):
                yield f"block {at} {name}", Layer("dense", None, getattr(block.norm, name), [], hidden)
            masked += hidden
        crossed = masked or crossed
        self.shared = [("concatenated", *name) for name in dense if settings.concat_dense] + crossed
        yield from self._label_layers(network)

    def _label_layers(self, network: RankingNetwork) -> Iterator[tuple[str, Layer]]:
        inputs, owners = self.shared, [*self.tags, " of all"]
        for depth, level in enumerate(network.expert_levels):
            for owner, experts in zip(owners, level.experts, strict=True):
                for number, layers in enumerate(experts):
                    yield from _stack(f"expert {depth}.{number}", owner, layers, inputs)
            for at, gate in enumerate(level.gates):
                mixed = [
                    ("expert", owners[o], n) for o in level.mixed_by(at) for n in range(len(level.experts[o]))
                ]
                yield f"gate {depth}{owners[at]}", _deep(gate, inputs, mixed)
            inputs = _units("mixture", self.config.labels.expert_mlp[-1])
        for tag, layers in zip(self.tags, network.towers, strict=True):
            yield from _stack("top", tag, layers, inputs)


def _stack(
    name: str, tag: str, layers: Sequence[keras.layers.Dense], inputs: Sequence[Name]
) -> Iterator[tuple[str, Layer]]:
    for at, layer in enumerate(layers):
        yield f"{name} {at}{tag}", _deep(layer, inputs, outputs := _units(at, layer.units))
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


def _dense_names(spec: FeatureSpec) -> list[Name]:
    """A column may be named like another's missing flag, so repeats of a name are numbered."""
    seen, names = Counter[str](), list[Name]()
    for name in spec.dense_names:
        names.append(("dense", name, seen[name]))
        seen[name] += 1
    return names


def _units(layer: int | str, count: int) -> list[Name]:
    return [("unit", layer, index) for index in range(count)]


def _deep(layer: keras.layers.Dense, inputs: Sequence[Name], outputs: Sequence[Name]) -> Layer:
    return Layer("dense", layer.kernel, layer.bias, inputs, outputs)
