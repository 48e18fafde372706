"""The columns of a log, and what each kind of column holds."""

import re
import zoneinfo
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from clickrank.schema.section import Section

Kind = Literal[
    "label", "dense", "categorical", "multi_hot", "weight", "key", "slice", "time", "group", "ignore"
]

_FIRST_RELEASE_KEYS = {"name", "kind", "threshold", "width", "separator", "max_length", "whole_numbers"}
_RESPELT_KINDS = ("categorical", "multi_hot", "slice")

MAX_COLUMNS = 10_000
MAX_LIST_LENGTH = 10_000


class Column(Section):
    """One column of a log."""

    name: str = Field(min_length=1)
    """Matched to the header in any letter case."""
    kind: Kind
    """`key` is copied to scores, `slice` is for the gate, `group` names a request, `ignore` is not read."""
    threshold: float | None = None
    """For a label: a number at or above this is a click."""
    width: int = Field(1, ge=1, le=MAX_LIST_LENGTH)
    """For a dense column: how many numbers it holds."""
    separator: str = Field(",", min_length=1)
    """What separates the items of a multi-hot or vector column in a text file."""
    max_length: int = Field(16, ge=1, le=MAX_LIST_LENGTH)
    """For a multi-hot column: the model sees the first this many tokens."""
    whole_numbers: bool = False
    """For a key, a group, or tokens that are not `canonical`: read `260.0` as `260`."""
    canonical: bool | None = None
    """Whether `True` and `true`, or `1.50` and `1.5`, are one token. Default: as the live model, else yes."""
    weight_separator: str | None = Field(None, min_length=1)
    """For a multi-hot column of items such as `3:0.7`: what stands between an id and its weight."""
    zone: str = "UTC"
    """For a time: the IANA zone, such as `Europe/Paris`, of values that state no offset."""
    format: str | None = None
    """For a time that is neither ISO text nor an epoch number: a strptime pattern, such as `%d/%m/%Y`."""

    @property
    def is_canonical(self) -> bool:
        """Whether the reader gives each value one spelling. Keys and groups always stay as written."""
        return self.kind in _RESPELT_KINDS and self.canonical is not False

    @property
    def weights_name(self) -> str:
        """The column of a parsed batch that holds the weights of this one's items."""
        return f"{self.name}:weights"

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, fields: Any) -> Any:
        """Release 1.0 stored every key that it knew, and its models know tokens as they were written."""
        stored = isinstance(fields, dict) and fields.keys() == _FIRST_RELEASE_KEYS
        return fields | {"canonical": False} if stored and fields["kind"] in _RESPELT_KINDS else fields

    @field_validator("zone")
    @classmethod
    def _known_zone(cls, value: str) -> str:
        if value != "UTC" and value not in zoneinfo.available_timezones() - {"localtime", "Factory"}:
            raise ValueError("must be an IANA zone, such as Europe/Paris or UTC")
        return value

    @field_validator("format")
    @classmethod
    def _dates_a_row(cls, value: str | None) -> str | None:
        if value is None or value == "%s":
            return value
        codes = [code for code in re.findall("%(.?)", value) if code != "%"]
        known = set(codes) <= set("aAbBdfHIjmMpSyYzZ") and len(set(codes)) == len(codes)
        if not (known and {"y", "Y"} & set(codes) and {"d", "j"} & set(codes)):
            raise ValueError("must be a strptime pattern with a year and a day, such as '%d/%m/%Y %H:%M'")
        return value

    @model_validator(mode="after")
    def _fits_kind(self) -> Self:
        if not self.name.strip() or "\0" in self.name:
            raise ValueError(f"a column needs a visible name; received {self.name!r}")
        if self.threshold is not None and self.kind != "label":
            raise ValueError(f"only a label has a threshold; {self.name!r} is {self.kind}")
        if self.width > 1 and self.kind != "dense":
            raise ValueError(f"only a dense column has a width; {self.name!r} is {self.kind}")
        if self.whole_numbers and self.kind in ("label", "dense", "weight", "time"):
            raise ValueError(f"whole_numbers is for columns of tokens; {self.name!r} is {self.kind}")
        if (self.zone != "UTC" or self.format) and self.kind != "time":
            raise ValueError(f"only a time has a zone or a format; {self.name!r} is {self.kind}")
        if self.weight_separator and self.kind != "multi_hot":
            raise ValueError(f"only a multi_hot column has a weight_separator; {self.name!r} is {self.kind}")
        if self.weight_separator == self.separator:
            raise ValueError(f"separator and weight_separator of {self.name!r} must differ")
        return self


CRITEO_COLUMNS = (
    Column(name="label", kind="label"),
    *(Column(name=f"I{number}", kind="dense") for number in range(1, 14)),
    *(Column(name=f"C{number}", kind="categorical") for number in range(1, 27)),
)
