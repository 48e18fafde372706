"""What a search may try: a default space around the config's own values, as `tuning.space` changes it."""

from typing import Any

from clickrank.config import Config
from clickrank.config.continuity import warm_start_conflicts
from clickrank.config.recipes import with_values
from clickrank.config.tuning import Range
from clickrank.errors import ConfigError

Space = dict[str, Any]
"""By dotted key: a list of values, or the fields of a `Range`."""
_RATE_FACTOR = 4


def search_space(config: Config, *, continued: bool, keep_shape: bool = False) -> Space:
    """Raises `ConfigError` for a space that is empty, or has a key or a value that the config refuses.

    Args:
        continued: Whether later runs will continue the model, period by period.
        keep_shape: Leave out what such a run could not continue from, given the config as it is.
    """
    default = _default_space(config, continued) if config.tuning.default_space else {}
    space = {key: values for key, values in (default | config.tuning.space).items() if values is not None}
    for key, values in list(space.items()):
        try:
            tried = [with_values(config, {key: value}) for value in _extremes(values)]
        except ConfigError as error:
            if key in config.tuning.space:
                raise ConfigError(f"tuning.space: {error}") from None
            tried = []
        if keep_shape and any(warm_start_conflicts(config, other) for other in tried):
            if key in config.tuning.space:
                raise ConfigError(
                    f"tuning.space: {key} changes the model's shape, so the next run could not continue it. "
                    "Search it with `clickrank tune`, or set warm_start.enabled=false."
                )
            tried = []
        if not tried:
            del space[key]
    if not space:
        raise ConfigError("tuning.space: nothing is left to search. Name a key, or set tuning.default_space.")
    return space


def takes_whole_numbers(config: Config, key: str, bounds: Range) -> bool:
    """Whether the config refuses a fraction for this key."""
    try:
        with_values(config, {key: bounds.low + min(0.5, (bounds.high - bounds.low) / 2)})
    except ConfigError:
        return True
    return False


def _extremes(values: Any) -> list[Any]:
    return values if isinstance(values, list) else [values["low"], values["high"]]


def _default_space(config: Config, continued: bool) -> Space:
    model, training, space = config.model, config.training, Space()
    parts = {"dense": model.deep, "embedding": model.deep, "linear": model.linear}
    for part in (part for part, exists in parts.items() if exists):
        key, optimizer = f"training.{part}_optimizer", getattr(training, f"{part}_optimizer")
        if training.learning_rate and part == ("dense" if model.deep else "linear"):
            space["training.learning_rate"] = _around(training.learning_rate)
        else:
            space[f"{key}.learning_rate"] = _around(optimizer.learning_rate)
        space |= {f"{key}.{name}": _around(v) for name in ("l1", "l2") if (v := getattr(optimizer, name))}
    if model.deep:
        space["training.feature_dropout"] = {"low": 0, "high": 0.5}
        if isinstance(width := model.embedding_dim, int):
            space["model.embedding_dim"] = sorted({max(width // 2, 1), width, 2 * width})
        hidden = model.top_mlp[:-1] or (32,)
        space["model.top_mlp"] = [[*(max(int(n * f), 1) for n in hidden), 1] for f in (0.5, 1, 2)]
    if not continued:  # What suits one cold training here would be wrong for the updates that follow it.
        space["training.epochs"] = [1, 2, 3, 4]
        if model.is_blend:
            space["model.deep_share"] = {"low": 0.2, "high": 1}
    return space


def _around(value: float) -> dict[str, Any]:
    return Range(low=value / _RATE_FACTOR, high=value * _RATE_FACTOR, log=True).model_dump()
