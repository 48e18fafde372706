"""Guesses one column's kind from its name and its first values."""

import shlex
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs.reader.lists import is_list
from clickrank.logs.reader.numbers import FALSE, NUMBER, TRUE
from clickrank.logs.reader.records import matches
from clickrank.logs.reader.tokens import canonical_tokens
from clickrank.schema.columns import LIST_KINDS, MAX_LIST_LENGTH, Column, Kind
from clickrank_app.profile import names
from clickrank_app.profile.guess_lists import (
    find_padding,
    find_separator,
    has_weights,
    holds_fractions,
    is_printed,
    printed_width,
    vector_width,
)
from clickrank_app.profile.guess_numbers import FEW_TO_TELL, fill_their_range, look_like_codes, order_evidence
from clickrank_app.profile.guess_time import MONTH_NAMED, is_serial_date
from clickrank_app.profile.values import NEARLY_ALL, Values

_MANY_CODES = 300
_DECLARED: dict[str, Kind] = {
    "number": "dense",
    "numbers": "dense",
    "token": "categorical",
    "tokens": "multi_hot",
}
_NO_LIST = "lists of numbers of varying length cannot be read"
_DATE = rf"(?:\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|{MONTH_NAMED})"
_PACKED_DATE = r"(?:19|20)?\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:[01]\d|2[0-3])?"
_EPOCH = r"(?:[6-9]\d{8}|[12]\d{9})(?:\d{3}){0,3}(?:\.\d+)?|20\d{12}"
_WITH_UNIT = r"-?\p{Sc} ?-?[\d.,]+|-?[\d.,]+ ?[%\p{Sc}]|-?\d[\d.,]* \pL{1,3}"
_MARKED = r"[+-]?(?:\d+(?:[.,]\d+)?|\d{1,3}(?:[.,' \x{a0}\x{202f}]\d{3})+(?:[.,]\d+)?)"


@dataclass(frozen=True)
class Guess:
    column: Column
    why: str = ""
    """What the user should know, where the kind is not obvious."""
    moves_with_time: bool = False
    settled: bool = True
    """False for tokens that the whole log may yet show to be row ids."""
    warning: str = ""
    told: bool = False
    """Whether the user gave the kind, which no evidence then changes."""
    unclear: bool = False
    """For whole numbers that are taken for a quantity, and may be ids."""
    zone: str | None = None
    """The time zone that the file stores with a column of timestamps."""


def guess_column(
    name: str, values: Values, data: DataConfig, clicks: np.ndarray | None = None, declared: str = ""
) -> Guess:
    """Any kind but label, weight, time and group.

    Args:
        clicks: Each row's label, where the log has one.
        declared: What a header such as `age:float` says of the column.
    """
    if _is_weight_map(values.stored_type):
        return as_kind(name, "multi_hot", values)
    if pa.types.is_nested(values.item_type) or isinstance(values.item_type, pa.BaseExtensionType):
        return Guess(Column(name=name, kind="ignore"), "nested values cannot be read")
    if is_list(values.stored_type):
        return _stored_list(name, values)
    if not values.count:
        return Guess(Column(name=name, kind="categorical"), "empty in the first rows")
    if names.is_row_id(name) and len(values.distinct) >= 0.9 * values.count:
        return Guess(Column(name=name, kind="key"), "a row id")
    if guess := _time(name, values):
        return guess
    if declared in _DECLARED and (declared != "number" or values.numeric_share(data) >= NEARLY_ALL):
        return replace(as_kind(name, _DECLARED[declared], values), why="by the type in the header")
    if is_printed(values):
        return _printed_list(name, values)
    is_hex = values.share(r"[0-9a-f]{6,}") == 1 and values.share(r"\d+") < 1
    if not is_hex and values.numeric_share(data) >= NEARLY_ALL:
        return _numbers(name, values, data, clicks)
    if not names.is_code(name) and values.share(_MARKED) >= NEARLY_ALL > values.share(NUMBER):
        raise DataError(
            f"{values.uri}: column {name!r} holds values such as {values.first_unlike(NUMBER)!r}. "
            "If they are numbers, set data.decimal or data.thousands to the mark that they use "
            f"(--set \"data.KEY=','\"). If they are lists, add --kind {f'{name}=multi_hot'!r}."
        )
    if separator := find_separator(values):
        return as_kind(name, "dense" if vector_width(values, separator) else "multi_hot", values)
    if values.share(_WITH_UNIT) >= NEARLY_ALL:
        warning = "numbers with a unit, a currency or a percent sign are read as ids. Export them without it"
        return Guess(Column(name=name, kind="categorical"), warning=warning)
    return replace(as_kind(name, "categorical", values), settled=False)


def as_kind(name: str, kind: Kind, values: Values) -> Guess:
    """A column of this kind, with the separator and width that its values show."""
    fields: dict[str, Any] = {}
    if kind in ("dense", *LIST_KINDS) and is_list(values.stored_type):
        if kind == "dense":
            fields["width"] = min(max(values.list_lengths, default=1), MAX_LIST_LENGTH)
    elif kind == "dense" and is_printed(values):
        fields["width"] = printed_width(values) or 1
    elif kind in LIST_KINDS:
        fields["separator"] = find_separator(values, surely_lists=True) or ","
    elif kind == "dense" and (separator := find_separator(values)):
        if width := vector_width(values, separator, whole_too=True):
            fields |= {"separator": separator, "width": width}
    elif kind in ("categorical", "slice", "group") and values.share(r"-?\d+\.0+") > 0:
        fields["whole_numbers"] = values.share(r"-?\d+(?:\.0+)?") >= NEARLY_ALL
    column = Column(name=name, kind=kind, **fields)
    if kind == "multi_hot" and has_weights(values, column):
        return Guess(column.model_copy(update={"weight_separator": ":"}), "ids with weights")
    if kind in LIST_KINDS and (padding := find_padding(values, column)):
        return Guess(column.model_copy(update={"padding": padding}), f"{padding} only pads it")
    if kind in ("categorical", "slice") and _respelling_merges(values):
        why = "tokens such as 1.1 and 1.10 both occur, and stay apart"
        return Guess(column.model_copy(update={"canonical": False}), why)
    return Guess(column)


