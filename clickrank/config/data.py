"""The `data` section: where the logs are, and how to parse them."""

from typing import Literal

from pydantic import Field

from clickrank.config.section import Section

Kind = Literal["label", "dense", "categorical", "multi_hot", "weight", "key", "slice", "ignore"]


class Column(Section):
    """One column of a log."""

    name: str = Field(min_length=1)
    """Matched to the header in any letter case."""
    kind: Kind
    """`key` is copied to scores, `slice` serves only the gate, `ignore` holds a place."""
    threshold: float | None = None
    """For a label: a number at or above this is a click."""
    width: int = Field(1, ge=1)
    """For a dense column: how many numbers it holds."""
    separator: str = Field(",", min_length=1)
    """What separates the items of a multi-hot or vector column in a text file."""
    max_length: int = Field(16, ge=1)
    """For a multi-hot column: the model sees the first this many tokens."""


CRITEO_COLUMNS = (
    Column(name="label", kind="label"),
    *(Column(name=f"I{number}", kind="dense") for number in range(1, 14)),
    *(Column(name=f"C{number}", kind="categorical") for number in range(1, 27)),
)


class DataConfig(Section):
    """Where the logs are, and how to parse them."""

    path: str | None = None
    """A file, a glob, or a folder of files or days."""
    columns: tuple[Column, ...] = CRITEO_COLUMNS
    """In file order where the log has no header. The default is Criteo's layout."""
    max_bad_fraction: float = Field(0.01, ge=0, le=1)
    """Share of a day's rows that may be set aside as bad."""

    def of_kind(self, *kinds: Kind) -> list[Column]:
        return [column for column in self.columns if column.kind in kinds]

    @property
    def inputs(self) -> list[Column]:
        """The columns that the model reads."""
        return self.of_kind("dense", "categorical", "multi_hot")

    @property
    def label(self) -> Column:
        return self.of_kind("label")[0]

    @property
    def weight(self) -> Column | None:
        return next(iter(self.of_kind("weight")), None)
