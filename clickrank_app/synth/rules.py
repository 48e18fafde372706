"""Refuses a schema that cannot be generated, or that has a key which would silently do nothing."""

import math
import re
from collections.abc import Iterator

from clickrank.errors import ConfigError
from clickrank.schema.columns import COMPARED_KINDS, MAX_LIST_LENGTH, WEIGHING_KINDS
from clickrank_app.profile.document import TOKEN_KINDS, ColumnProfile, Profile
from clickrank_app.synth.numbers import value_range
from clickrank_app.synth.spelling import capacity
from clickrank_app.synth.tokens import DEFAULT_CARDINALITY, DEFAULT_LIST_LENGTH, DEFAULT_TOKEN_LENGTH

MAX_LABELS = 10_000_000
MAX_FIELD_CHARACTERS = 1 << 24
FLOAT32_MAX = 3.4028235e38

_TOKENS = {"missing", "cardinality", "skew", "every_token", "token_length", "alphabet"}
_NUMBERS = {"min", "max", "mean", "std", "integer", "quantiles"}
_KEYS = {
    "label": {"cardinality", "min", "shares", "threshold", "out_of", "rate", "given", "mean", "missing"},
    "sequence": {"of", "list_length", "separator", "effect"},
    "position": {"cardinality", "of", "effect"},
    "dense": _NUMBERS | {"missing", "width", "separator", "per_request"},
    **dict.fromkeys((*WEIGHING_KINDS, *COMPARED_KINDS), _NUMBERS),
    "categorical": _TOKENS | {"per_request", "of", "births", "half_life_hours"},
    "slice": _TOKENS | {"per_request", "of"},
    "multi_hot": _TOKENS | {"list_length", "separator", "per_request"},
    "time": set(),
    "group": {"group_size", "token_length", "alphabet"},
    "key": {"token_length", "alphabet"},
    "ignore": set(),
}


def check_schema(profile: Profile, source: str) -> None:
    kinds: list[str] = [column.kind for column in profile.columns.values()]
    for kind, what in (("position", "position"), ("time", "time column"), ("group", "group column")):
        if kinds.count(kind) > 1:
            raise ConfigError(
                f"{source}: columns: a log has at most one {what}; received {kinds.count(kind)}."
            )
    if set(kinds) <= {"label", "position"}:
        raise ConfigError(f"{source}: columns: a log needs a column beside its label.")
    for name, column in profile.columns.items():
        for key, fault in (
            *_faults(column, by_hand=profile.rows is None),
            *_feed_faults(column, profile),
            *_ranking_faults(name, profile),
        ):
            raise ConfigError(f"{source}: columns.{name}.{key}: {fault}.")


def _faults(column: ColumnProfile, by_hand: bool) -> Iterator[tuple[str, str]]:
    if by_hand:
        known = _KEYS[column.kind]
        for key in sorted(column.model_fields_set - known - {"kind"}):
            takes = ", ".join(sorted(known)) or "no key"
            yield key, f"does not apply to a {column.kind} column, which takes: {takes}"
        if column.separator and re.search(r"[A-Za-z0-9]", column.separator):
            yield "separator", f"must hold no letter or digit; received {column.separator!r}"
    if column.cardinality == 0 and column.missing < 1 and column.kind in (*TOKEN_KINDS, "label"):
        yield "cardinality", "must be at least 1, unless `missing` is 1"
    if column.kind == "label":
        if not column.shares and (column.cardinality or 2) > MAX_LABELS:
            yield "cardinality", f"a label has at most {MAX_LABELS:,} values"
        if column.shares and not math.isclose(total := sum(column.shares.values()), 1, abs_tol=0.011):
            yield "shares", f"must add up to 1; received {total:g}"
    elif column.kind in ("dense", *WEIGHING_KINDS, *COMPARED_KINDS):
        yield from _number_faults(column, by_hand)
    elif column.kind in TOKEN_KINDS:
        yield from _token_faults(column, by_hand)


