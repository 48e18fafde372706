"""What each column is worth to a model, and which could go."""

import math
from dataclasses import dataclass

from clickrank.judging.results import Evaluation

_IDLE_LOG_LOSS_SHARE, _IDLE_AUC = 0.0005, 0.0005


@dataclass(frozen=True)
class ColumnWorth:
    """What the model loses when the column's values are shuffled among the rows."""

    name: str
    log_loss_rise: float
    auc_change: float | None
    could_go: bool


def column_worths(evaluation: Evaluation, needed: set[str]) -> list[ColumnWorth]:
    """The most valuable first. That one is never said to be idle, and nor is one of `needed`."""
    aucs, loss = evaluation.auc_without, evaluation.overall.candidate.log_loss
    limit = _IDLE_LOG_LOSS_SHARE * loss.value if loss else 0
    rises = {name: rise for name, rise in evaluation.importance.items() if math.isfinite(rise)}
    worths: list[ColumnWorth] = []
    for name, rise in sorted(rises.items(), key=lambda item: -item[1]):
        change = aucs[name] - aucs[""] if name in aucs and "" in aucs else None
        idle = rise < limit and (change or 0) > -_IDLE_AUC
        worths.append(ColumnWorth(name, rise, change, idle and bool(worths) and name not in needed))
    return worths
