"""The `tuning` section: the search for settings, by `clickrank tune` or by the Tuner step."""

from collections.abc import Iterator
from typing import Any, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from clickrank.schema.section import Section

_SEARCHABLE = ("training", "model", "dynamic")


class Range(Section):
    """The numbers from `low` to `high`. With `log`, each factor of ten is tried as often as another."""

    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if not self.low < self.high or (self.log and self.low <= 0):
            raise ValueError("needs low < high, and with `log` also 0 < low")
        return self


class TuningConfig(Section):
    """The search for settings."""

    enabled: bool = False
    """Add the Tuner step to each run. `clickrank tune` does not need it."""
    trials: int = Field(30, ge=1, le=10_000)
    """Most trials. The first has the config's own settings."""
    minutes: float | None = Field(None, gt=0)
    """Start no trial once the trials have taken this long."""
    patience: int | None = Field(None, ge=1)
    """Stop after this many trials in a row without a lower log loss."""
    default_space: bool = True
    """Search the default space, as `space` changes it. If false, search only `space`."""
    space: dict[str, Any] = {}
    """By `training`, `model` or `dynamic` key: a list of values, `{low, high, log}`, or null to leave it."""
    trials_dir: str | None = None
    """Where finished trials are recorded. The default is in the work folder."""

    @field_validator("space")
    @classmethod
    def _by_dotted_key(cls, space: dict[str, Any]) -> dict[str, Any]:
        """Keys may be dotted or nested, as `--set` makes them."""
        flat = dict(_flattened(space, ""))
        for key, values in flat.items():
            if key.split(".")[0] not in _SEARCHABLE or "." not in key:
                raise ValueError(
                    f"{key}: trials share their transformed rows, so a key must start with "
                    f"{', '.join(_SEARCHABLE)}. Try other changes with `clickrank experiment`"
                )
            if isinstance(values, dict):
                try:
                    flat[key] = Range.model_validate(values).model_dump()
                except ValidationError as error:
                    fault = error.errors()[0]
                    where = ".".join([key, *map(str, fault["loc"])])
                    raise ValueError(f"{where}: {fault['msg'].removeprefix('Value error, ')}") from None
            elif values is not None and not (isinstance(values, list) and values):
                raise ValueError(
                    f"{key}: must be a list of values, {{low, high}} or null; received {values!r}"
                )
        return flat


def _flattened(tree: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict) and value and not {"low", "high"} & set(value):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
