"""From two recipes' scores on the same rows to their difference, and to a verdict."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
from scipy import stats

from clickrank.config.code import CodeConfig
from clickrank.config.retraining import GateConfig
from clickrank.errors import InputError
from clickrank.judging.metrics import comparison
from clickrank.judging.own_code import add_own_metrics
from clickrank.judging.results import Comparison, Estimate, Evaluation, Scores
from clickrank.storage.parquet import read_table

Outcome = Literal["better", "worse", "cannot tell"]
CONFIDENCE = 0.99
"""Two figures are tested, and an owner tries many changes."""
_AUC_NOISE, _LOG_LOSS_NOISE = 0.002, 0.003
"""What training alone may do between two runs, where no second seed measures it. The second is a share."""
_Z = float(stats.norm.ppf((1 + CONFIDENCE) / 2))


def paired(candidate: Iterable[pa.Table], baseline: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The candidate's tables of scores, with the baseline's as `live`. The two may be cut differently."""
    others, waiting = iter(baseline), np.empty((2, 0), np.float32)
    for table in candidate:
        while waiting.shape[1] < len(table) and (more := next(others, None)) is not None:
            waiting = np.hstack([waiting, [more["label"].to_numpy(), more["candidate"].to_numpy()]])
        (labels, scores), waiting = waiting[:, : len(table)], waiting[:, len(table) :]
        if not np.array_equal(labels, table["label"].to_numpy()):
            raise _other_rows()
        yield table.drop_columns([n for n in table.column_names if n == "live"]).append_column(
            "live", [scores]
        )
    if waiting.size or any(map(len, others)):
        raise _other_rows()


def compare_files(
    candidate: Sequence[str],
    baseline: Sequence[str],
    slices: dict[str, list[str]],
    gate: GateConfig,
    code: CodeConfig | None = None,
) -> Evaluation:
    """The paired comparison of two lists of score files. The candidate's hold the slices' codes."""
    found = comparison.compare(
        lambda: paired(map(read_table, candidate), map(read_table, baseline)),
        slices,
        gate.model_copy(update={"confidence": CONFIDENCE, "slices": ()}),
    )
    add_own_metrics(
        found.overall, paired(map(read_table, candidate), map(read_table, baseline)), code or CodeConfig()
    )
    return Evaluation(overall=found.overall, slices=found.slices)


def over_seeds(evaluations: Sequence[Evaluation]) -> Evaluation:
    """The mean of one evaluation for each seed. Its intervals hold the noise of the rows and of training."""
    overall, *slices = (
        _mean_comparison(pieces)
        for pieces in zip(*([found.overall, *found.slices] for found in evaluations), strict=True)
    )
    return Evaluation(overall=overall, slices=slices)


def conclude(evaluation: Evaluation, seeds: int, gate: GateConfig) -> tuple[Outcome, list[str]]:
    """The verdict on the candidate, and sentences that give its grounds."""
    overall = evaluation.overall
    if overall.candidate.not_finite:
        return "worse", [f"The change gives no probability for {overall.candidate.not_finite:,} rows."]
    if not (overall.auc_change and overall.log_loss_change):
        return "cannot tell", [
            "The baseline gives no probabilities, or the rows lack one of the two classes."
        ]
    if (rarer := min(overall.clicks, overall.rows - overall.clicks)) < gate.min_clicks:
        return "cannot tell", [f"The rows hold only {rarer} of the rarer class."]
    outcome, auc, loss = _outcome(overall, seeds), overall.auc_change, overall.log_loss_change
    reasons = [f"AUC changes by {show_change(auc)}, and log loss by {show_change(loss)}."]
    if outcome == "cannot tell":
        if auc.low == auc.high == loss.low == loss.high == 0:
            reasons.append("The two recipes give the same scores.")
        elif _outcome(overall, seeds=2) != outcome:
            reasons.append("Training alone can differ by that much. Measure its noise with --seeds 3.")
        else:
            reasons.append("A difference of this size needs more rows: `backtest --against` more periods.")
    elif outcome == "worse" and (auc.low > 0 or loss.high < 0):
        reasons.append("One figure gains, but the other surely loses.")
    harmed = [
        f"{piece.column}={piece.value}"
        for piece in evaluation.slices
        if comparison.is_gated(piece.rows, piece.clicks, gate) and _outcome(piece, seeds) == "worse"
    ]
    if harmed and outcome != "worse":
        reasons.append(f"It is surely worse where {', '.join(harmed)}.")
    return outcome, reasons


def show_change(change: Estimate | None) -> str:
    return f"{change.value:+z.4f} ({change.low:+z.4f} to {change.high:+z.4f})" if change else ""


def _outcome(piece: Comparison, seeds: int) -> Outcome:
    if not (piece.auc_change and piece.log_loss_change and piece.live and piece.live.log_loss):
        return "cannot tell"
    figures = [
        (piece.auc_change, 1, _AUC_NOISE),
        (piece.log_loss_change, -1, _LOG_LOSS_NOISE * piece.live.log_loss.value),
    ]
    gains = [
        sign * change.value
        for change, sign, noise in figures
        if abs(change.value) > math.hypot(change.high - change.value, noise if seeds == 1 else 0)
    ]
    return "cannot tell" if not gains else "worse" if min(gains) < 0 else "better"


def _mean_comparison(pieces: Sequence[Comparison]) -> Comparison:
    return pieces[0].model_copy(
        update={
            "candidate": _mean_scores([piece.candidate for piece in pieces]),
            "live": _mean_scores([piece.live or Scores() for piece in pieces]),
            "auc_change": _mean([piece.auc_change for piece in pieces]),
            "log_loss_change": _mean([piece.log_loss_change for piece in pieces]),
        }
    )


def _mean_scores(scores: Sequence[Scores]) -> Scores:
    means = {name: _mean([getattr(one, name) for one in scores]) for name in scores[0].figures()}
    values = {name: [one.own.get(name) for one in scores] for name in scores[0].own}
    own = {name: None if None in found else float(np.mean(np.array(found))) for name, found in values.items()}
    return Scores(**means, own=own, not_finite=max(one.not_finite for one in scores))


def _mean(estimates: Sequence[Estimate | None]) -> Estimate | None:
    """All seeds are scored on the same rows, so only the noise of training shrinks with their number."""
    known, seeds = [estimate for estimate in estimates if estimate], len(estimates)
    if len(known) < seeds or seeds == 1:
        return known[0] if len(known) == seeds else None
    values = [estimate.value for estimate in known]
    of_rows = float(np.mean([((estimate.high - estimate.low) / 2 / _Z) ** 2 for estimate in known]))
    of_training = float(np.var(values, ddof=1)) / seeds
    # Welch and Satterthwaite's degrees of freedom: a few seeds say little about their own spread.
    freedom = (seeds - 1) * min(1 + of_rows / of_training, 1e3) ** 2 if of_training else math.inf
    margin = float(stats.t.ppf((1 + CONFIDENCE) / 2, freedom)) * math.sqrt(of_rows + of_training)
    mean = float(np.mean(values))
    return Estimate(value=mean, low=mean - margin, high=mean + margin)


def _other_rows() -> InputError:
    return InputError(
        "The two recipes read different rows from the logs, so their scores cannot be paired. Give both the "
        "same logs, label, time and group, and mend any rows that only one of them sets aside as bad."
    )
