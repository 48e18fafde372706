"""A piece of a file that one worker reads."""

from dataclasses import dataclass

from clickrank.config.data import DataConfig
from clickrank.logs.reader.layout import Layout
from clickrank.schema.columns import Column

Binding = tuple[tuple[Column, int], ...]
"""The columns to read, in the config's order, each with its place in `Layout.names`.

A column that a request's lists unfold into has the place of the candidates' list.
"""

MAX_BATCH_VALUES = 8 << 20
_MAX_BATCH_REQUESTS = 1024


@dataclass(frozen=True)
class Chunk:
    layout: Layout
    data: DataConfig
    columns: Binding
    scoring: bool
    """Whether a row may lack its label and weight."""
    size: int
    """In stored bytes."""
    start: int = 0
    end: int | None = None
    """Bytes of a text file, row groups of Parquet or ORC. None: the file is read whole."""

    @property
    def uri(self) -> str:
        return self.layout.uri

    @property
    def stored(self) -> Binding:
        """The columns that are fields of the file, and not partitions. Requests are unfolded from all."""
        if self.layout.requests:
            names = self.layout.names[: self.layout.fields]
            return tuple((Column.model_construct(name=n, kind="key"), at) for at, n in enumerate(names))
        return tuple((column, place) for column, place in self.columns if place < self.layout.fields)

    @property
    def max_rows(self) -> int:
        """Of one batch, so that short rows of a wide layout cannot fill the memory."""
        if self.layout.requests:
            return _MAX_BATCH_REQUESTS
        fields = 1 if self.layout.typed else self.layout.fields
        return max(1, MAX_BATCH_VALUES // max(fields, sum(column.width for column, _ in self.columns)))
