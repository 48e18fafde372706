"""The columns of a log, and what each kind of column holds."""

import re
import zoneinfo
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from clickrank.schema.section import Section

Kind = Literal[
    "label", "dense", "categorical", "multi_hot", "sequence", "position",
    "weight", "key", "slice", "time", "group", "baseline", "propensity", "sampling_rate", "ignore",
]  # fmt: skip
LIST_KINDS: tuple[Kind, ...] = ("multi_hot", "sequence")
TOKEN_INPUTS: tuple[Kind, ...] = ("categorical", *LIST_KINDS)
INPUT_KINDS: tuple[Kind, ...] = ("dense", *TOKEN_INPUTS)
WEIGHING_KINDS: tuple[Kind, ...] = ("weight", "sampling_rate")
COMPARED_KINDS: tuple[Kind, ...] = ("baseline", "propensity")
"""What the system that wrote the log recorded about itself. Any file may lack these."""
NUMBER_KINDS: tuple[Kind, ...] = ("label", "dense", *WEIGHING_KINDS, *COMPARED_KINDS)
SINGLE_KINDS: tuple[Kind, ...] = ("weight", "time", "group", "position", "propensity", "sampling_rate")
"""A log has at most one column of each."""
_RESPELT_KINDS = (*TOKEN_INPUTS, "slice", "position")

CANDIDATE_COUNT = "candidate_count"
"""The input that says how many candidates a row's request has, in a log with a row for each request."""

MAX_COLUMNS = 10_000
MAX_LIST_LENGTH = 10_000


class Column(Section):
    """One column of a log."""

    name: str = Field(min_length=1)
    """The column's name. It matches the header in any letter case."""
    kind: Kind
    """`key` is copied to scores, `slice` is for the gate, `group` names a request, `ignore` is not read.
    `baseline` is another model's score, `propensity` the chance that the row was shown, and `sampling_rate`
    the chance that it was kept."""
    threshold: float | None = None
    """For a label: a number at or above this is a click."""
    first: bool = False
    """With several labels: this one is the primary label."""
    given: str | None = None
    """For an auxiliary label: the label without which it cannot happen, as a purchase needs a click."""
    numeric: bool = False
    """For an auxiliary label: it is a number, such as watch time, and the model predicts its mean."""
    out_of: str | None = None
    """For a label that counts clicks: the `weight` column, which then holds each row's impressions."""
    delay: str | None = None
    """For a label: how long it takes to arrive, such as `3d`. The first label's is `window.label_delay`."""
    negative_sampling_rate: float = Field(1, gt=0, le=1)
    """For the primary label: the share of the rows without a click that the log kept."""
    width: int = Field(1, ge=1, le=MAX_LIST_LENGTH)
    """For a dense column: how many numbers it holds."""
    separator: str = Field(",", min_length=1)
    """What separates the items of a multi-hot or vector column in a text file."""
    max_length: int = Field(16, ge=1, le=MAX_LIST_LENGTH)
    """The model sees the first this many ids of a multi-hot column, and the newest of a sequence."""
    of: str | None = None
    """For a sequence: the categorical column whose ids it lists, such as the item's id."""
    order: Literal["newest_last", "newest_first"] = "newest_last"
    """For a sequence: at which end its newest item stands."""
    padding: str | None = None
    """For a list: the item that only fills it up to a fixed length, such as `0`. It is left out."""
    whole_numbers: bool = False
    """For a key, a group, or ids that are not `canonical`: read `260.0` as `260`."""
    canonical: bool | None = None
    """Whether `True` and `true`, or `1.50` and `1.5`, are one id. Default: as the live model, else yes."""
    weight_separator: str | None = Field(None, min_length=1)
    """For a multi-hot column of items such as `3:0.7`: what stands between an id and its weight."""
    zone: str = "UTC"
    """For a time: the IANA zone, such as `Europe/Paris`, of values that state no offset."""
    format: str | None = None
    """For a time that is neither ISO text nor an epoch number: a strptime pattern, such as `%d/%m/%Y`,
    or `serial` for a spreadsheet's day numbers."""

    @property
    def is_canonical(self) -> bool:
        """Whether the reader gives each value one spelling. Keys and groups always stay as written."""
        return self.kind in _RESPELT_KINDS and self.canonical is not False

    @property
    def is_list(self) -> bool:
        return self.kind in LIST_KINDS

    @property
    def keeps_its_end(self) -> bool:
        """Whether a list that is too long loses its first items, and not its last."""
        return self.kind == "sequence" and self.order == "newest_last"

    @property
    def is_binary(self) -> bool:
        """Whether it is a label that the reader gives as 0 or 1."""
        return self.kind == "label" and not (self.numeric or self.out_of)

    @property
    def weights_name(self) -> str:
        """The column of a parsed batch that holds the weights of this one's items."""
        return f"{self.name}:weights"

    @field_validator("zone")
    @classmethod
    def _known_zone(cls, value: str) -> str:
        if value != "UTC" and value not in zoneinfo.available_timezones() - {"localtime", "Factory"}:
            raise ValueError("must be an IANA zone, such as Europe/Paris or UTC")
        return value

    @field_validator("format")
    @classmethod
    def _dates_a_row(cls, value: str | None) -> str | None:
        if value is None or value in ("%s", "serial"):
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
        for key in (key for key in ("first", "given", "numeric", "out_of", "delay") if getattr(self, key)):
            if self.kind != "label":
                raise ValueError(f"only a label has `{key}`; {self.name!r} is {self.kind}")
            if self.threshold is not None and key in ("numeric", "out_of"):
                raise ValueError(f"a threshold makes {self.name!r} 0 or 1, so it cannot have `{key}` too")
        if (self.of or self.order != "newest_last") and self.kind not in ("sequence", "ignore"):
            raise ValueError(f"only a sequence has `of` or `order`; {self.name!r} is {self.kind}")
        if self.negative_sampling_rate < 1 and not self.is_binary:
            raise ValueError(f"only a label of 0 and 1 has a negative_sampling_rate; {self.name!r} is none")
        if self.padding is not None and self.kind not in (*LIST_KINDS, "ignore"):
            raise ValueError(f"only a list has padding; {self.name!r} is {self.kind}")
        if self.width > 1 and self.kind != "dense":
            raise ValueError(f"only a dense column has a width; {self.name!r} is {self.kind}")
        if self.whole_numbers and self.kind in (*NUMBER_KINDS, "time"):
            raise ValueError(f"whole_numbers is for columns of ids; {self.name!r} is {self.kind}")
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
