"""Finds what a ranker's log adds to plain columns: histories of items, and the slot of each row."""

import re
import shlex
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.errors import InputError
from clickrank.schema.columns import Column
from clickrank_app.profile import names
from clickrank_app.profile.guess import Guess
from clickrank_app.profile.row_sample import SampledRows

_POSITION = re.compile(r"((display|item|ad)_)?position|positions|pos|slots?|ranks?|slot_index")
_MANY_ITEMS, _MOST_SLOTS = 50, 1000


def with_ranking_kinds(guesses: list[Guess], sample: SampledRows) -> list[Guess]:
    """The guesses, with the kinds `sequence` and `position` where the sample shows them."""
    items = [guess.column.name for guess in guesses if guess.column.kind == "categorical"]
    found = [_as_sequence(guess, items, sample) if guess.column.is_list else guess for guess in guesses]
    if any(guess.column.kind == "position" for guess in found):
        return found
    slot = next((guess for guess in found if _is_position(guess, sample)), None)
    return [_as_position(guess) if guess is slot else guess for guess in found]


def _as_sequence(guess: Guess, items: list[str], sample: SampledRows) -> Guess:
    """A list is a history of the column that has most of its tokens. Small numbers alone prove nothing."""
    column, told = guess.column, guess.column.kind == "sequence"
    if column.of or (not told and (guess.told or column.weight_separator)):
        return guess
    tokens = pc.list_flatten(sample.column(column.name))
    overlaps = {name: _overlap(tokens, sample.column(name)) for name in items}
    owner = max(overlaps, key=overlaps.__getitem__, default="")
    if told and not overlaps.get(owner):
        raise InputError(
            f"--kind {column.name}=sequence: no categorical column holds its tokens. Use multi_hot."
        )
    named = names.is_history(column.name) or bool({"viewed", "clicked"} & {*names.words(column.name)})
    numbered = pc.all(pc.ascii_is_decimal(tokens)).as_py()
    many = pc.count_distinct(tokens).as_py() >= _MANY_ITEMS
    # On a news site most of a history is older than any candidate. Few shared ids then suffice.
    shared = pc.is_in(tokens.unique(), sample.column(owner).unique()).true_count if owner else 0
    enough = overlaps.get(owner, 0) >= 0.25 or (shared >= _MANY_ITEMS and (named or not numbered))
    if not (told or (enough and (named or (many and not numbered)))):
        return guess
    why = f"a history of {owner}, taken to have its newest item last; otherwise set order: newest_first"
    return replace(guess, column=column.model_copy(update={"kind": "sequence", "of": owner}), why=why)


def _overlap(listed: pa.Array, values: pa.Array) -> float:
    """The share of the list's items that the column has, times the share of its values that a list has."""
    shares = (pc.mean(pc.is_in(a, b.unique())).as_py() for a, b in ((listed, values), (values, listed)))
    return float(np.prod([share or 0 for share in shares]))


def _is_position(guess: Guess, sample: SampledRows) -> bool:
    column = guess.column
    if (
        guess.told
        or column.kind not in ("dense", "categorical")
        or not _POSITION.fullmatch(names.plain(column.name))
    ):
        return False
    values = sample.column(column.name)
    if column.width > 1 or not 2 <= len(distinct := values.drop_null().unique()) <= _MOST_SLOTS:
        return False
    return bool(pc.all(pc.match_substring_regex(distinct.cast(pa.string()), r"^\d{1,3}$")).as_py())


def _as_position(guess: Guess) -> Guess:
    name, option = guess.column.name, shlex.quote(f"{guess.column.name}={guess.column.kind}")
    why = f"the slot of the row, which serving leaves out; to make it an input, add --kind {option}"
    return Guess(Column(name=name, kind="position"), why)
