"""Shares a model's tables out among the back ends."""

import functools
from typing import Literal

from clickrank.config import Config
from clickrank.config.model import largest
from clickrank.config.model_rules import token_tables, token_widths
from clickrank.schema.feature_spec import FeatureSpec
from trainer.cpu import is_on_one_cpu
from trainer.embeddings.attended import AttendedEmbeddings
from trainer.embeddings.fused import FusedEmbeddings
from trainer.embeddings.interface import Embeddings, TableGroup
from trainer.embeddings.tpu_layers import TpuLayerEmbeddings
from trainer.optimizers.pace import Pace, new_optimizer, optimizer_settings

_COMPILED_BATCH = 2048
"""With fewer rows a step, a run as a rule is too short to make up for loading numba."""


def plan_parts(config: Config, spec: FeatureSpec, pace: Pace | None) -> dict[str, TableGroup]:
    """By a name that is stable across runs. Without `pace`, the parts have no optimizers."""
    model = config.model
    names: list[Literal["embeddings", "linear"]] = []
    widths = dict.fromkeys((table.name for table in spec.tables), largest(model.embedding_dim))
    if model.deep:
        names.append("embeddings")
        widths |= zip(token_tables(config), token_widths(config), strict=True)
    if model.linear:
        names.append("linear")
    parts = {}
    for name in names:
        optimizer, deep = optimizer_settings(config)[name], name == "embeddings"
        own_spec, copies = (spec, {}) if deep else _for_the_linear_part(spec)
        for kind in ("static", "dynamic"):
            features = [f for f in own_spec.features if own_spec.is_dynamic(f) == (kind == "dynamic")]
            own = {feature.table: widths[feature.table] if deep else 1 for feature in features}
            stddevs = {
                t: (model.embedding_stddev or width**-0.5) if deep else 0.0 for t, width in own.items()
            }
            build = functools.partial(new_optimizer, optimizer, pace) if pace else None
            rows = pace.replica_batch if pace else 1
            if features:
                parts[f"{kind}_{name}"] = TableGroup(
                    name, config, own_spec, features, own, stddevs, optimizer, build, rows, pace, copies
                )
    linear = {key: part for key, part in parts.items() if part.name == "linear"}
    further = range(1, len(config.task.labels))
    return parts | {label_key(key, label): part for label in further for key, part in linear.items()}


def label_key(key: str, label: int) -> str:
    """The name of the linear part's tables `key` for the label at this place. Each label has its own."""
    return f"{key}_{label}" if label else key


def new_tables(part: TableGroup) -> Embeddings:
    attends = any(feature.combiner == "attention" for feature in part.features)
    return AttendedEmbeddings(part, back_end(part)) if attends else back_end(part)(part)


def back_end(part: TableGroup) -> type[Embeddings]:
    if part.spec.is_dynamic(part.features[0]):
        from trainer.embeddings.dynamic.embeddings import DynamicEmbeddings

        return DynamicEmbeddings
    if part.name != "linear" and part.config.model.embedding_layer != "fused":
        return TpuLayerEmbeddings
    is_worth_it = part.optimizer.name == "adagrad" and part.replica_batch >= _COMPILED_BATCH
    if is_worth_it and is_on_one_cpu(part.config.training):
        from trainer.embeddings.compiled import CompiledEmbeddings

        return CompiledEmbeddings
    return FusedEmbeddings


def _for_the_linear_part(spec: FeatureSpec) -> tuple[FeatureSpec, dict[str, str]]:
    """The spec with a table for each feature, and for each added table the shared one that it mirrors.

    A token's weight as the candidate is not its weight in a history. Plain columns that share a dynamic
    table do share their weights, since stored models have them so.
    """
    features, tables, copies = [], list(spec.tables), {}
    owners = {f.table: f.name for f in reversed(spec.features) if not f.refers_to}
    owners |= {f.table: f.name for f in spec.features if f.name == f.table}
    for feature in spec.features:
        if feature.refers_to or (feature.name != owners[feature.table] and not spec.is_dynamic(feature)):
            name = f"{feature.table} as {feature.name}"
            tables.append(spec.table(feature.table).model_copy(update={"name": name}))
            copies[name], combiner = feature.table, feature.combiner.replace("attention", "mean")
            feature = feature.model_copy(update={"table": name, "combiner": combiner})
        features.append(feature)
    return spec.model_copy(update={"features": features, "tables": tables}), copies
