"""Compares a day with the days before it, from their exact statistics and their samples."""

import math
from collections.abc import Iterator
from statistics import median

import numpy as np
import pyarrow as pa

from clickrank.config.data import DataConfig
from clickrank.config.retraining import ChecksConfig
from clickrank.judging.results import Check
from clickrank.logs.periods.parsed_log import ParsedLog
from clickrank.logs.periods.statistics import values_of
from clickrank.schema.columns import Column

_MIN_VALUES = 200
"""With fewer values on either side, a share says more about chance than about the day."""
_DRIFT_BINS = 20
_REFERENCE_DAYS = 7
_NOISE_DEVIATIONS = 3


def check_day(
    name: str, day: ParsedLog, before: list[ParsedLog], data: DataConfig, config: ChecksConfig
) -> list[Check]:
    before = before[-_REFERENCE_DAYS:]
    figures = [*_totals(day, before, data)]
    for column in data.inputs:
        figures += _missing(column, day, before)
        if column.name not in config.ignore:
            figures += _distribution(column, day, before)
    checks = []
    for key, column_name, value, text in figures:
        if (limit := getattr(config, key)) is not None:
            subject = f"{name}, column {column_name}" if column_name else name
            message = f"{subject}: {text}; checks.{key} is {limit:g}."
            checks.append(
                Check(
                    name=key,
                    subject=subject,
                    passed=value <= limit,
                    value=value,
                    limit=limit,
                    message=message,
                )
            )
    return checks


_Figure = tuple[str, str | None, float, str]
"""The key of its limit, its column, its value, and the same in words."""


def _totals(day: ParsedLog, before: list[ParsedLog], data: DataConfig) -> Iterator[_Figure]:
    usual_rows = median(other.rows for other in before)
    ratio = max(day.rows / usual_rows, usual_rows / day.rows)
    yield (
        "max_volume_ratio",
        None,
        ratio,
        f"{day.rows:,} rows against {usual_rows:,.0f}, a factor of {ratio:.2f}",
    )

    def clicks(of: ParsedLog) -> float:
        return of.statistics[data.label.name].total

    rate, usual = clicks(day) / day.rows, median(clicks(other) / other.rows for other in before)
    # Half a click keeps the ratio finite. The noise is that of two Poisson counts.
    seen, expected = clicks(day) + 0.5, usual * day.rows + 0.5
    noise = _NOISE_DEVIATIONS * math.sqrt(1 / max(seen, expected) + 1 / (sum(map(clicks, before)) + 0.5))
    ratio = math.exp(max(abs(math.log(seen / expected)) - noise, 0))
    text = f"click rate {rate:.3%} against {usual:.3%}, a factor of {ratio:.2f} beyond noise"
    yield "max_click_rate_ratio", None, ratio, text


def _missing(column: Column, day: ParsedLog, before: list[ParsedLog]) -> Iterator[_Figure]:
    def share(of: ParsedLog) -> float:
        return 1 - of.statistics[column.name].present / of.rows

    now, usual = share(day), median(map(share, before))
    if now == 1 and (1 - usual) * day.rows >= _MIN_VALUES / 4:
        # A column that was mostly missing anyway has lost all that it had.
        yield "max_missing_change", column.name, 1, f"it is empty, against {usual:.1%} missing: a change of 1"
    elif day.rows >= _MIN_VALUES:
        text = f"{now:.1%} missing against {usual:.1%}, a change of {abs(now - usual):.3f}"
        yield "max_missing_change", column.name, abs(now - usual), text


def _distribution(column: Column, day: ParsedLog, before: list[ParsedLog]) -> Iterator[_Figure]:
    now = values_of(day.sample[column.name])
    usual = values_of(pa.concat_tables(other.sample.select([column.name]) for other in before)[column.name])
    if min(len(now), len(usual)) < _MIN_VALUES:
        return
    if column.kind == "dense":
        edges = np.unique(np.quantile(usual.to_numpy(), np.linspace(0, 1, _DRIFT_BINS + 1), method="nearest"))
        # Each edge gets a bin of its own, so that a constant column shows a move in either direction.
        counts = [
            np.bincount(
                np.searchsorted(edges, x) + np.searchsorted(edges, x, "right"), minlength=2 * len(edges) + 1
            )
            for x in (now.to_numpy(), usual.to_numpy())
        ]
    else:
        encoded = pa.concat_arrays([*now.chunks, *usual.chunks]).dictionary_encode()
        codes = np.split(encoded.indices.to_numpy(), [len(now)])
        today, earlier = (np.bincount(side, minlength=len(encoded.dictionary)) for side in codes)
        unknown = today[earlier == 0].sum() / len(now)
        # Good and Turing: in a steady stream, new tokens are as common as those seen just once.
        expected = np.count_nonzero(earlier == 1) / len(usual)
        rise = unknown - expected
        text = f"{unknown:.1%} of its tokens are unknown against {expected:.1%}, a rise of {rise:.3f}"
        yield "max_unknown_rise", column.name, rise, text
        top = np.argsort(-(today / len(now) + earlier / len(usual)), kind="stable")[:_DRIFT_BINS]
        counts = [np.append(side[top], side.sum() - side[top].sum()) for side in (today, earlier)]
    drift = _jensen_shannon(*counts)
    yield "max_drift", column.name, drift, f"its values drifted by {drift:.3f}"


def _jensen_shannon(first: np.ndarray, second: np.ndarray) -> float:
    def entropy(shares: np.ndarray) -> float:
        shares = shares[shares > 0]
        return float(-np.sum(shares * np.log2(shares)))

    p, q = first / first.sum(), second / second.sum()
    return max(entropy((p + q) / 2) - (entropy(p) + entropy(q)) / 2, 0)
