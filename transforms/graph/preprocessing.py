"""The `preprocessing_fn`: all feature logic, as it ends up in the exported graph."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from clickrank.config import Config
from clickrank.errors import ConfigError
from clickrank.schema.counters import COUNTS
from clickrank.schema.feature_spec import Feature, FeatureSpec, Table
from clickrank.schema.live import LIVE
from clickrank.schema.signature import PLACES
from transforms.encoders.counts import CountsEncoder
from transforms.encoders.crosses import CrossEncoder
from transforms.encoders.dense import DenseEncoder, DenseScaling
from transforms.encoders.encoder import Encoder
from transforms.encoders.live import LiveEncoder
from transforms.encoders.lookup import CodedColumns
from transforms.encoders.time import TimeEncoder
from transforms.encoders.tokens import TokenEncoder
from transforms.graph.derivation import FittedDerivation


class Preprocessing:
    """The encoders, with what was fitted for them, and the layout of the batch that they fill."""

    def __init__(
        self,
        config: Config,
        vocabulary_sizes: Mapping[str, int],
        lookup_file: str,
        scaling: DenseScaling,
        derivation: FittedDerivation | None = None,
    ) -> None:
        self._derivation = derivation
        self.inputs = config.graph_inputs
        self._tokens = TokenEncoder(config, vocabulary_sizes, lookup_file)
        self._encoders = [self._tokens, DenseEncoder(config, scaling), TimeEncoder(config)]
        if config.counter_layout:
            self._encoders.append(CountsEncoder(config, config.counter_layout))
            if config.live_layout:
                self._encoders.append(LiveEncoder(config, config.live_layout, config.counter_layout))
        self._encoders.append(CrossEncoder(config, scaling))
        self.spec = _lay_out(self._encoders)

    @tf.autograph.experimental.do_not_convert
    def preprocessing_fn(self, inputs: dict[str, tf.Tensor | tf.RaggedTensor]) -> dict[str, tf.Tensor]:
        keys = self.inputs.keys() | {COUNTS: COUNTS, LIVE: LIVE}
        raw: Mapping[str, tf.Tensor] = {name: inputs[key] for name, key in keys.items() if key in inputs}
        coded = CodedColumns(raw, inputs.get(PLACES), self.inputs.coded)
        raw = given = {**raw, **{name: coded.column(name) for name in coded.names}}
        raw = self._derivation.in_graph(raw) if self._derivation else raw
        for encoder in self._encoders:
            raw = encoder.prepare(raw)
        unchanged = {name: coded.values[name] for name in coded.names if raw[name] is given[name]}
        tokens = dataclasses.replace(self._tokens, coded=coded._replace(values=unchanged))
        shares = [encoder.encode(raw, self.spec) for encoder in (tokens, *self._encoders[1:])]
        outputs = {}
        if dense := [share.dense for share in shares if share.dense is not None]:
            outputs["dense"] = tf.concat(dense, axis=1)
        if weights := [share.item_weights for share in shares if share.item_weights is not None]:
            outputs["item_weights"] = tf.concat(weights, axis=1)
        for name, dynamic in (("ids", False), ("keys", True)):
            if blocks := [
                b for share in shares for b in share.slots if self.spec.is_dynamic(b[0][0]) == dynamic
            ]:
                slots = [f.start + at for features, _ in blocks for f in features for at in range(f.length)]
                rows = tf.concat([rows for _, rows in blocks], axis=1)
                outputs[name] = rows if slots == sorted(slots) else tf.gather(rows, np.argsort(slots), axis=1)
        return {name: tf.ensure_shape(x, [None, self.spec.widths[name]]) for name, x in outputs.items()}


def _lay_out(encoders: list[Encoder]) -> FeatureSpec:
    tables: dict[str, Table] = {}
    features: list[Feature] = []
    used = {False: 0, True: 0}
    for feature, table in (pair for encoder in encoders for pair in encoder.features()):
        dynamic = table.kind == "dynamic"
        if tables.setdefault(table.name, table) is not table and feature.encoder != "tokens":
            raise ConfigError(f"features: two tables would be named {table.name!r}. Rename one.")
        features.append(feature.model_copy(update={"start": used[dynamic]}))
        used[dynamic] += feature.length
    names = [name for encoder in encoders for name in encoder.dense_names]
    return FeatureSpec(
        dense_width=len(names), dense_names=names, tables=list(tables.values()), features=features
    )
