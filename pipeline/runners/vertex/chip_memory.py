"""Whether a model's static tables fit the accelerators of its training job."""

from collections.abc import Mapping

from clickrank.config import Config
from clickrank.config.model_rules import token_tables, token_widths
from clickrank.config.optimizer import SLOTS
from clickrank.errors import ConfigError

_CHIP_GB = {
    **{"NVIDIA_TESLA_P4": 8, "NVIDIA_TESLA_T4": 16, "NVIDIA_TESLA_P100": 16, "NVIDIA_TESLA_V100": 16},
    **{"NVIDIA_L4": 24, "NVIDIA_TESLA_A100": 40, "NVIDIA_A100_80GB": 80, "NVIDIA_H100_80GB": 80},
    **{"TPU_V2": 8, "TPU_V3": 16, "TPU_V5E": 16},
}
"""Of one GPU, or one TPU core."""
_SHARDING = ("TPU_V2", "TPU_V3")
"""These have an embedding engine, which spreads the deep part's tables over all cores."""


def configured_rows(config: Config, *, at_most: bool = False) -> dict[str, int]:
    """The rows that each table surely has, or with `at_most` those that a full vocabulary would give it."""
    rows = {cross.name: cross.hash_buckets for cross in config.features.crosses}
    for column in config.encoded.token_columns:
        own = config.features.for_tokens(column)
        sizes = {"hash": own.hash_buckets, "identity": own.size or 0, "dynamic": 0}
        rows[own.table or column.name] = sizes.get(own.encoding, own.unknown_buckets + own.top_k * at_most)
    return rows


def overflow(config: Config, rows: Mapping[str, int]) -> str | None:
    """Why tables with these rows cannot fit. None if they can, or if the chip is not known."""
    machines, model, training = config.vertex and config.vertex.training, config.model, config.training
    chip = machines and ("TPU_V5E" if machines.tpu_topology else machines.accelerator_type)
    if not machines or not chip or chip not in _CHIP_GB:
        return None
    widths = dict(zip(token_tables(config), token_widths(config), strict=True))
    entries = sum(count * widths.get(name, max(widths.values(), default=0)) for name, count in rows.items())
    sharded = machines.accelerator_count if chip in _SHARDING else 1
    # On a TPU, a table outside the embedding engine has a dense gradient, which is as large as the table.
    deep_copies = 1 + SLOTS[training.embedding_optimizer.name] + (chip == "TPU_V5E")
    linear_copies = 1 + SLOTS[training.linear_optimizer.name] + machines.on_tpu
    floats = model.deep * entries * deep_copies / sharded + model.linear * sum(rows.values()) * linear_copies
    if (needed := 4 * floats / 2**30) <= _CHIP_GB[chip]:
        return None
    return (
        f"training the tables takes {needed:,.1f} GB on each {chip}, which has "
        f"{_CHIP_GB[chip]}. Lower model.embedding_dim, top_k or hash_buckets, use SGD for the embeddings, "
        "or train on a CPU machine."
    )


def require_fit(config: Config, rows: Mapping[str, int]) -> None:
    if reason := overflow(config, rows):
        raise ConfigError(f"vertex.training: {reason}")
