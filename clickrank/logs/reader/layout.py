"""How one file is laid out."""

from dataclasses import dataclass
from typing import Literal

from clickrank.logs.reader.records import Dialect
from clickrank.schema.columns import CRITEO_COLUMNS

Format = Literal["text", "parquet", "tfrecord"]


@dataclass(frozen=True)
class Layout:
    """The fields from `delimiter` on concern text only."""

    uri: str
    format: Format
    size: int
    compression: str | None = None
    header: tuple[str, ...] | None = None
    """A name for each field; empty for a field that has none."""
    fields: int = 0
    is_criteo: bool = False
    """Whether the default columns read it, with or without its label."""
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
    def names(self) -> list[str]:
        """A distinct name for each field: the header's, Criteo's, or `column_N` counted from 1."""
        if self.header is None and self.is_criteo:
            criteo = [column.name for column in CRITEO_COLUMNS]
            return ["index", *criteo][-self.fields :]
        names: dict[str, str] = {}
        for number, given in enumerate(self.header or [""] * self.fields, 1):
            name = given or f"column_{number}"
            while name.casefold() in names:
                name = f"{name}_{number}"
            names[name.casefold()] = name
        return list(names.values())
