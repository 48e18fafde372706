"""Tells lists of tokens and of numbers from free text that happens to hold a comma."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.logs.reader.faults import Faults
from clickrank.logs.reader.lists import PRINTED, split_items
from clickrank.logs.reader.numbers import MISSING, NUMBER
from clickrank.logs.reader.records import matches
from clickrank.logs.reader.tokens import canonical_tokens
from clickrank.schema.columns import MAX_LIST_LENGTH, Column
from clickrank_app.profile.values import NEARLY_ALL, Values

_SEPARATORS = (*map(chr, (*range(1, 9), *range(14, 32))), "|", "^", ";", ",", "\t", " ")
_ROWS = 5000
_SOME = 0.02
_PADDING = r"(?:0|-1)(?:\.0)?|(?i:\W*_*pad(?:ding)?_*\W*)"


def is_printed(values: Values) -> bool:
    """Whether the values are lists as a program prints them. `[deleted]` alone is a token."""
    return values.share(PRINTED) >= NEARLY_ALL and values.share(r"(?s).*[,\s'\"\d].*|\W*") > 0.5


def items_of(values: Values, column: Column) -> tuple[pa.Array, np.ndarray]:
    """The items of the first rows as text, as the reader splits them, and how many each row has."""
    stored = values.stored[:_ROWS]
    items, lengths = split_items(stored, column, Faults(len(stored)))
    return pc.utf8_trim_whitespace(items.cast(pa.string())).fill_null(""), lengths


def printed_width(values: Values) -> int | None:
    """How many items nearly every printed list has, if they all have the same number."""
    _, lengths = items_of(values, Column(name="list", kind="multi_hot"))
    counts = np.bincount(lengths[lengths > 0], minlength=1)
    width = int(counts.argmax())
    return width if 0 < width <= MAX_LIST_LENGTH and counts[width] >= NEARLY_ALL * counts.sum() else None


def holds_fractions(values: Values) -> bool:
    """Whether the items of printed lists are numbers, and not all whole ones, as ids would be."""
    items, _ = items_of(values, Column(name="list", kind="multi_hot"))
    numeric = matches(items, f"{NUMBER}|")
    return bool(
        numeric.sum() >= NEARLY_ALL * len(items) and not matches(items, r"-?\d+(?:\.0*)?|")[numeric].all()
    )


def has_weights(values: Values, column: Column) -> bool:
    """Whether the items are `id:weight`. A whole number after the colon may belong to the id: `genre:3`."""
    items, lengths = items_of(values, column)
    weighted = matches(items, rf".+: ?{NUMBER}")
    if weighted.sum() <= 0.5 * np.count_nonzero(~matches(items, "")):
        return False
    if pa.types.is_map(values.stored_type) or matches(items, r".+: ?-?\d*\.\d+(?:[eE]-\d+)?").mean() >= 0.1:
        return True
    # Ids with counts: no id is twice in a row, and times of day (09:30) pad their minutes.
    ids = pc.replace_substring_regex(items, ":[^:]*$", "").dictionary_encode()
    pairs = np.repeat(np.arange(len(lengths)), lengths) * len(ids.dictionary) + ids.indices.to_numpy()
    numbered = matches(items, r"[\w-]*\d[\w-]*: ?[1-9]\d*").all()
    return bool(numbered and len(ids.dictionary) >= 10 and len(np.unique(pairs)) >= 0.99 * len(pairs))


def find_separator(values: Values, surely_lists: bool = False) -> str | None:
    """What joins the items of lists in text; None if the values are not lists, or are printed in brackets."""
    if is_printed(values):
        return None
    characters = set("".join(values.distinct[:_ROWS].to_pylist()))
    for separator in (it for it in _SEPARATORS if it.isprintable() or it in characters):
        found = pc.match_substring(values.distinct, separator).to_numpy(zero_copy_only=False)
        if found.any() and surely_lists:
            return separator
        if values.share_of(found) >= _SOME and _splits_into_items(values, separator):
            return separator
    return None


def _splits_into_items(values: Values, separator: str) -> bool:
    items = pc.utf8_trim_whitespace(pc.split_pattern(values.distinct, separator).flatten())
    if separator == " ":  # Words are prose; only ids and numbers are items.
        return bool(matches(items, rf"[\w-]*\d[\w-]*|(?:[\w-]+:)?{NUMBER}").mean() >= NEARLY_ALL)
    if matches(items, r"[^\s/?=]*").mean() >= NEARLY_ALL:
        return True
    # Items of several words: the same few recur in many combinations, which parts of titles do not.
    return len(items.unique()) <= (1 if separator == "|" else 0.5) * len(values.distinct)


def vector_width(values: Values, separator: str, whole_too: bool = False) -> int | None:
    """How many numbers nearly every value holds. Whole numbers alone are more likely a list of ids."""
    item = rf"\s*(?:{NUMBER}|{MISSING})?\s*"
    mark = re.escape(separator) if separator.isprintable() and separator != " " else separator
    numeric = matches(values.distinct, f"{item}(?:{mark}{item})+")
    if not numeric.any() or not (whole_too or values.share(r".*\.\d.*") > 0.5):
        return None
    widths = pc.count_substring(values.distinct, separator).to_numpy() + 1
    width = int(np.bincount(widths[numeric]).argmax())
    fits = values.share_of(numeric & (widths == width)) >= NEARLY_ALL and width <= MAX_LIST_LENGTH
    return width if fits else None


def find_padding(values: Values, column: Column) -> str | None:
    """The item, such as `0`, that fills lists up to one length."""
    items, lengths = items_of(values, column)
    lengths, filler = lengths[lengths > 0], matches(items, _PADDING)
    repeated = filler[1:] & filler[:-1]
    if repeated.sum() < 0.05 * len(lengths) + 1 or np.mean(lengths == lengths.max()) < NEARLY_ALL:
        return None
    # In a list of flags, 0 is a value.
    return canonical_tokens(items[1:].filter(repeated))[0].as_py() if len(items.unique()) > 10 else None
