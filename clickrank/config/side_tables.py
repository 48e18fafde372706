"""`data.side_tables`: tables of users or items, whose columns join the log's by a key."""

from pydantic import Field

from clickrank.schema.columns import INPUT_KINDS, MAX_COLUMNS, Column
from clickrank.schema.section import Section


class SideTable(Section):
    """A table with one row for each key."""

    path: str = Field(min_length=1)
    """A file with a header, or a folder of snapshots that are named like periods."""
    key: str
    """The log's categorical column whose ids the table describes."""
    key_column: str | None = None
    """The key's name in the table, if it has another there."""
    columns: tuple[Column, ...] = Field(min_length=1, max_length=MAX_COLUMNS)
    """The inputs that it adds."""
    in_export: bool = True
    """Carry the newest snapshot inside the export, so that a request needs only the key."""
    max_unmatched: float = Field(0.5, ge=0, le=1)
    """Largest share of a period's keys that the table may lack."""


def check_side_table(name: str, table: SideTable, logged: tuple[Column, ...]) -> None:
    """Raises a `ValueError` if the table does not go with the log's own columns."""
    keys = [column.name for column in logged if column.kind == "categorical"]
    if table.key not in keys:
        raise ValueError(
            f"side_tables.{name}.key: {table.key!r} is not a categorical column of the log. "
            f"Choose from: {', '.join(keys[:60])}"
        )
    for column in table.columns:
        if column.kind not in INPUT_KINDS:
            raise ValueError(
                f"side_tables.{name}.columns: {column.name!r} is {column.kind}, and a side table holds only "
                f"inputs: {', '.join(INPUT_KINDS)}. Leave it out"
            )
