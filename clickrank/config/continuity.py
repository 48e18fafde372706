"""Whether a config can continue the weights that another one trained.

Inputs and labels may come and go, and tables may grow. What an input that stays means, and the layers, may
not change.
"""

from collections.abc import Iterator
from typing import Any

from clickrank.config.features import DenseEncoding
from clickrank.config.model import largest
from clickrank.config.model_rules import bucket_tables, dynamic_tables, token_tables, token_widths
from clickrank.config.root import Config
from clickrank.schema.columns import INPUT_KINDS, Column

_BUCKETS = ""
"""Stands for the tables of all buckets and crosses, which have one width. No other table has this name."""


def conflicts_with(live: Config, new: Config) -> list[str]:
    """Each setting that stands in the way, in words."""
    return [*_feature_conflicts(live, new), *warm_start_conflicts(live, new)]


def code_changes(live: Config, new: Config) -> list[str]:
    """What in the user's own code, or around it, gives the weights another meaning."""
    changes = [
        f"code.{key} has changed"
        for key in ("model", "preprocessing")
        if live.code.meaning(key) != new.code.meaning(key)
    ]
    changes += ["code.derived has changed"] * (live.code.derived != new.code.derived)
    if new.code.model and _network_inputs(live) != _network_inputs(new):
        changes.append("code.model gets other inputs or labels")
    return changes


def _network_inputs(config: Config) -> list[object]:
    columns = [
        (column.name, column.kind, column.width) for column in config.encoded.inputs + config.data.labels
    ]
    counters = config.counter_layout, config.live_layout and config.live_layout.counters
    return [columns, config.data.time, counters, config.features.crosses, _widths(config)]


def dropped_inputs(live: Config, new: Config) -> list[str]:
    """The columns that `live`'s model reads, and `new`'s does not."""
    kept = {column.name for column in new.graph_inputs.columns}
    return [column.name for column in live.graph_inputs.columns if column.name not in kept]


def warm_start_conflicts(live: Config, new: Config) -> list[str]:
    """The `model`, `training` and `dynamic` settings that keep `new` from continuing `live`'s weights."""
    before, after = _shaping_settings(live), _shaping_settings(new)
    conflicts = [
        f"{key} was {before[key]}, and is now {value}"
        for key, value in after.items()
        if key in before and before[key] != value
    ]
    conflicts += code_changes(live, new)
    if live.model.deep and new.model.deep:
        conflicts += dict.fromkeys(_table_conflicts(live, new))
    if len(dropped_inputs(live, new)) == len(live.graph_inputs.columns):
        conflicts.append("data.columns has none of its inputs")
    parts = {"dense": new.model.deep, "embedding": new.model.deep, "linear": new.model.linear}
    for key in (f"{part}_optimizer" for part, exists in parts.items() if exists):
        was, now = getattr(live.training, key).name, getattr(new.training, key).name
        # FTRL derives each weight from its own sums, so it would forget what another optimizer has learnt.
        if now == "ftrl" != was:
            conflicts.append(f"training.{key}.name was {was}, and is now ftrl")
    return conflicts


def _feature_conflicts(live: Config, new: Config) -> Iterator[str]:
    counters = live.counter_layout, new.counter_layout
    if counters[0] and counters[1] and counters[0].smoothing != counters[1].smoothing:
        yield f"counters.smoothing was {counters[0].smoothing:g}, and is now {counters[1].smoothing:g}"
    buckets = {cross.name: cross.hash_buckets for cross in live.features.crosses}
    for cross in new.features.crosses:
        if cross.hash_buckets % (was := buckets.get(cross.name, 1)):
            yield f"hash_buckets of {cross.name} was {was} and is {cross.hash_buckets}, which is no multiple"
    earlier = {column.name: column for column in live.encoded.of_kind(*INPUT_KINDS, "time")}
    for column in new.encoded.of_kind(*INPUT_KINDS, "time"):
        if not (old := earlier.get(column.name)):
            continue
        before, after = _meaning(live, old), _meaning(new, column)
        for key in ["kind"] if old.kind != column.kind else (key for key in after if key in before):
            was, now = before[key], after[key]
            change = f"{key} of column {column.name} was {was} and is {now}"
            if key == "hash_buckets":
                yield from [f"{change}, which is no multiple of that"] if now % was else []
            elif now < was if key == "size" else now != was:
                yield change


