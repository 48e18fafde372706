"""`data.requests`: a log with a row for each request, whose candidates stand in lists."""

from typing import Literal

from pydantic import Field

from clickrank.schema.section import Section


class RequestRows(Section):
    """Which lists hold a request's candidates. `data.columns` describes the rows that they unfold into."""

    candidates: str = Field(min_length=1)
    """The list of what was shown."""
    form: Literal["ids", "objects", "marked"] = "ids"
    """Its items: ids, objects whose keys become columns, or ids marked with their label, as in `N12-1`."""
    parallel: tuple[str, ...] = ()
    """Other lists with one value for each candidate."""
    chosen: tuple[str, ...] = ()
    """Labels that list the ids which were clicked, or bought."""
    separator: str = Field(",", min_length=1)
    """What separates the items of these lists in a text file."""

    @property
    def lists(self) -> tuple[str, ...]:
        return (self.candidates, *self.parallel, *self.chosen)