def _respelling_merges(values: Values) -> bool:
    fractions = values.distinct.filter(matches(values.distinct, r"\d+\.\d*[1-9]\d*"))
    return bool(len(fractions)) and len(canonical_tokens(fractions).unique()) < len(fractions)


def _is_weight_map(stored: pa.DataType) -> bool:
    if not pa.types.is_map(stored) or pa.types.is_nested(stored.key_type):
        return False
    return pa.types.is_floating(stored.item_type) or pa.types.is_integer(stored.item_type)


def _printed_list(name: str, values: Values) -> Guess:
    if not holds_fractions(values):
        return as_kind(name, "multi_hot", values)
    return (
        as_kind(name, "dense", values)
        if printed_width(values)
        else Guess(Column(name=name, kind="ignore"), _NO_LIST)
    )


def _stored_list(name: str, values: Values) -> Guess:
    if pa.types.is_floating(values.item_type) and len(values.list_lengths) == 1:
        return as_kind(name, "dense", values)
    if pa.types.is_floating(values.item_type) and values.share(r"-?\d+") < 1:
        return Guess(Column(name=name, kind="ignore"), _NO_LIST)
    return as_kind(name, "multi_hot", values)


def _time(name: str, values: Values) -> Guess | None:
    dated = values.share(_DATE + r"(?:(?:[T:]|,? )\d.*)?") >= NEARLY_ALL
    dated |= is_serial_date(name, values.distinct)
    coarse = (
        (dated and values.share(_DATE + r"(?:[T ]\d\d(?::00)*(?:\.0+)?(?:Z|[+-][\d:]+)?)?") >= NEARLY_ALL)
        or (names.is_clock(name) and values.share(_PACKED_DATE) >= NEARLY_ALL)
        or (names.is_calendar(name) and len(values.distinct) <= 366 and values.share(r"[\pL\d]{1,9}") == 1)
    )
    epoch = values.share(_EPOCH) >= NEARLY_ALL > values.share(_PACKED_DATE)
    if epoch and (names.is_clock(name) or (not names.is_code(name) and _rises(values.matching(_EPOCH)))):
        dated, coarse = True, False
    if coarse:
        return Guess(Column(name=name, kind="categorical"), "moves with time", moves_with_time=True)
    if dated:
        return Guess(Column(name=name, kind="key"), "a timestamp, which later rows never repeat")
    return None


def _rises(numbers: pa.Array) -> bool:
    steps = np.diff(pc.cast(numbers, pa.float64()).to_numpy())
    return bool(np.sum(steps > 0) >= max(20, 10 * np.sum(steps < 0)))


def _numbers(name: str, values: Values, data: DataConfig, clicks: np.ndarray | None) -> Guess:
    def tokens(why: str) -> Guess:
        return Guess(as_kind(name, "categorical", values).column, why, settled=False)

    dense = Guess(Column(name=name, kind="dense"))
    if values.share(f"{TRUE}|{FALSE}") >= NEARLY_ALL:
        return tokens("")
    if values.share(r"-?(?:0\d+|\d{16,})") > 0.01 or (values.stored_as_text and values.share(r"\d+") == 1):
        return tokens("digits that are no quantity")
    numbers = values.numbers(data)
    if np.any(numbers != np.rint(numbers)):
        return tokens("versions, by its name") if names.is_version(name) else dense
    if names.is_code(name):
        return tokens("ids, by its name")
    if values.share(r"-?\d{1,15}(?:\.0+)?") < NEARLY_ALL:
        return dense
    order = order_evidence(
        values.by_row(data), clicks if clicks is not None else values.by_row(data) * np.nan
    )
    jumps_alone = order.jumps and not order.trend
    by_label = "ids: each value has a click rate of its own, and their order says nothing"
    if names.is_quantity(name):
        return tokens(by_label) if jumps_alone and fill_their_range(numbers) else dense
    # Through 32-bit floats, ids of eight digits and more would run together.
    text = values.matching(r"-?\d{1,15}(?:\.0+)?")
    whole = pc.cast(text, pa.float64()).to_numpy().astype(np.int64)
    if len(whole) >= 20 and np.all(np.diff(whole) > 0):
        return Guess(Column(name=name, kind="key"), "a row number")
    # A few dozen codes may well be numbered in an order that means something, and lose nothing as tokens.
    if order.trend and not order.jumps and whole.min() < 1e8 and len(values.distinct) > _MANY_CODES:
        return Guess(dense.column, "a quantity: the click rate follows its order")
    if whole.min() >= 1e8 or look_like_codes(whole):
        return tokens("looks like codes")
    even = fill_their_range(whole)
    if jumps_alone:
        doubt = (
            "" if even or len(values.distinct) <= FEW_TO_TELL else _doubt(name, "ids", "a quantity", "dense")
        )
        return replace(tokens(by_label), warning=doubt)
    if even and not order.trend:
        doubt = _doubt(name, "a quantity", "ids", "categorical")
        return Guess(dense.column, "a quantity, or perhaps ids", warning=doubt, unclear=True)
    return Guess(dense.column, "looks like a quantity", unclear=True)


def _doubt(name: str, taken: str, other: str, kind: Kind) -> str:
    option = shlex.quote(f"{name}={kind}")
    return f"read as {taken}, though the data leaves that unclear. If it holds {other}, add --kind {option}"