def _meaning(config: Config, column: Column) -> dict[str, Any]:
    """The settings that decide what the model gets for a value of the column."""
    read = column.model_dump(include={"kind", "width", "weight_separator", "of", "order"})
    read["canonical"] = column.is_canonical
    if column.kind == "time":
        return read
    encoding = config.features.for_column(column)
    if isinstance(encoding, DenseEncoding):
        return read | encoding.model_dump()
    read["table"] = encoding.table or column.name
    return read | encoding.model_dump(include={*encoding.meaning_keys, *["combiner"] * column.is_list})


def _table_conflicts(live: Config, new: Config) -> Iterator[str]:
    before, dynamic = _widths(live), dynamic_tables(new)
    for name, width in _widths(new).items():
        settings = new.dynamic.for_table(name) if name in dynamic else None
        if width < before.get(name, 0):
            own = settings and (settings.width or live.dynamic.for_table(name).width)
            key = f"the dynamic.width of {name}" if own else "model.embedding_dim"
            yield f"{key} was {before[name]}, and is now {width}"
        elif not (settings and settings.default):
            continue
        elif name in before and width > before[name] and new.model.interaction == "dot":
            yield f"{name} is wider, and its dynamic.default of {settings.default:g} would enter the products"
        elif name not in before and settings.initializer in (0, "zeros"):
            yield f"the new table {name} could not learn, with a dynamic.default and an initializer of zero"


def _widths(config: Config) -> dict[str, int]:
    widths = dict(zip(token_tables(config), token_widths(config), strict=True))
    has_buckets = (
        bucket_tables(config) or config.data.time or config.counter_layout or config.features.crosses
    )
    return widths | ({_BUCKETS: largest(config.model.embedding_dim)} if has_buckets else {})


def _shaping_settings(config: Config) -> dict[str, Any]:
    """What decides which layers exist, and what their weights mean."""
    model = config.model
    settings: dict[str, Any] = {"deep": model.deep, "linear": model.linear}
    if model.deep and model.linear:
        settings["combine"] = model.combine
    if model.deep:
        settings |= model.model_dump(
            mode="json", include={"interaction", "top_mlp", "batch_norm", "embedding_layer"}
        )
        if config.encoded.of_kind("dense") or config.counter_layout:
            settings |= {"bottom_mlp": model.bottom_layers, "concat_dense": model.concat_dense}
            if model.interaction == "dot":  # Its last layer grows with the embeddings.
                settings["bottom_mlp"] = (
                    f"[{', '.join(map(str, [*model.bottom_layers[:-1], 'embedding_dim']))}]"
                )
        if config.encoded.of_kind("sequence"):
            settings["attention_units"] = model.attention_units
        if model.interaction == "dot":
            settings["skip_gather"] = model.skip_gather
        if model.interaction == "mask_net":
            settings |= {f"mask_net.{key}": value for key, value in model.mask_net}
        if model.interaction == "multi_layer_dcn":
            settings |= {f"dcn.{key}": getattr(model.dcn, key) for key in ("layers", "rank", "use_bias")}
    # The other weights have learnt a dynamic table's default row.
    names = dynamic_tables(config) if model.deep else []
    defaults = {f"the dynamic.default of {name}": config.dynamic.for_table(name).default for name in names}
    sharing = {f"labels.{key}": value for key, value in config.labels.shape.items()}
    return {f"model.{key}": value for key, value in settings.items()} | defaults | sharing