def _feed_faults(column: ColumnProfile, profile: Profile) -> Iterator[tuple[str, str]]:
    """These keys are always written by hand, though perhaps into a measured profile."""
    for key in ("births", "half_life_hours", "of", "per_request", "group_size"):
        if getattr(column, key) and key not in _KEYS[column.kind]:
            yield key, f"does not apply to a {column.kind} column"
    if column.half_life_hours and not column.births:
        yield "half_life_hours", "needs births, the tokens that are born each day"
    if column.births:
        clashing = {"of", *(() if profile.rows else ("cardinality", "skew", "every_token", "missing"))}
        for key in sorted(clashing & column.model_fields_set):
            yield key, "does not apply to a column with births"
    if column.per_request and all(it.kind != "group" for it in profile.columns.values()):
        yield "per_request", "needs a column of kind group"
    owner = profile.columns.get(column.of or "")
    if column.of is not None and (owner is None or owner.kind != "categorical" or owner.of):
        yield "of", f"must name a categorical column that has no `of` itself; received {column.of!r}"
    if column.group_size and not 1 <= column.group_size.min <= column.group_size.max <= MAX_LIST_LENGTH:
        yield "group_size", f"a request has 1 to {MAX_LIST_LENGTH:,} rows"


def _ranking_faults(name: str, profile: Profile) -> Iterator[tuple[str, str]]:
    column, labels = profile.columns[name], [n for n, it in profile.columns.items() if it.kind == "label"]
    if column.kind == "sequence" and (not column.of or profile.columns.get(column.of, column).births):
        yield (
            "of",
            "a sequence must name the categorical column whose tokens it lists, and that has no births",
        )
    if column.kind != "label":
        return
    if name == labels[0]:
        for key in sorted({"rate", "given", "mean", "missing"} & column.model_fields_set) * (
            not profile.rows
        ):
            yield key, "is for a label after the first"
    elif column.given not in (None, *labels[: labels.index(name)]):
        yield "given", f"must name an earlier label; received {column.given!r}"
    shown = profile.columns.get(column.out_of or "")
    if column.out_of and not (len(labels) == 1 and shown and shown.kind == "weight" and shown.integer):
        yield "out_of", "must name a weight column with integer: true, in a log with one label"


def _number_faults(column: ColumnProfile, by_hand: bool) -> Iterator[tuple[str, str]]:
    low, high = value_range(column)
    if low > high or (column.integer and math.ceil(low) > high):
        yield "min", f"no {'integer' if column.integer else 'value'} lies from min {low:g} to max {high:g}"
    if max(-low, high) > FLOAT32_MAX:
        yield "max", f"values must fit a 32-bit float; received {low:g} to {high:g}"
    if column.kind == "weight" and low < 0:
        yield "min", f"a weight cannot be negative; received {low:g}"
    values = [low, *(value for _, value in sorted((column.quantiles or {}).items())), high]
    if values != sorted(values):
        yield "quantiles", f"must ascend from min {low:g} to max {high:g}"
    if not by_hand or column.quantiles:
        return
    if column.mean is None:
        if column.std is not None:
            yield "std", "needs a mean"
    elif not low <= column.mean <= high:
        yield "mean", f"must lie from min {low:g} to max {high:g}; received {column.mean:g}"
    elif (column.std or 0) > (most := math.sqrt((column.mean - low) * (high - column.mean))):
        yield "std", f"is at most {most:g} with this min, max and mean; received {column.std:g}"


def _token_faults(column: ColumnProfile, by_hand: bool) -> Iterator[tuple[str, str]]:
    lengths = column.token_length or DEFAULT_TOKEN_LENGTH
    if lengths.min < 1:
        yield "token_length.min", "must be at least 1; an empty token is `missing`"
    if by_hand and lengths.mean is not None:
        yield "token_length.mean", "cannot be chosen: tokens take the lengths from min to max in turn"
    wanted, most = column.cardinality or DEFAULT_CARDINALITY, capacity(lengths.min, lengths.max)
    if by_hand and column.kind not in ("key", "group") and not column.births and wanted > most:
        yield (
            "cardinality",
            f"only {most:,} tokens have these lengths, not {wanted:,}. Raise token_length.max",
        )
    items = (column.list_length or DEFAULT_LIST_LENGTH).max if column.kind == "multi_hot" else 1
    if items > MAX_LIST_LENGTH:
        yield "list_length.max", f"a list holds at most {MAX_LIST_LENGTH:,} items; received {items:,}"
    if items * lengths.max > MAX_FIELD_CHARACTERS:
        yield "token_length.max", f"a field holds at most {MAX_FIELD_CHARACTERS:,} characters"
