"""The `data` section: where the logs are, and how to parse them."""

import codecs
from collections import Counter
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from clickrank.config.labels import check_labels
from clickrank.config.request_rows import RequestRows
from clickrank.config.side_tables import SideTable, check_side_table
from clickrank.schema.columns import (
    CRITEO_COLUMNS,
    INPUT_KINDS,
    MAX_COLUMNS,
    SINGLE_KINDS,
    TOKEN_INPUTS,
    Column,
    Kind,
)
from clickrank.schema.section import Section
from clickrank.schema.task import labels_among


class DataConfig(Section):
    """Where the logs are, and how to parse them."""

    path: str | None = None
    """The logs: a file, a glob or a folder."""
    query: str | None = Field(None, pattern=r"(?s)\{start\}.*\{end\}|\{end\}.*\{start\}")
    """BigQuery SQL for the period from `{start}` up to `{end}`. Runs export what `path` lacks into it."""
    columns: tuple[Column, ...] = Field(CRITEO_COLUMNS, max_length=MAX_COLUMNS)
    """In file order where the log has no header. The default is Criteo's layout."""
    requests: RequestRows | None = None
    """For a log with a row for each request. `init` writes it."""
    side_tables: dict[str, SideTable] = {}
    """Tables of users or items, by a name of your choice."""
    max_bad_fraction: float = Field(0.01, ge=0, le=1)
    """Largest share of a period's rows that may be unreadable. They are set aside."""
    format: Literal["auto", "text", "jsonl", "parquet", "orc", "tfrecord"] = "auto"
    """`text` is TSV or CSV. By default the format and the compression are detected."""
    delimiter: str | None = None
    """The character between fields. The default finds tab, comma, semicolon, bar or Ctrl-A."""
    header: bool | None = None
    """Whether a line names the columns. The default looks for one."""
    skip_lines: int | None = Field(None, ge=0, le=1000)
    """Lines above the header, or above the first row. The default skips what looks like a title."""
    encoding: str | None = None
    """Such as `cp1252`. It holds for every file. The default reads UTF-8, UTF-16 and UTF-32."""
    quotes: bool = True
    """Whether double quotes may enclose a field. If false, they are text like any other."""
    short_rows: Literal["bad", "pad"] = "bad"
    """A row with too few fields is a bad row, or with `pad` ends in missing values."""
    index_column: bool | None = None
    """Whether rows start with an extra field that neither the header nor `columns` names."""
    labelled: bool | None = None
    """Whether a file with no header holds the label. By default the number of fields decides."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. The default is a point, and refuses a file in which points may group thousands."""
    thousands: Literal[",", ".", " ", "'"] | None = None
    """The mark between groups of three digits, if numbers have one."""

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        value = "\t" if value in ("tab", "\\t") else value
        if value is not None and (len(value) != 1 or not value.isascii() or value in '"\r\n\0'):
            raise ValueError("must be `tab`, or one ASCII character that is no quote")
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        if value is None:
            return None
        try:
            "a".encode(value)  # Refuses codecs that are not for text, such as `hex`.
        except (LookupError, ValueError):
            raise ValueError("must be an encoding such as utf-8 or cp1252") from None
        return codecs.lookup(value).name.removesuffix("-sig")

    @model_validator(mode="after")
    def _columns_agree(self) -> Self:
        names = Counter(column.name.strip().casefold() for column in self.all_columns)
        names.update(column.weights_name.casefold() for column in self.all_columns if column.weight_separator)
        if twice := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"columns need names that differ in more than case; {twice[0]!r} is used twice")
        check_labels(self.columns)
        for kind in SINGLE_KINDS:
            if (count := len(self.of_kind(kind))) > 1:
                raise ValueError(f"columns may hold one of kind {kind}; received {count}")
        for name, table in self.side_tables.items():
            check_side_table(name, table, self.columns)
        if not self.inputs:
            raise ValueError("columns needs at least one of kind dense, categorical or multi_hot")
        if self.thousands == (self.decimal or "."):
            raise ValueError(f"thousands and decimal must differ; both are {self.thousands!r}")
        for column in self.of_kind("dense"):
            if column.width > 1 and column.separator in (self.decimal or ".", self.thousands):
                raise ValueError(f"the separator of {column.name!r} is also a mark inside numbers")
        return self

    def continuing(self, live: "DataConfig") -> Self:
        """This config, with tokens as written wherever `live` has them so and `canonical` is not set here.

        A model knows only the spelling that it learnt, so its successors must read that one, to be
        compared with it and to start from its weights.
        """
        as_written = {column.name.casefold() for column in live.columns if column.canonical is False}
        columns = tuple(
            column.model_copy(update={"canonical": False})
            if column.canonical is None and column.is_canonical and column.name.casefold() in as_written
            else column
            for column in self.columns
        )
        return self.model_copy(update={"columns": columns})

    @property
    def all_columns(self) -> list[Column]:
        """The log's own, then those of the side tables."""
        return [*self.columns, *(column for table in self.side_tables.values() for column in table.columns)]

    def of_kind(self, *kinds: Kind) -> list[Column]:
        return [column for column in self.all_columns if column.kind in kinds]

    @property
    def inputs(self) -> list[Column]:
        """The columns that the model reads."""
        return self.of_kind(*INPUT_KINDS)

    @property
    def logged_inputs(self) -> list[Column]:
        """Those of them that the log's own files hold."""
        return [column for column in self.columns if column.kind in INPUT_KINDS]

    @property
    def token_columns(self) -> list[Column]:
        """Those of them that are looked up in a table."""
        return self.of_kind(*TOKEN_INPUTS)

    @property
    def label(self) -> Column:
        """The first label."""
        return self.labels[0]

    @property
    def labels(self) -> list[Column]:
        return labels_among(self.columns)

    @property
    def weight(self) -> Column | None:
        return next(iter(self.of_kind("weight")), None)

    @property
    def time(self) -> Column | None:
        return next(iter(self.of_kind("time")), None)

    @property
    def group(self) -> Column | None:
        return next(iter(self.of_kind("group")), None)
