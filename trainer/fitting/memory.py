"""Refuses a model that cannot fit, before any of it is allocated."""

import contextlib
import itertools
import os
from pathlib import Path

from clickrank.config import Config
from clickrank.config.optimizer import SLOTS
from clickrank.errors import ConfigError
from clickrank.schema.feature_spec import FeatureSpec
from trainer.embeddings.parts import back_end, plan_parts

_GB = 1 << 30
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def estimate(config: Config, spec: FeatureSpec, batch_size: int) -> dict[str, int]:
    """Bytes, by what needs them."""
    parts = plan_parts(config, spec, None).values()
    needs = {"tables": sum(back_end(part).estimate_bytes(part) for part in parts)}
    if config.model.deep:
        deep = [part for part in parts if part.name == "embeddings"]
        widths = [part.widths[feature.table] for part in deep for feature in part.features]
        looked_up = sum(part.widths[f.table] * f.length for part in deep for f in part.features)
        layers = _dense_layers(config, spec.dense_width, widths)
        copies = 2 + SLOTS[config.training.dense_optimizer.name]  # With the gradient.
        needs["dense layers"] = 4 * copies * sum(inputs * outputs for inputs, outputs in layers)
        needs["a batch"] = 4 * 2 * batch_size * (looked_up + sum(outputs for _, outputs in layers))
    return needs


def check_memory(config: Config, spec: FeatureSpec, batch_size: int, *, continuing: bool) -> int:
    """Returns the estimate in bytes."""
    needs = estimate(config, spec, batch_size)
    if continuing:
        needs["the earlier model's tables"] = needs["tables"]
    given = config.training.memory_limit_gb
    total, limit = sum(needs.values()), given * _GB if given else machine_memory()
    if total > limit:
        shares = ", ".join(f"{name} {size / _GB:.3g}" for name, size in needs.items())
        widest = max(spec.tables, key=lambda table: table.rows, default=None)
        culprit = f" The largest table is {widest.name!r}, with {widest.rows:,} rows." if widest else ""
        raise ConfigError(
            f"The model and its optimizer state need about {total / _GB:.3g} GB of memory ({shares}), but "
            f"{'training.memory_limit_gb is' if given else 'this machine has'} {limit / _GB:.3g} GB."
            f"{culprit} Lower model.embedding_dim, features.categorical.top_k or hash_buckets, the layer "
            "sizes or training.batch_size, or use SGD for the embeddings, which keeps no state."
        )
    return total


def machine_memory() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for path in _CGROUP_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # No such control group, or "max".
            limits.append(int(Path(path).read_text()))
    return min(limits)


def _dense_layers(config: Config, dense_width: int, widths: list[int]) -> list[tuple[int, int]]:
    """The shape of each kernel."""
    model, masks = config.model, config.model.mask_net
    bottom = [dense_width, *model.bottom_layers] if dense_width else [0]
    width = sum(widths) + bottom[-1]
    crossing = {
        "dot": [],
        "cross": [(width, width)],
        "multi_layer_dcn": [(width, model.dcn.rank), (model.dcn.rank, width)] * model.dcn.layers,
        "mask_net": [(width, 2 * masks.rank + masks.units)] * masks.blocks,
    }[model.interaction]
    if model.interaction == "dot":
        width = (len(widths) + bool(dense_width)) ** 2
    return [
        *itertools.pairwise(bottom),
        *crossing,
        *_label_layers(config, width + bottom[-1] * model.concat_dense),
    ]


def _label_layers(config: Config, width: int) -> list[tuple[int, int]]:
    """The kernels of the experts and the towers, which read the interaction's `width` outputs."""
    settings, labels, layers = config.labels, len(config.task.labels), []
    for _ in range(settings.level_count):
        experts = settings.experts + labels * settings.own_count
        layers += list(itertools.pairwise([width, *settings.expert_mlp])) * experts
        width = settings.expert_mlp[-1]
    return layers + list(itertools.pairwise([width, *config.model.top_mlp])) * labels
