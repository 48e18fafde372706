"""How one file is laid out."""

import functools
import re
from dataclasses import dataclass
from typing import Literal

from clickrank.config.request_rows import RequestRows
from clickrank.errors import DataError
from clickrank.logs.reader.records import Dialect
from clickrank.schema.columns import CRITEO_COLUMNS

Format = Literal["text", "jsonl", "parquet", "orc", "tfrecord"]
Partitions = tuple[tuple[str, str | None], ...]

_TYPES = {
    "numbers": r"float_seq|(?:array|list|vector)<(?:float|double)\d*>|(?:float|double)\d*\[\]|vector",
    "tokens": r"token_seq|(?:array|list)(?:<.*>)?|\w+\[\]|multi_hot",
    "number": r"float\d*|double|real|decimal(?:\([\d, ]+\))?|numeric|number|num|dense|continuous",
    "whole": r"u?int\d*|integer|long|short|(?:big|small|tiny)int",
    "token": r"token|str|string|text|varchar(?:\(\d+\))?|object|cat|category|categorical|enum|id|sparse",
    "truth": r"bool|boolean",
    "time": r"date|datetime(?:64\[\w+\])?|timestamp",
}


class NoRowsError(DataError):
    """A file is whole, and has no rows."""


class EmptyFileError(NoRowsError):
    """A file has nothing in it, not even the names of its columns."""

    def __init__(self, uri: str) -> None:
        super().__init__(f"{uri}: the file is empty. Export it again, or remove it.")


def split_type(name: str) -> tuple[str, str | None]:
    """`age:float` as `age` and `number`. A name without a known type comes back whole, with None."""
    if found := re.fullmatch(r"(.{1,200}?) ?::? ?([^:]{2,40})", name):
        for meaning, pattern in _TYPES.items():
            if re.fullmatch(pattern, found[2], re.I):
                return found[1], meaning
    return name, None


@dataclass(frozen=True)
class Layout:
    """The fields from `delimiter` on concern text only."""

    uri: str
    format: Format
    size: int
    compression: str | None = None
    header: tuple[str, ...] | None = None
    """A name for each field, as it is written; empty for a field that has none."""
    fields: int = 0
    is_criteo: bool = False
    """Whether the default columns read it, with or without its label."""
    folders: Partitions = ()
    """The `key=value` folders that the file is in, and the columns that it is allowed to lack."""
    unseen: tuple[str, ...] = ()
    """Names in `header` that the first records lack, in a format whose records leave out missing values."""
    requests: RequestRows | None = None
    """Set if the file has a row for each request, with its lists named as this file names them."""
    deleted: bytes = b""
    """In a Delta table: one bit a row, set where a deletion vector has deleted the row."""
    delimiter: str = "\t"
    encoding: str = "utf-8"
    quotes: bool = True
    carriage_returns: bool = False
    """Whether a carriage return alone ends a line."""
    skip_lines: int = 0
    """Lines before the first row, the header's too."""
    skip_bytes: int = 0
    """Their length as UTF-8."""
    header_line: int = 0
    header_text: bytes = b""
    spare_field: bool = False
    """Whether rows end with a delimiter, and so with one more field, always empty."""
    warnings: tuple[str, ...] = ()

    @property
    def dialect(self) -> Dialect:
        return Dialect(self.delimiter, self.quotes, self.fields + self.spare_field)

    @property
    def typed(self) -> bool:
        """Whether the file tells numbers from text."""
        return self.format != "text"

    @functools.cached_property
    def _typed_header(self) -> list[tuple[str, str | None]]:
        """One name such as `event:id` is only a name. Types count where most names have one."""
        header = self.header or [""] * self.fields
        split = list(map(split_type, header))
        typed = sum(meaning is not None for _, meaning in split) >= sum(map(bool, header)) / 2
        return split if typed else [(name, None) for name in header]

    @functools.cached_property
    def _field_names(self) -> list[str]:
        if self.header is None and self.is_criteo:
            criteo = [column.name for column in CRITEO_COLUMNS]
            return ["index", *criteo][-self.fields :]
        names: dict[str, str] = {}
        for number, (given, _) in enumerate(self._typed_header, 1):
            name = given or f"column_{number}"
            while name.casefold() in names:
                name = f"{name}_{number}"
            names[name.casefold()] = name
        return list(names.values())

    @property
    def partitions(self) -> Partitions:
        """The columns that only the folders' names hold, each with its value for this file."""
        stored = {name.casefold() for name in self._field_names}
        return tuple((name, value) for name, value in self.folders if name.casefold() not in stored)

    @property
    def names(self) -> list[str]:
        """A distinct name for each field (the header's, Criteo's, or `column_N`), then each partition's."""
        return [*self._field_names, *(name for name, _ in self.partitions)]

    @property
    def declared(self) -> dict[str, str]:
        """By name, what a header such as `age:float` says: number(s), whole, token(s), truth or time."""
        pairs = zip(self._field_names, self._typed_header, strict=True)
        return {name: meaning for name, (_, meaning) in pairs if meaning}
