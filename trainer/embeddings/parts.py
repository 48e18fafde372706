"""Shares a model's tables out among the back ends."""

import functools
from typing import Literal

from clickrank.config import Config
from clickrank.config.model import largest
from clickrank.config.model_rules import token_widths
from clickrank.schema.feature_spec import FeatureSpec
from trainer.embeddings.fused import FusedEmbeddings
from trainer.embeddings.interface import Embeddings, TableGroup
from trainer.embeddings.tpu_layers import TpuLayerEmbeddings
from trainer.optimizers.pace import Pace, new_optimizer, optimizer_settings


def plan_parts(config: Config, spec: FeatureSpec, pace: Pace | None) -> dict[str, TableGroup]:
    """By a name that is stable across runs. Without `pace`, the parts have no optimizers."""
    model = config.model
    tokens = [table.name for table in spec.tables if table.kind != "buckets"]
    names: list[Literal["embeddings", "linear"]] = []
    widths = dict.fromkeys((table.name for table in spec.tables), largest(model.embedding_dim))
    if model.deep:
        names.append("embeddings")
        widths |= zip(tokens, token_widths(config), strict=True)
    if model.linear:
        names.append("linear")
    parts = {}
    for name in names:
        optimizer, deep = optimizer_settings(config)[name], name == "embeddings"
        for kind in ("static", "dynamic"):
            features = [
                feature for feature in spec.features if spec.is_dynamic(feature) == (kind == "dynamic")
            ]
            own = {feature.table: widths[feature.table] if deep else 1 for feature in features}
            stddevs = {
                t: (model.embedding_stddev or width**-0.5) if deep else 0.0 for t, width in own.items()
            }
            build = functools.partial(new_optimizer, optimizer, pace) if pace else None
            rows = pace.replica_batch if pace else 1
            if features:
                parts[f"{kind}_{name}"] = TableGroup(
                    name, config, spec, features, own, stddevs, optimizer, build, rows
                )
    return parts


def back_end(part: TableGroup) -> type[Embeddings]:
    if part.spec.is_dynamic(part.features[0]):
        from trainer.embeddings.dynamic.embeddings import DynamicEmbeddings

        return DynamicEmbeddings
    if part.name == "linear" or part.config.model.embedding_layer == "fused":
        return FusedEmbeddings
    return TpuLayerEmbeddings
