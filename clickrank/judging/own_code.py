"""The user's own metrics (`code.metrics`) and gate rules (`code.gate_rules`)."""

import math
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from clickrank.config.code import CodeConfig
from clickrank.errors import ConfigError
from clickrank.judging.metrics.scored import labels_of
from clickrank.judging.results import Check, Comparison, Evaluation

MOST_ROWS = 20_000_000
"""A metric gets all its rows at once, so it gets no more than the first this many."""


def add_own_metrics(piece: Comparison, scored: Iterable[pa.Table], code: CodeConfig) -> None:
    """Gives each model of `piece` its `own` figures, from the first label's scored rows."""
    if not code.metrics:
        return
    parts, rows = [], 0
    for table in scored:
        if rows < MOST_ROWS:
            first = next(labels_of(table))
            parts.append(np.stack([first.values, first.weights, *first.models]))
            rows += len(first.values)
    labels, weights, *models = np.hstack(parts)[:, :MOST_ROWS]
    for scores, probabilities in zip(filter(None, (piece.candidate, piece.live)), models, strict=False):
        for name in code.metrics if not scores.not_finite else ():
            function = code.function(f"metrics.{name}")
            value = function(labels.copy(), probabilities.copy(), weights.copy())
            if not isinstance(value, numbers.Real):
                raise ConfigError(f"{function} must return a number; it gave a {type(value).__name__}.")
            scores.own[name] = float(value) if math.isfinite(value) else None


def own_checks(evaluation: Evaluation, code: CodeConfig) -> list[Check]:
    """One for each rule. A model whose scores are no probabilities is held without them."""
    checks = []
    for rule in code.functions("gate_rules") if not evaluation.overall.candidate.not_finite else ():
        reason, name = rule(figures_for_rules(evaluation)), rule.reference.function
        if not isinstance(reason, str | None):
            raise ConfigError(
                f"{rule} must return the reason to hold the model, or None; it gave {reason!r:.80}."
            )
        message = f"The rule {name} {f'holds the model: {reason}' if reason else 'passes.'}"
        checks.append(Check(name=f"code.{name}", passed=not reason, message=message))
    return checks


def figures_for_rules(evaluation: Evaluation) -> dict[str, Any]:
    """Plain values, as the manual lists them."""

    def of(piece: Comparison) -> dict[str, Any]:
        models = {"candidate": piece.candidate.all_figures(), "live": piece.live and piece.live.all_figures()}
        return {"rows": piece.rows, "clicks": piece.clicks, **models}

    return of(evaluation.overall) | {
        "labels": {name: of(own.overall) for name, own in evaluation.labels.items()},
        "slices": [
            {"column": piece.column, "value": piece.value, **of(piece)} for piece in evaluation.slices
        ],
    }
