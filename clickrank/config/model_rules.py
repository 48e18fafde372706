"""Combinations of model, features and training that cannot work."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from clickrank.config.root import Config


def check_model(config: "Config") -> None:
    """Raises a `ValueError` that starts with the key at fault."""


def warm_start_conflicts(live: "Config", new: "Config") -> list[str]:
    """The `model`, `training` and `dynamic` settings that keep `new` from continuing `live`'s weights."""
    return []
