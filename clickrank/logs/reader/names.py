"""Finds the config's columns among the names that a file gives."""

import difflib
import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs.reader.chunk import Binding
from clickrank.logs.reader.layout import Layout
from clickrank.schema.columns import Column


@functools.lru_cache(maxsize=1 << 15)
def _loose(name: str) -> str:
    """`Site Id` and `site_id` are the same name."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_#\ufeff-]+", "", folded) or folded


def count_known(cells: Iterable[str], columns: Iterable[Column]) -> int:
    return len({_loose(cell) for cell in cells if len(cell) < 1000} & {_loose(c.name) for c in columns})


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:8])
    return shown + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def optional_kinds(need_label: bool, scoring: bool) -> tuple[str, ...]:
    if scoring:
        return ("label", "weight", "key", "slice", "time", "group")
    return () if need_label else ("label", "weight")


def bind_names(layout: Layout, data: DataConfig, optional: tuple[str, ...]) -> Binding:
    where = f"{layout.uri}:{layout.header_line}" if layout.format == "text" else layout.uri
    names = layout.names
    given = [own or name for own, name in zip(layout.header or (), names, strict=True)]
    places: dict[str, list[int]] = defaultdict(list)
    for place, name in enumerate(given):
        places[_loose(name)].append(place)
        if names[place] != name:
            places[_loose(names[place])].append(place)
    exact = {column.name for column in data.columns}
    bound: list[tuple[Column, int]] = []
    absent: list[Column] = []
    for column in (column for column in data.columns if column.kind != "ignore"):
        near = places[_loose(column.name)]
        found = [place for place in near if names[place] == column.name] or near
        found = [place for place in found if names[place] == column.name or names[place] not in exact]
        twins = [place for place in near if given[place] == column.name and names[place] not in exact]
        if len(found) > 1 or (twins and twins != found):
            raise DataError(f"{where}: more than one column is named {column.name!r}. Rename all but one.")
        if found:
            bound.append((column, found[0]))
        elif column.kind not in optional:
            absent.append(column)
    if [column.kind for column in absent] in (["label"], ["label", "weight"], ["weight", "label"]):
        raise DataError(
            f"{where}: no label: no column is named {data.label.name!r}, and training needs it. "
            f"The file has {_listed(names)}. Name the label in data.columns."
        )
    if absent:
        close = difflib.get_close_matches(absent[0].name, [n for n in names if n not in exact], 1, 0.8)
        hint = f" (is it {close[0]!r}?)" if close else ""
        raise DataError(
            f"{where}: no column is named {_listed([column.name for column in absent])}{hint}. "
            f"The file has {_listed(names)}. Mend data.columns, or write a config with `clickrank init`."
        )
    if len({place for _, place in bound}) < len(bound):
        raise DataError(f"{where}: two of data.columns match one column. Spell them as the file does.")
    return without_lone_weight(bound)


def without_lone_weight(bound: list[tuple[Column, int]]) -> Binding:
    """A weight means nothing without a label."""
    labelled = any(column.kind == "label" for column, _ in bound)
    return tuple((column, place) for column, place in bound if labelled or column.kind != "weight")
