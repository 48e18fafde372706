"""The names that a request may give its columns."""

import difflib
from collections.abc import Collection, Iterable, Mapping

from clickrank.schema.columns import Column
from clickrank_app.server.refusals import BadRequest, shown


class InputNames:
    """A model's columns go by their names or their signature keys, and `extra` ones by their names.

    The `ignored` names are accepted too. They have no entry in `columns`, so their values are never parsed.
    """

    def __init__(
        self, by_key: Mapping[str, Column], extra: Iterable[Column] = (), ignored: Iterable[str] = ()
    ) -> None:
        own = {column.name: column for column in by_key.values()}
        self.columns = own | {column.name: column for column in extra if column.name not in own}
        self.meanings = {name: name for name in ignored}
        self.meanings |= {key: c.name for key, c in by_key.items()} | {name: name for name in self.columns}
        self.only = next(iter(own)) if len(own) == 1 else None
        """The column of a model that has just one. TensorFlow Serving lets a request leave it unnamed."""

    def resolve(self, names: Collection[str]) -> dict[str, str]:
        """The column for each of a request's input names."""
        if unknown := [name for name in names if name not in self.meanings]:
            raise unknown_name("column", min(unknown), self.columns)
        found = {name: self.meanings[name] for name in sorted(names)}
        if len(set(found.values())) < len(found):
            meant = list(found.values())
            twice = next(column for column in meant if meant.count(column) > 1)
            raise BadRequest(f"Column {twice!r} is given twice: by its name and by its signature key.")
        return found


def unknown_name(what: str, name: str, known: Collection[str]) -> BadRequest:
    """The refusal of a column or a key, which suggests the nearest known one."""
    folded = {other.casefold(): other for other in known}
    close = difflib.get_close_matches(name[:100].casefold(), folded, n=1)
    remedy = f"Did you mean {folded[close[0]]!r}?" if close else f"Choose from: {', '.join(known)[:1000]}."
    return BadRequest(f"Unknown {what} {shown(name)}. {remedy}")
