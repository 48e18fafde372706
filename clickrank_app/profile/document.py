"""The profile of a log. One that is written by hand, with most keys left out, is a schema for `synth`."""

import difflib
import json
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, ValidationError, model_validator

from clickrank import storage
from clickrank.config.plain_yaml import parse_yaml
from clickrank.errors import ConfigError
from clickrank.schema.columns import MAX_LIST_LENGTH, Kind
from clickrank.schema.section import Section
from clickrank.storage.documents import Document, refuse_newer

MAX_BYTES = 64 << 20
TOKEN_KINDS = ("categorical", "multi_hot", "sequence", "position", "slice", "key", "group", "time")
Alphabet = Literal["digits", "hex", "text"]
Share = Annotated[float, Field(ge=0, le=1)]


class Lengths(Section):
    """The range of the lengths of tokens, or of lists."""

    min: int = Field(ge=0)
    max: int = Field(ge=1, le=1 << 24)
    mean: float | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if not self.min <= (self.min if self.mean is None else self.mean) <= self.max:
            raise ValueError(f"needs min <= mean <= max; received {self.min}, {self.mean}, {self.max}")
        return self


class ColumnProfile(Section):
    """One column. It holds figures only, never a token."""

    kind: Kind
    missing: Share = 0
    """Share of values that are missing, or of lists that are empty."""
    cardinality: int | None = Field(None, ge=0, le=1 << 40)
    """Distinct values."""
    estimated: bool | None = None
    """The cardinality comes from a sketch."""

    skew: float | None = Field(None, ge=0, le=20)
    """The token of rank r has a frequency in proportion to r^-skew. 0 is uniform."""
    every_token: bool | None = None
    """False draws tokens freely, so that rare ones may never appear."""
    token_length: Lengths | None = None
    alphabet: Alphabet | None = None
    list_length: Lengths | None = None
    separator: str | None = Field(None, min_length=1)

    births: float | None = Field(None, gt=0, le=1e9)
    """Tokens that are born each day, and then fade."""
    half_life_hours: float | None = Field(None, gt=0, le=10_000)
    """How soon such a token is shown half as often."""
    of: str | None = None
    """A categorical column, each of whose tokens always has the same token of this one. For a sequence: the
    column whose tokens it lists."""
    per_request: bool | None = None
    """The rows of a request share one value."""
    group_size: Lengths | None = None
    """For a group: the rows of a request."""

    width: int | None = Field(None, ge=1, le=MAX_LIST_LENGTH)
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    std: float | None = Field(None, ge=0)
    integer: bool | None = None
    quantiles: dict[Annotated[float, Field(gt=0, lt=1)], float] | None = None
    """By level, such as 0.5: the value that this share of the values does not exceed."""

    shares: dict[float, Share] | None = None
    """For a label: each value's share of the rows."""
    threshold: float | None = None
    """For a label: a value at or above this is a click."""
    rate: Share | None = None
    """For a further label: the share of the rows that have it, among those with the label `given`."""
    given: str | None = None
    """For a further label: an earlier one, without which it is 0."""
    out_of: str | None = None
    """For the label: a weight column of whole numbers. Each row then counts clicks out of so many."""
    effect: float | None = Field(None, ge=0, le=20)
    """In logits. For a sequence: of a candidate that suits it. For a position: from the first to the last."""


class Planted(Section):
    """The model that decides the clicks of generated logs."""

    auc: float = Field(0.8, ge=0.5, le=0.99)
    """The AUC that it is tuned to."""
    crosses: Share = 0.2
    """Share of its variance that lies in products of two columns."""
    drift: float = Field(0.03, ge=0, le=3)
    """How far the effects of tokens turn each day, in radians."""
    new_tokens: Share = 0.02
    """Share of the tokens that is replaced each day."""
    seed: int = Field(0, ge=0)
    """Chooses the tokens and their effects."""


class Profile(Document):
    """A log in figures."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    rows: int | None = Field(None, ge=0)
    bad_rows: int | None = Field(None, ge=0)
    positives: int | None = Field(None, ge=0)
    click_rate: Share | None = None
    columns: dict[Annotated[str, Field(min_length=1)], ColumnProfile] = Field(min_length=1)
    planted: Planted | None = None

    def as_json(self) -> dict[str, object]:
        columns = {name: it.model_dump(mode="json", exclude_none=True) for name, it in self.columns.items()}
        whole = self.model_dump(mode="json", exclude={"columns", *(() if self.planted else ("planted",))})
        return whole | {"columns": columns}

    def to_bytes(self) -> bytes:
        return json.dumps(self.as_json(), indent=1).encode()

    @classmethod
    def load(cls, uri: str) -> Self:
        """Reads a stored profile, or a schema in JSON or YAML."""
        fields = _parse(uri)
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            faults = (f"{uri}: {_explain(dict(fault))}" for fault in error.errors()[:10])
            raise ConfigError("\n".join(faults)) from None


def _parse(uri: str) -> dict[str, object]:
    try:
        with storage.open_read(uri) as stream:
            content = stream.read(MAX_BYTES)
    except OSError as error:
        raise ConfigError(f"{uri}: cannot read the profile: {error.strerror or error}.") from None
    remedy = "Expected a mapping with `columns`; `clickrank inspect LOG --out FILE` writes one."
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError):
        try:
            fields = parse_yaml(content, uri)
        except ConfigError as error:
            raise ConfigError(f"{error}\n{remedy}") from None
    if isinstance(fields, dict):
        refuse_newer(fields.get("format_version"), Profile.FORMAT, uri)
    if not isinstance(fields, dict) or "columns" not in fields:
        raise ConfigError(f"{uri}: not a profile or a schema. {remedy}")
    return fields


def _explain(fault: dict) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        known = [name for part in (Profile, ColumnProfile, Planted) for name in part.model_fields]
        close = difflib.get_close_matches(str(fault["loc"][-1])[:100], known, n=1)
        hint = f" Did you mean {close[0]}?" if close and close[0] != fault["loc"][-1] else ""
        return f"{key}: unknown key.{hint}"
    received = "" if isinstance(fault["input"], dict) else f"; received {repr(fault['input'])[:200]}"
    return f"{key}: {fault['msg'].removeprefix('Value error, ')}{received}."
