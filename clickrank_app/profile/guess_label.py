"""Finds the label among a log's columns, and the threshold that makes it a click."""

import difflib
from dataclasses import replace

import numpy as np

from clickrank.config.data import DataConfig
from clickrank.errors import DataError, InputError
from clickrank.logs.reader.numbers import NUMBER
from clickrank.schema.columns import Column
from clickrank_app.profile import names
from clickrank_app.profile.guess import Guess
from clickrank_app.profile.values import NEARLY_ALL, Values


def named_column(wanted: str, columns: list[str], option: str) -> str:
    """The column that the user means, in any letter case."""
    for name in sorted(columns, key=lambda name: name != wanted):
        if name.casefold() == wanted.strip().casefold():
            return name
    close = difflib.get_close_matches(wanted, columns, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"The log has {', '.join(map(repr, columns[:60]))}."
    raise InputError(f"{option}: no column is named {wanted!r}. {hint}")


def find_label(sample: dict[str, Values], headed: bool, data: DataConfig) -> str | None:
    """None where it cannot be told."""
    binary = [name for name, values in sample.items() if _is_binary(values, data)]
    if not headed:
        first, last = next(iter(sample)), next(reversed(sample))
        return first if first in binary else last if binary == [last] else None
    by_name = {names.plain(name): name for name in sample}
    if sure := next((by_name[word] for word in names.SURE_LABELS if word in by_name), None):
        return sure if sample[sure].numeric_share(data) >= NEARLY_ALL else None
    likely = [by_name[word] for word in names.LIKELY_LABELS if word in by_name]
    numeric = (name for name in likely if sample[name].numeric_share(data) >= NEARLY_ALL)
    return next((name for name in numeric if name in binary or not binary), None)


def guess_labels(
    labels: list[str],
    sample: dict[str, Values],
    data: DataConfig,
    threshold: float | None,
    impressions: str | None,
) -> dict[str, Guess]:
    """By name. `threshold` is for the first label. With `impressions`, all are counts out of it."""
    first, *further = labels
    guesses = {first: guess_label(first, sample[first], data, threshold)}
    if impressions:
        why = f"each row is a total out of {impressions!r}, and the model predicts one impression"
        guesses[first] = Guess(Column(name=first, kind="label", out_of=impressions), why)
    if any(list(sample).index(name) < list(sample).index(first) for name in further):
        guesses[first] = replace(
            guesses[first], column=guesses[first].column.model_copy(update={"first": True})
        )
    unclicked = sample[first].by_row(data) < (guesses[first].column.threshold or 1)
    for name in further:
        guess_label(name, sample[name], data, None)  # Refuses one that holds no numbers.
        numbers = sample[name].by_row(data)
        known = numbers[np.isfinite(numbers)]
        numeric = bool(np.any(known % 1) if impressions else np.mean(np.isin(known, (0, 1))) < 0.99)
        happened = np.nan_to_num(numbers) != 0
        # Chance alone would put dozens of them among the rows without a click.
        given = happened.sum() * np.mean(unclicked) >= 30 and not np.any(happened & unclicked)
        column = Column(
            name=name, kind="label", numeric=numeric, given=first if given else None, out_of=impressions
        )
        whys = ["a number, whose mean is predicted"] * numeric + [f"it never happens without {first}"] * bool(
            given
        )
        warning = ""
        if known.all() and np.isnan(numbers[~unclicked] if given else numbers).any():
            warning = (
                "it is blank or above 0, never 0, and a blank is unknown. Write 0 where nothing happened"
            )
        if warning and not numeric:
            raise DataError(f"{sample[name].uri}: label {name!r} cannot be learnt: {warning}.")
        guesses[name] = Guess(column, "; ".join(whys), warning=warning)
    return guesses


def guess_label(name: str, values: Values, data: DataConfig, threshold: float | None) -> Guess:
    if values.numeric_share(data) < 0.5:
        found = (
            f"holds {values.first_unlike(NUMBER)!r}"
            if values.share(NUMBER) < 1 and values.count
            else "is empty"
        )
        raise DataError(
            f"{values.uri}: column {name!r} {found}, and a label is 0 or 1, true or false, or a number. "
            "Name another column with --label."
        )
    if threshold is not None or _is_binary(values, data):
        return Guess(Column(name=name, kind="label", threshold=threshold))
    distinct, counts = np.unique(values.numbers(data), return_counts=True)
    at_least = np.cumsum(counts[::-1])[::-1] / counts.sum()
    chosen = distinct[np.argmin(np.abs(at_least[1:] - 0.5)) + 1] if len(distinct) > 1 else distinct[0]
    threshold = float(str(chosen))
    why = f"values from {threshold:g} up count as clicks, the most even split; --threshold sets another"
    return Guess(Column(name=name, kind="label", threshold=threshold), why)


def _is_binary(values: Values, data: DataConfig) -> bool:
    """A stray 2 among 0s and 1s is a bad row; a count of clicks has more of them."""
    numbers = values.numbers(data)
    return bool(len(numbers)) and bool(np.isin(numbers, (0, 1)).sum() >= 0.99 * values.count)
