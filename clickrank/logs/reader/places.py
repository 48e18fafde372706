"""Finds the config's columns in a text file that has no header."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs.reader.chunk import Binding
from clickrank.logs.reader.header import is_value
from clickrank.logs.reader.layout import Layout
from clickrank.logs.reader.names import without_lone_weight
from clickrank.logs.reader.numbers import FALSE, TRUE
from clickrank.logs.reader.sample import Row, Sample, usual_width
from clickrank.schema.columns import Column

_LABEL = re.compile(f"[01](?:[.,]0*)?(?:[eE][+-]?0+)?|{TRUE}|{FALSE}")
_ENOUGH_ROWS = 20
_ENOUGH_IDS = 5


def suits_cell(cell: str, column: Column) -> bool:
    if column.is_binary and column.threshold is None:
        return bool(_LABEL.fullmatch(cell))
    if column.kind in ("label", "weight"):
        return is_value(cell)
    return column.kind != "dense" or column.width > 1 or not cell or is_value(cell)


def suits(rows: list[Row], columns: Sequence[Column], shift: int = 0) -> bool:
    """Whether most rows have labels and numbers where these columns want them."""
    rows = [row for row in rows if any(row.cells)]
    several = sum(column.kind == "label" for column in columns) > 1

    def fits(cell: str, column: Column) -> bool:
        return suits_cell(cell, column) or (several and column.kind == "label" and not cell)

    return sum(all(map(fits, row.cells[shift:], columns)) for row in rows) >= 0.7 * len(rows)


def _has_index(sample: Sample, data: DataConfig, scoring: bool) -> bool:
    if data.index_column is not None:
        return data.index_column
    ids = [row.cells[0] for row in sample.rows if any(row.cells)]
    if len(set(ids)) < len(ids) or suits(sample.rows, data.columns):
        return False
    if sample.layout.fields == len(data.columns) + 1:
        return suits(sample.rows, data.columns, 1)
    # An id in the label's place leaves every input where it was.
    in_place = sample.layout.fields == len(data.columns) and data.columns[0].kind == "label"
    return scoring and in_place and len(ids) >= _ENOUGH_IDS and not data.labelled


def _measured(sample: Sample, data: DataConfig, shift: int) -> Layout:
    """With the fields that rows really have: not a last one that is always empty, nor a stray row's."""
    layout, rows, full = sample.layout, sample.rows, len(data.columns) + shift
    if usual_width(rows) <= full < layout.fields:
        return replace(layout, fields=max(len(row.cells) for row in rows if len(row.cells) <= full))
    if any(row.cells[-1] for row in rows if len(row.cells) == layout.fields):
        return layout
    any_label = [c.model_copy(update={"threshold": 1}) if c.kind == "label" else c for c in data.columns]
    unlabelled = data.labelled is False or (
        not suits(rows, any_label, shift)
        and any(suits(rows, columns, shift) for columns in _fewer(data, len(data.columns) - 1, False))
    )
    if layout.fields == full + 1 or (layout.fields == full and unlabelled):
        return replace(layout, fields=layout.fields - 1, spare_field=True)
    return layout


def _fewer(data: DataConfig, fields: int, scoring: bool) -> list[list[Column]]:
    """The layouts of this many fields that leave out whole kinds of column."""
    kinds = ("label", "weight", "key", "slice", "time", "group", "ignore") if scoring else ("label", "weight")
    found: list[list[Column]] = []
    for count in range(1, len(kinds) + 1):
        for dropped in itertools.combinations(kinds, count):
            kept = [column for column in data.columns if column.kind not in dropped]
            allowed = (scoring or "label" in dropped) and data.labelled in (None, "label" not in dropped)
            if allowed and len(kept) == fields and kept not in found:
                found.append(kept)
    return found


def _present(sample: Sample, data: DataConfig, shift: int, scoring: bool) -> tuple[list[Column], str | None]:
    """The columns that a file of too few fields holds, and a warning if that is not sure."""
    rows, fields = sample.rows, sample.layout.fields - shift
    where = f"{sample.layout.uri}:{rows[0].line}: {fields} fields, expected {len(data.columns)}"
    options = _fewer(data, fields, scoring)
    options = [columns for columns in options if suits(rows, columns, shift)] or options[:1]
    if len({tuple(map(columns.index, data.logged_inputs)) for columns in options}) > 1:
        raise DataError(
            f"{where}, and it is not clear which columns are left out. Add a header, or set data.labelled."
        )
    if not options:
        if data.labelled is False:
            return [column for column in data.columns if column.kind not in ("label", "weight")], None
        return list(data.columns), None
    columns = next((option for option in options if data.label in option), options[0])
    if data.labelled is False or data.label in columns or not suits(rows, data.columns, shift):
        return columns, None
    if data.short_rows == "pad" and len(rows) >= _ENOUGH_ROWS:
        return list(data.columns), None
    if scoring and len(rows) < _ENOUGH_ROWS:
        return columns, "the rows were read as having no label; if they are short, set data.labelled: true"
    raise DataError(
        f"{where}. If the file has no label, set data.labelled: false. If trailing empty fields were "
        "stripped, set data.labelled: true and data.short_rows: pad."
    )


def _bind_fields(sample: Sample, data: DataConfig, need_label: bool, scoring: bool) -> tuple[Layout, Binding]:
    shift = int(_has_index(sample, data, scoring))
    layout, rows = _measured(sample, data, shift), sample.rows
    where = f"{layout.uri}:{next((r.line for r in rows if len(r.cells) == layout.fields), rows[0].line)}"
    columns, warning = list(data.columns), None
    extra = layout.fields - shift - len(columns)
    if extra > 0:
        raise DataError(
            f"{where}: {layout.fields} fields, expected {len(columns) + shift}. List every field in "
            "data.columns (kind `ignore` holds a place), set data.index_column: true if the first is an id, "
            "or write a config with `clickrank init`."
        )
    if extra < 0 or data.labelled is False:
        columns, warning = _present(Sample(layout, rows), data, shift, scoring)
    if need_label and data.label not in columns:
        raise DataError(
            f"{where}: no label: the rows have {layout.fields} fields, and with the label they would have "
            f"{len(data.columns) + shift}. Training needs labelled rows; `clickrank score` takes these."
        )
    bound = [(column, place) for place, column in enumerate(columns, shift) if column.kind != "ignore"]
    warnings = (*layout.warnings, warning) if warning else layout.warnings
    layout = replace(layout, fields=len(columns) + shift, warnings=warnings)
    return layout, without_lone_weight(bound)


def bind_places(sample: Sample, data: DataConfig, need_label: bool, scoring: bool) -> tuple[Layout, Binding]:
    """The layout with its true number of fields, and where each column is: a field, or else a partition."""
    folders = {name.casefold(): at for at, (name, _) in enumerate(sample.layout.partitions)}
    stored = tuple(c for c in data.columns if c.name.casefold() not in folders or c.kind == "label")
    if len(stored) == len(data.columns) or sample.layout.fields >= len(data.columns):
        return _bind_fields(sample, data, need_label, scoring)
    layout, bound = _bind_fields(sample, data.model_copy(update={"columns": stored}), need_label, scoring)
    places = {c: layout.fields + folders[c.name.casefold()] for c in data.columns if c not in stored} | dict(
        bound
    )
    return layout, tuple((c, places[c]) for c in data.columns if c in places and c.kind != "ignore")
