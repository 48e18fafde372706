"""The names that a request may give its columns."""

import difflib
from collections.abc import Collection, Iterable, Mapping

from clickrank.schema.columns import Column
from clickrank_app.server.refusals import BadRequest, shown


class InputNames:
    """A model's columns go by their names or their signature keys, and `extra` ones by their names."""

    def __init__(self, by_key: Mapping[str, Column], extra: Iterable[Column] = ()) -> None:
        own = {column.name: column for column in by_key.values()}
        self.columns = own | {column.name: column for column in extra if column.name not in own}
        self.meanings = {key: c.name for key, c in by_key.items()} | {name: name for name in self.columns}
        self.only = next(iter(own)) if len(own) == 1 else None
        """The column of a model that has just one. TensorFlow Serving lets a request leave it unnamed."""

    def resolve(self, names: Collection[str]) -> dict[str, str]:
        """The column for each of a request's input names."""
        if unknown := [name for name in names if name not in self.meanings]:
            raise BadRequest(f"Unknown column {shown(min(unknown))}. {self._remedy(min(unknown))}")
        found = {name: self.meanings[name] for name in sorted(names)}
        if len(set(found.values())) < len(found):
            meant = list(found.values())
            twice = next(column for column in meant if meant.count(column) > 1)
            raise BadRequest(f"Column {twice!r} is given twice: by its name and by its signature key.")
        return found

    def _remedy(self, name: str) -> str:
        known = {column.casefold(): column for column in self.columns}
        if close := difflib.get_close_matches(name[:100].casefold(), known, n=1):
            return f"Did you mean {known[close[0]]!r}?"
        return f"A request may hold: {', '.join(self.columns)[:1000]}."
