"""Combinations of model, features and training that cannot work."""

from pydantic import ValidationError

from clickrank.config.dynamic import DynamicTable
from clickrank.config.feature_rules import check_features
from clickrank.config.model import for_each_table, largest
from clickrank.config.sections import Sections


def check_model(config: Sections) -> None:
    """Raises a `ValueError` that starts with the key at fault."""
    check_features(config)
    _check_dynamic(config)
    model = config.model
    if not (model.deep or model.linear):
        raise ValueError("model.deep: with model.linear off as well, there is no model. Turn one on")
    if model.deep_share is not None and not model.is_blend:
        raise ValueError("model.deep_share: needs a deep and a linear part, and model.combine blend")
    _check_strategy(config)
    if model.deep:
        _check_shapes(config)
        _check_embedding_layer(config)
    _check_groups(config)
    _check_regularisation(config)


def token_tables(config: Sections) -> dict[str, bool]:
    """The token columns' tables in config order, and whether each is dynamic."""
    columns = config.encoded.token_columns
    encodings = {column.name: config.features.for_tokens(column) for column in columns}
    return {tokens.table or name: tokens.encoding == "dynamic" for name, tokens in encodings.items()}


def dynamic_tables(config: Sections) -> list[str]:
    return [name for name, dynamic in token_tables(config).items() if dynamic]


def token_widths(config: Sections) -> list[int]:
    tables = token_tables(config)
    widths = for_each_table(config.model.embedding_dim, len(tables))
    return [
        (config.dynamic.for_table(name).width if dynamic else None) or width
        for width, (name, dynamic) in zip(widths, tables.items(), strict=True)
    ]


def bucket_tables(config: Sections) -> int:
    dense = config.encoded.of_kind("dense")
    return sum(column.width for column in dense if config.features.for_dense(column).buckets != "none")


def _check_shapes(config: Sections) -> None:
    model, tables = config.model, len(token_tables(config))
    if model.top_mlp[-1:] != (1,):
        raise ValueError(f"model.top_mlp: must end in 1, the click's logit; received {list(model.top_mlp)}")
    for key, setting in {
        "embedding_dim": model.embedding_dim,
        "sparse_core.max_ids_per_table": model.sparse_core.max_ids_per_table,
        "sparse_core.max_unique_ids_per_table": model.sparse_core.max_unique_ids_per_table,
    }.items():
        if isinstance(setting, tuple) and len(setting) != tables:
            raise ValueError(
                f"model.{key}: the list has {len(setting)} items, but there are {tables} embedding tables. "
                "Give one number, or one for each table"
            )
    if model.interaction == "dot":
        _check_dot(config)


def _check_dot(config: Sections) -> None:
    model, has_dense = config.model, bool(config.encoded.of_kind("dense"))
    buckets = bucket_tables(config) + len(config.features.crosses)
    if len(config.encoded.token_columns) + buckets + has_dense < 2:
        raise ValueError("model.interaction: dot needs two vectors to multiply, but has one. Use cross")
    widths = sorted({*token_widths(config), *([largest(model.embedding_dim)] if buckets else [])})
    if len(widths) > 1:
        raise ValueError(f"model.embedding_dim: the dot interaction needs equal widths; received {widths}")
    if has_dense and model.bottom_layers[-1:] != widths:
        raise ValueError(
            f"model.bottom_mlp: for the dot interaction it must end in model.embedding_dim ({widths[0]}); "
            f"received {model.bottom_layers}"
        )


def _check_embedding_layer(config: Sections) -> None:
    model, optimizer = config.model, config.training.embedding_optimizer
    if model.sparse_core.is_set and model.embedding_layer != "tpu":
        raise ValueError(f"model.sparse_core: needs model.embedding_layer tpu, not {model.embedding_layer}")
    if model.embedding_layer == "fused":
        if model.pipelining:
            raise ValueError("model.pipelining: needs model.embedding_layer tpu or partial_tpu, not fused")
        if config.training.strategy == "tpu":
            raise ValueError("model.embedding_layer: on a TPU it must be tpu or partial_tpu, not fused")
        return
    key = {"ftrl": "l2_shrinkage", "adagrad": "epsilon"}.get(optimizer.name)
    if key and getattr(optimizer, key):
        raise ValueError(
            f"training.embedding_optimizer.{key}: the {model.embedding_layer} embedding layer has no such "
            f"setting for {optimizer.name}. Remove it, or use model.embedding_layer fused"
        )
    if optimizer.initial_accumulator == 0:
        raise ValueError(
            f"training.embedding_optimizer.initial_accumulator: the {model.embedding_layer} embedding layer "
            "needs it above 0"
        )


def _check_strategy(config: Sections) -> None:
    training = config.training
    if training.strategy == "tpu" and any(token_tables(config).values()):
        raise ValueError(
            "training.strategy: dynamic tables live in host memory, and cannot work on a TPU. "
            "Use another strategy, or the vocabulary or hash encoding"
        )
    if len(set(training.devices)) < len(training.devices):
        raise ValueError(f"training.devices: a device is named twice in {list(training.devices)}")
    if training.strategy == "one_device" and len(training.devices) > 1:
        raise ValueError(
            "training.devices: one_device takes one. For several, set training.strategy to mirrored"
        )
    if training.strategy == "tpu" and training.devices:
        raise ValueError(
            "training.devices: the tpu strategy uses every core of training.tpu. Remove the list"
        )
    if training.strategy == "tpu" and training.precision == "mixed_float16":
        raise ValueError("training.precision: a TPU has no float16. Use mixed_bfloat16")


def _check_regularisation(config: Sections) -> None:
    training = config.training
    for key in ("embedding_l2", "average_weights"):
        if getattr(training, key) and training.strategy == "tpu":
            raise ValueError(
                f"training.{key}: it rewrites whole tables, which a TPU holds in shards. Remove it"
            )
    if training.embedding_l2 and training.embedding_optimizer.name == "ftrl":
        raise ValueError("training.embedding_l2: FTRL would undo it. Set training.embedding_optimizer.l2")
    if training.average_weights and dynamic_tables(config):
        raise ValueError("training.average_weights: a dynamic table reuses its rows, so they have no mean")


def _check_groups(config: Sections) -> None:
    columns = config.encoded.of_kind("categorical")
    known = [column.name for column in columns if config.features.for_tokens(column).encoding != "dynamic"]
    for name in config.training.auc_by:
        if name not in known:
            raise ValueError(
                f"training.auc_by: {name!r} is not a categorical column with a static table. "
                f"Choose from: {', '.join(known[:60])}"
            )


def _check_dynamic(config: Sections) -> None:
    names = dynamic_tables(config)
    for name in config.dynamic.tables:
        if name not in names:
            raise ValueError(
                f"dynamic.tables: {name!r} is not a dynamic table. "
                + (f"Choose from: {', '.join(names[:60])}" if names else "No column has the dynamic encoding")
            )
        try:
            config.dynamic.for_table(name)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(["dynamic.tables", name, *map(str, first["loc"])])
            if first["type"] == "extra_forbidden":
                known = ", ".join(DynamicTable.model_fields)
                raise ValueError(f"{where}: unknown key. Known keys: {known}") from None
            received = f"; received {first['input']!r:.200}" if first["loc"] else ""
            raise ValueError(f"{where}: {first['msg'].removeprefix('Value error, ')}{received}") from None
