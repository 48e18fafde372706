"""Compares logged requests with a release's training rows, and names the columns that differ."""

from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from clickrank.judging.skew import distributions
from clickrank.judging.skew.counts import ColumnCounts, count_columns, is_missing
from clickrank.judging.skew.distributions import excess
from clickrank.judging.skew.profile import TrainingColumn, TrainingFigures
from clickrank.logs.periods.statistics import values_of

MIN_VALUES = 30
_FEW_REQUESTS, _MANY_REQUESTS = 100, 1000
"""Only the newest requests are judged, so that a finding comes and goes with its fault."""
_MAX_FOREIGN_SHARE = 0.05
_MAX_MISSING_CHANGE = 0.2
_MAX_UNKNOWN_RISE = 0.25
_MAX_DRIFT = 0.2
_USUAL_MULTIPLE = 2
_RARE_SPELLING = 0.002
_OUTSIDE_IN_TRAINING = 0.01
_NEARLY_ALL, _MOST = 0.98, 0.9


class ColumnSkew(BaseModel):
    """One column of the requests, beside the same figures from training."""

    name: str
    missing_share: float | None
    training_missing_share: float
    unknown_share: float | None
    training_unknown_share: float | None
    finding: str | None
    """A sentence that names the column and says how it differs. None if it does not."""


def find_skew(
    rows: pa.Table, requests: np.ndarray, figures: TrainingFigures, ignore: Collection[str] = ()
) -> list[ColumnSkew]:
    """An entry for each of the model's columns that `rows` has. Without a profile there are none.

    Args:
        rows: Logged rows in the reader's schema, oldest first.
        requests: [rows] the number of each row's request, which counts up from 0.
        figures: Of the release.
        ignore: Columns that change by nature. Only their missing share is judged.
    """
    if not figures.profile or not len(rows):
        return []
    total = int(requests[-1]) + 1
    found = []
    for name, counts in count_columns(rows, figures.profile.columns, figures.known).items():
        finding = None
        for newest in sorted({min(total, _MANY_REQUESTS), min(total, _FEW_REQUESTS)}, reverse=True):
            window = rows.select([name]).slice(int(np.searchsorted(requests, total - newest)))
            # A few requests may come from one place or one hour. Only values foreign to training count then.
            broad = newest == min(total, _MANY_REQUESTS)
            if text := next(_differences(window, newest, figures, broad, name in ignore), None):
                finding = f"Column {name!r} differs from training in the last {newest:,} requests: {text}."
                break
        found.append(
            ColumnSkew(
                name=name,
                missing_share=counts.missing_share,
                training_missing_share=figures.profile.columns[name].missing_share,
                unknown_share=counts.unknown_share,
                training_unknown_share=figures.unknown_share(name),
                finding=finding,
            )
        )
    return found


def nearly_blank(counts: dict[str, ColumnCounts], figures: TrainingFigures) -> dict[str, int]:
    """A warning, with its count, for each column that is now all but wholly missing or unknown."""
    warnings = {}
    for name, seen in counts.items():
        column = figures.column(name)
        for what, count, total, usual in (
            ("values are missing", seen.missing, seen.rows, column.missing_share if column else None),
            ("tokens are unknown to the model", seen.unknown, seen.tokens, figures.unknown_share(name)),
        ):
            if total >= MIN_VALUES and count >= _NEARLY_ALL * total and (usual or 0) < _MOST:
                against = "" if usual is None else f", against {usual:.0%} in training"
                warnings[f"{name}: {count / total:.0%} of a sample of its {what}{against}"] = count
    return warnings


def _differences(
    window: pa.Table, requests: int, figures: TrainingFigures, broad: bool, ignored: bool
) -> Iterator[str]:
    (name,) = window.column_names
    profile, values = figures.column(name), values_of(window[name])
    assert profile
    if broad:
        yield from _missing(is_missing(window[name]), requests, profile)
    same_type = pa.types.is_floating(values.type) if profile.numbers else pa.types.is_string(values.type)
    if ignored or not (profile.shares and same_type and len(values)):
        return
    draws = _independent(values.to_numpy(), requests)
    if draws < MIN_VALUES:
        return
    yield from _foreign_spelling(values, draws, profile)
    if profile.turns_over:
        return
    yield from _out_of_range(values, draws, profile)
    if not broad:
        return
    unknown = count_columns(window, [name], figures.known)[name].unknown_share
    usual = figures.unknown_share(name)
    if unknown is not None and usual is not None and excess(unknown, usual, draws) > _MAX_UNKNOWN_RISE:
        yield f"{unknown:.0%} of its tokens are unknown to the model, against {usual:.0%}"
    moved = distributions.drift(profile.counts(values), np.array(profile.shares), draws)
    if moved > max(_MAX_DRIFT, _USUAL_MULTIPLE * profile.usual_drift):
        yield f"its values drifted by {moved:.2f} bits; {_typical(values, profile)}"


def _independent(values: np.ndarray, requests: int) -> int:
    """A value that a request repeats for each of its rows, such as the user's, counts once."""
    return max(min(requests, len(values)), 1 + int(np.count_nonzero(values[1:] != values[:-1])))


def _missing(missing: np.ndarray, requests: int, profile: TrainingColumn) -> Iterator[str]:
    share, usual, draws = float(missing.mean()), profile.missing_share, _independent(missing, requests)
    change = max(excess(share, usual, draws), excess(usual, share, draws))
    vanished = share == 1 and (1 - usual - profile.usual_missing_change) * draws >= MIN_VALUES
    if vanished or (draws >= MIN_VALUES and change > _MAX_MISSING_CHANGE + profile.usual_missing_change):
        yield f"{share:.0%} of its values are missing, against {usual:.0%}"


def _foreign_spelling(tokens: pa.ChunkedArray, draws: int, profile: TrainingColumn) -> Iterator[str]:
    if not profile.tokens:
        return
    usual = np.array(profile.tokens.spellings)
    rare = usual < _RARE_SPELLING
    foreign = rare[distributions.spellings(tokens)]
    if excess(foreign.mean(), usual[rare].sum(), draws) > _MAX_FOREIGN_SHARE:
        example = tokens[int(np.flatnonzero(foreign)[-1])].as_py()
        theirs = f", where training had the likes of {like!r}" if (like := profile.tokens.example) else ""
        yield f"{foreign.mean():.0%} of its tokens are spelt like {example[:40]!r}{theirs}"


def _out_of_range(values: pa.ChunkedArray, draws: int, profile: TrainingColumn) -> Iterator[str]:
    if not (usual := profile.numbers):
        return
    numbers = values.to_numpy()
    # A total or an age creeps past its old range by nature. Another unit goes far beyond it.
    margin = (usual.high - usual.low) / 2
    low = usual.low / 2 if usual.low > 0 else usual.low - margin
    outside = (numbers < low) | (numbers > usual.high + margin)
    if excess(outside.mean(), _OUTSIDE_IN_TRAINING, draws) > _MAX_FOREIGN_SHARE:
        yield (
            f"{outside.mean():.0%} of its values lie far outside the usual {usual.low:g} to {usual.high:g}, "
            f"with a median of {np.median(numbers[outside]):g}"
        )


def _typical(values: pa.ChunkedArray, profile: TrainingColumn) -> str:
    if profile.numbers:
        return f"their median is {np.median(values.to_numpy()):g}, against {profile.numbers.median:g}"
    tokens, counts = values.value_counts().flatten()
    commonest = int(counts.to_numpy().argmax())
    return f"{counts[commonest].as_py() / len(values):.0%} of them are {tokens[commonest].as_py()[:40]!r}"
