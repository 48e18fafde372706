"""The `dynamic` section: tables that grow with the ids."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from clickrank.schema.section import Section

_INITIALIZER_ARGS = {
    "truncated_normal": ("mean", "stddev"),
    "random_normal": ("mean", "stddev"),
    "random_uniform": ("minval", "maxval"),
    **dict.fromkeys(("glorot_normal", "glorot_uniform", "he_normal", "he_uniform"), ()),
    **dict.fromkeys(("lecun_normal", "lecun_uniform", "zeros", "ones"), ()),
}
_MOST_ROWS = 1 << 29


class DynamicTable(Section):
    """The settings of one dynamic table."""

    width: int | None = Field(None, ge=1, le=4096)
    """The embedding width. Null means the model's embedding width."""
    initial_size: int = Field(1024, ge=1, le=_MOST_ROWS)
    """Rows to make room for at the start, in the optimizer's state too. The table grows past it."""
    initializer: float | str | None = None
    """A new embedding's initial value: a number, or a Keras initializer. Null: as in static tables."""
    initializer_args: dict[str, float] = {}
    """`mean`, `stddev` for `truncated_normal` or `random_normal`; `minval`, `maxval` for `random_uniform`."""
    default: float = 0
    """Every entry of the fixed row that an id without a row of its own gets."""
    admit_after: int = Field(1, ge=1, le=1_000_000)
    """An id gets an embedding once it has occurred this often in training."""
    max_rows: int = Field(1_000_000, ge=1, le=_MOST_ROWS)
    """The table never holds more rows. When it has to turn an id away, it evicts a tenth of them."""
    evict_by: Literal["frequency", "age"] = "frequency"
    """Which rows a full table evicts: the least frequent, or the least recently seen."""
    max_age: int | None = Field(None, ge=1, le=1 << 30)
    """Forget an id that this many training steps have not seen, counted across warm starts."""
    max_waiting: int | None = Field(None, ge=1, le=_MOST_ROWS)
    """Most ids that are counted while they have no embedding. Null means `max_rows`."""

    @field_validator("initializer", mode="before")
    @classmethod
    def _number_or_name(cls, value: Any) -> Any:
        if value is None or (isinstance(value, str) and value in _INITIALIZER_ARGS):
            return value
        if type(value) not in (int, float) or not abs(value) < 1e30:
            raise ValueError(f"must be a number or one of {', '.join(_INITIALIZER_ARGS)}")
        return value

    @model_validator(mode="after")
    def _args_fit(self) -> Self:
        known = _INITIALIZER_ARGS.get(str(self.initializer), ())
        for key in self.initializer_args:
            if key not in known:
                raise ValueError(
                    f"initializer_args: the initializer {self.initializer} takes "
                    f"{' and '.join(known) or 'no arguments'}; received {key!r}"
                )
        return self


class DynamicConfig(DynamicTable):
    """Tables that grow with the ids: the settings of each column whose encoding is `dynamic`."""

    tables: dict[str, dict[str, Any]] = {}
    """By the name of a table (its column's, unless shared): the keys above that differ for that table."""

    def for_table(self, name: str) -> DynamicTable:
        own = self.tables.get(name, {})
        dropped = {"tables", "initializer_args"} if "initializer" in own else {"tables"}
        return DynamicTable.model_validate(self.model_dump(exclude=dropped) | own)
