"""Whether a config can continue the weights that another one trained."""

from typing import Any

from clickrank.config.model import largest
from clickrank.config.model_rules import bucket_tables, dynamic_tables, token_widths
from clickrank.config.root import Config


def conflicts_with(live: Config, new: Config) -> list[str]:
    """Each setting that stands in the way, in words."""
    return _feature_conflicts(live, new) + warm_start_conflicts(live, new)


def warm_start_conflicts(live: Config, new: Config) -> list[str]:
    """The `model`, `training` and `dynamic` settings that keep `new` from continuing `live`'s weights."""
    before, after = _shaping_settings(live), _shaping_settings(new)
    conflicts = [
        f"{key} was {before[key]}, and is now {value}"
        for key, value in after.items()
        if key in before and before[key] != value
    ]
    parts = {"dense": new.model.deep, "embedding": new.model.deep, "linear": new.model.linear}
    for key in (f"{part}_optimizer" for part, exists in parts.items() if exists):
        was, now = getattr(live.training, key).name, getattr(new.training, key).name
        # FTRL derives each weight from its own sums, so it would forget what another optimizer has learnt.
        if now == "ftrl" != was:
            conflicts.append(f"training.{key}.name was {was}, and is now ftrl")
    return conflicts


def _feature_conflicts(live: Config, new: Config) -> list[str]:
    def shapes(config: Config) -> list[tuple[object, ...]]:
        return [(c.name, c.kind, c.width, c.is_canonical, c.weight_separator) for c in config.inputs.columns]

    if shapes(live) != shapes(new):
        return ["data.columns has other inputs"]
    if live.counter_layout != new.counter_layout:
        return ["it has other counters"]
    conflicts = []
    for column in new.data.inputs:
        before, after = (
            config.features.for_column(column).model_dump(exclude={"min_count", "top_k"})
            for config in (live, new)
        )
        conflicts += [
            f"{key} of column {column.name} was {before[key]} and is {after[key]}"
            for key in after
            if before[key] != after[key]
        ]
    return conflicts


def _shaping_settings(config: Config) -> dict[str, Any]:
    """What decides which weights exist, and what they mean."""
    model = config.model
    settings: dict[str, Any] = {"deep": model.deep, "linear": model.linear}
    if model.deep and model.linear:
        settings["combine"] = model.combine
    if model.deep:
        settings |= model.model_dump(mode="json", include={"interaction", "top_mlp", "embedding_layer"})
        widths = token_widths(config) + [largest(model.embedding_dim)] * bool(bucket_tables(config))
        settings["embedding_dim"] = widths[0] if len(set(widths)) == 1 else widths
        if config.data.of_kind("dense"):
            settings |= {"bottom_mlp": model.bottom_layers, "concat_dense": model.concat_dense}
        if model.interaction == "dot":
            settings["skip_gather"] = model.skip_gather
        if model.interaction == "multi_layer_dcn":
            settings |= {f"dcn.{key}": getattr(model.dcn, key) for key in ("layers", "rank", "use_bias")}
    # The other weights have learnt a dynamic table's default row.
    names = dynamic_tables(config) if model.deep else []
    defaults = {f"the dynamic.default of {name}": config.dynamic.for_table(name).default for name in names}
    return {f"model.{key}": value for key, value in settings.items()} | defaults
