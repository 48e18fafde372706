"""Finds the numeric columns that describe how a row was logged, and so are no inputs."""

from collections.abc import Collection, Mapping

import numpy as np

from clickrank.config.data import DataConfig
from clickrank.schema.columns import SINGLE_KINDS, Column, Kind
from clickrank_app.profile import names
from clickrank_app.profile.guess import Guess
from clickrank_app.profile.values import NEARLY_ALL, Values

_MEANINGS = {
    "weight": "weighs the row in training",
    "sampling_rate": "the chance that the row was kept; scores and metrics are those of the whole traffic",
    "propensity": "the chance that the row was shown, which gives an off-policy estimate",
    "baseline": "another model's score, which ours is compared with",
}


def find_roles(
    sample: Mapping[str, Values], taken: Collection[Kind], clicks: np.ndarray | None, data: DataConfig
) -> dict[str, Guess]:
    """The weight, sampling rate, propensity and baselines, by name. `taken` holds the kinds found already."""
    found: dict[str, Guess] = {}
    for name, values in sample.items():
        kind = names.named_kind(name)
        if kind in SINGLE_KINDS and kind in (*taken, *(it.column.kind for it in found.values())):
            continue
        if kind and _fits(kind, values, data):
            warning = _doubt(values.by_row(data), clicks) if kind == "sampling_rate" else ""
            found[name] = Guess(
                Column(name=name, kind=kind), f"by its name, {_MEANINGS[kind]}", warning=warning
            )
    return found


def _fits(kind: Kind, values: Values, data: DataConfig) -> bool:
    """The few values that do not fit become bad rows."""
    if values.list_lengths or values.numeric_share(data) < NEARLY_ALL:
        return False
    numbers = values.numbers(data)
    if kind == "baseline":
        return len(np.unique(numbers)) > 2
    fitting = (numbers >= 0) & (numbers <= (np.inf if kind == "weight" else 1))
    return bool(fitting.mean() >= 1 - data.max_bad_fraction)


def _doubt(rates: np.ndarray, clicks: np.ndarray | None) -> str:
    if clicks is None or not np.any(rates[clicks == 1] < 1):
        return ""
    return (
        "clicked rows have a rate below 1 too, so they are taken to be sampled as well. If all clicks were "
        "kept, write 1 on those rows, or ignore the column and give the label a negative_sampling_rate"
    )
