"""Finds the config's columns among the names that a file gives."""

import difflib
import functools
import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import get_args

from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs.reader.candidates import ADDED, MARKED_ID
from clickrank.logs.reader.chunk import Binding
from clickrank.logs.reader.layout import Layout, split_type
from clickrank.schema.columns import CRITEO_COLUMNS, INPUT_KINDS, WEIGHING_KINDS, Column, Kind


@functools.lru_cache(maxsize=1 << 15)
def _loose(name: str) -> str:
    """`Site Id` and `site_id` are the same name."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_#\ufeff-]+", "", folded) or folded


def count_known(cells: Iterable[str], columns: Iterable[Column]) -> int:
    names = [cell for cell in cells if len(cell) < 1000]
    names += [split_type(name)[0] for name in names if ":" in name]
    return len(set(map(_loose, names)) & {_loose(column.name) for column in columns})


def _numbered_runs(names: Sequence[str]) -> dict[int, list[str]]:
    """By length, the runs of names that differ only in a number that counts up, such as `f0` to `f39`."""
    stems: dict[str, dict[int, str]] = defaultdict(dict)
    for name in names:
        if found := re.fullmatch(r"(\D*)([0-9]{1,3})", name):
            stems[found[1].casefold()][int(found[2])] = name
    runs = [run for run in stems.values() if max(run) - min(run) + 1 == len(run)]
    return {len(run): [run[number] for number in sorted(run)] for run in runs}


def criteo_names(names: Sequence[str]) -> dict[str, str]:
    """Criteo's name for each of these that has one; empty if they are not numbered as its columns are.

    That is a run of 13 names and a run of 26, or one run of placeholders for all, with the label or without.
    """
    runs, criteo = _numbered_runs(names), [column.name for column in CRITEO_COLUMNS]
    inputs = runs[13] + runs[26] if 13 in runs and 26 in runs else runs.get(40) or runs.get(39)
    if not inputs:
        return {}
    found = dict(zip(reversed(inputs), reversed(criteo), strict=False))
    others = [name for name in names if name not in found]
    labels = [name for name in others if _loose(name) == "label"] or [
        name for name in others if _loose(name) in ("labels", "click", "clicked", "target", "y")
    ]
    if len(inputs) == 40:
        return {} if labels else found
    return found | {labels[0]: "label"} if len(labels) == 1 else found


def _with_criteo_names(layout: Layout, data: DataConfig) -> Layout:
    """Criteo's columns answer to their own names, whatever a file numbers them as."""
    if [column.name for column in data.logged_inputs] != [column.name for column in CRITEO_COLUMNS[1:]]:
        return layout
    names = layout.names[: layout.fields]
    renamed = criteo_names(names)
    if not renamed or count_known(names, data.logged_inputs) == len(data.logged_inputs):
        return layout
    label = (
        {}
        if data.label.name == "label"
        else {name: name for name in names if count_known([name], [data.label])}
    )
    return replace(layout, header=tuple((renamed | label).get(name, name) for name in names))


def with_unseen(layout: Layout, data: DataConfig) -> Layout:
    """For formats whose records leave out missing values: a rare input need not be among the first ones."""
    if _with_criteo_names(layout, data) is not layout:
        return layout
    known = {_loose(name) for name in (*layout.names, *(layout.header or ()))}
    if not any(_loose(column.name) in known for column in data.logged_inputs):
        return layout
    labels = data.labels[1:] if data.labels and _loose(data.label.name) in known else []
    unseen = tuple(column.name for column in data.logged_inputs + labels if _loose(column.name) not in known)
    header = (*(layout.header or ()), *unseen)
    return replace(layout, header=header, fields=len(header), unseen=unseen)


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:8])
    return shown + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def optional_kinds(need_label: bool, scoring: bool) -> tuple[str, ...]:
    if scoring:
        return tuple(kind for kind in get_args(Kind) if kind not in INPUT_KINDS)
    return () if need_label else ("label", *WEIGHING_KINDS)


def with_lacking(layout: Layout, data: DataConfig, may_lack: Collection[str]) -> Layout:
    """With each of `may_lack` that the file does not name as a column whose values are all missing."""
    known = {_loose(name) for name in (*_with_criteo_names(layout, data).names, *(layout.header or ()))}
    lacking = [c.name for c in data.columns if c.name in may_lack and _loose(c.name) not in known]
    warnings = [f"{name} is not in this file, so it is missing there" for name in lacking]
    nulls = [(name, None) for name in lacking]
    return replace(layout, folders=(*layout.folders, *nulls), warnings=(*layout.warnings, *warnings))


def bind_names(layout: Layout, data: DataConfig, optional: tuple[str, ...]) -> Binding:
    where = f"{layout.uri}:{layout.header_line}" if layout.format == "text" else layout.uri
    layout = _with_criteo_names(layout, data)
    names = layout.names
    given = [own or name for own, name in itertools.zip_longest(layout.header or (), names)]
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
    if absent and all(c.kind in ("label", *WEIGHING_KINDS) for c in absent) and absent[0].kind == "label":
        raise DataError(
            f"{where}: no label: no column is named {absent[0].name!r}, and training needs it. "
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


def bind_requests(
    layout: Layout, data: DataConfig, optional: tuple[str, ...]
) -> tuple[Layout, Binding] | None:
    """For a log with a row for each request. None if this file lacks the candidates' list, and so is flat."""
    spelt = {_loose(name): name for name in layout.names}
    if not data.requests or not (shown := spelt.get(_loose(data.requests.candidates))):
        return None
    form = data.requests.form
    parallel, chosen = (
        tuple(spelt[key] for key in map(_loose, lists) if key in spelt)
        for lists in (data.requests.parallel, data.requests.chosen)
    )
    requests = data.requests.model_copy(update={"candidates": shown, "parallel": parallel, "chosen": chosen})
    # Objects may leave a key out, so any column that the file does not name is looked for in them.
    added = [*ADDED, *[MARKED_ID] * (form == "marked")]
    inside = [
        c for c in data.columns if _loose(c.name) not in spelt and (form == "objects" or c.name in added)
    ]
    outside = data.model_copy(update={"columns": tuple(c for c in data.columns if c not in inside)})
    places = dict(bind_names(layout, outside, optional)) | dict.fromkeys(inside, layout.names.index(shown))
    bound = tuple((c, places[c]) for c in data.columns if c in places and c.kind != "ignore")
    return replace(layout, requests=requests), bound
