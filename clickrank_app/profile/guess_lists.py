"""Tells lists of tokens and of numbers from free text that happens to hold a comma."""

import re

import numpy as np
import pyarrow.compute as pc

from clickrank.logs.reader.numbers import MISSING, NUMBER
from clickrank.logs.reader.records import matches
from clickrank.schema.columns import MAX_LIST_LENGTH
from clickrank_app.profile.values import NEARLY_ALL, Values

_SEPARATORS = ("|", "\x02", "^", ";", ",", " ")
_SOME = 0.02


def find_separator(values: Values, surely_lists: bool = False) -> str | None:
    for separator in _SEPARATORS:
        found = pc.match_substring(values.distinct, separator).to_numpy(zero_copy_only=False)
        if found.any() and surely_lists:
            return separator
        if values.share_of(found) >= _SOME and _splits_into_items(values, separator):
            return separator
    return None


def _splits_into_items(values: Values, separator: str) -> bool:
    items = pc.utf8_trim_whitespace(pc.split_pattern(values.distinct, separator).flatten())
    if separator == " ":  # Words are prose; only ids and numbers are items.
        return bool(matches(items, rf"[\w-]*\d[\w-]*|{NUMBER}").mean() >= NEARLY_ALL)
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
