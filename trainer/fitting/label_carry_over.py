"""Follows the labels from one model into the next, in which they may have come, gone or changed places."""

import numpy as np
import tensorflow as tf

from trainer.embeddings.interface import Embeddings
from trainer.models.network import RankingNetwork
from trainer.models.wiring import Wiring

_MUTED = -10.0
"""The gate's logit for an expert that is new: it starts with next to no share, and can still earn one."""


def with_tags_of(old: Wiring, new: Wiring) -> Wiring:
    """`old`, with each label that `new` continues under the tag that it has there.

    A label that has become conditional on another, or no longer is, has other logits and starts afresh.
    """
    before, after = old.config.task, new.config.task
    tags = [f" of dropped label {at}" for at in range(len(before.labels))]
    places = old.config.outputs.places(list(after.labels))
    for tag, place, parent in zip(new.tags, places, after.parents, strict=True):
        if place is not None and (before.parents[place] is None) == (parent is None):
            tags[place] = tag
    return Wiring(old.model, old.config, old.spec, tags)


def earlier_tables(old: Wiring, new: Wiring) -> dict[str, Embeddings | None]:
    """For each of the new model's tables: those that it continues, if any. `old` has `new`'s tags."""
    found = {key: old.model.tables.get(key) for key in new.model.tables}
    for label, tag in enumerate(new.tags):
        before = old.model.tables_of("linear", old.tags.index(tag)) if tag in old.tags else []
        for key in new.model.linear_keys(label):
            found[key] = next((own for own in before if type(own) is type(new.model.tables[key])), None)
    return found


def carry_labels(old: Wiring, new: Wiring) -> None:
    """Keeps the start of each label that stays. A new one predicts its mean, and changes no other."""
    for label, tag in enumerate(new.tags):
        if tag in old.tags:
            _take_start(old, old.tags.index(tag), new, label)
        elif isinstance(new.model.network, RankingNetwork):
            last = new.layers[f"top {len(new.config.model.top_mlp) - 1}{tag}"].kernel
            assert last is not None
            last.assign(tf.zeros_like(last))
    for key, layer in new.layers.items():
        if key.startswith("gate") and key in old.layers and layer.bias is not None:
            is_new = [expert not in old.layers[key].outputs for expert in layer.outputs]
            layer.bias.assign(np.where(is_new, _MUTED, layer.bias.numpy()))


def _take_start(old: Wiring, was: int, new: Wiring, now: int) -> None:
    if isinstance(old.model.network, RankingNetwork) and isinstance(new.model.network, RankingNetwork):
        for earlier, norm in zip(old.model.network.norms[was], new.model.network.norms[now], strict=True):
            norm.set_weights(earlier.get_weights())
    start = (
        old.model.further[was - 1].start.numpy() if was else np.array([old.model.prior.numpy(), 1, 0], "f")
    )
    if now:
        new.model.further[now - 1].start.assign(start)
    else:
        new.model.prior.assign(start[0])
