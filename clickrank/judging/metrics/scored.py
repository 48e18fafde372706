"""The table of scored rows, from which every metric is computed.

    label, weight     the first label's outcome
    impressions       how many of the row's impressions have that label; 1 in every row if it is absent
    candidate, live   each model's prediction; `live` may be absent
    group             numbers the requests within this table, if the log has any
    within            a hash of the row's group for grouped AUC and NDCG, or 0 if it has none
    baseline:NAME     a baseline's score for the first label; NaN where it has none
    propensity        the chance that the row was shown, if the log has that
    slice_N           the row's place among the values of the Nth sliced column

A further label has the first five again, as `label:NAME` and so on. A numeric one has `number:NAME`.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from clickrank.schema.task import Rows, Task, numbers_of

MODELS = ("candidate", "live")
BASELINE = "baseline:"


class LabelScores(NamedTuple):
    """One label of some scored rows. Each array is [rows]."""

    name: str | None
    """None for the first label."""
    numeric: bool
    places: np.ndarray
    """Of these rows in the table."""
    values: np.ndarray
    weights: np.ndarray
    impressions: np.ndarray
    models: list[np.ndarray]
    """The candidate's predictions, then the live model's if it makes any."""

    def where(self, chosen: np.ndarray) -> "LabelScores":
        if chosen.all():
            return self
        arrays = (x[chosen] for x in (self.places, self.values, self.weights, self.impressions))
        return LabelScores(self.name, self.numeric, *arrays, [scores[chosen] for scores in self.models])  # type: ignore[call-arg]


def scored_columns(
    task: Task, rows: Rows, predictions: Mapping[str, list[np.ndarray | None]]
) -> dict[str, np.ndarray]:
    """The labels' columns. `predictions` has each model's for each label, or None where it makes none."""
    columns: dict[str, Any] = {}
    for at, label in enumerate(task.labels):
        scores = {model: found for model, own in predictions.items() if (found := own[at]) is not None}
        if "candidate" in scores:
            values, weights, known = task.outcome(rows, label)
            own = {"number" if label.numeric else "label": values, "weight": weights, **scores}
            own |= {"impressions": known} if task.further or label.out_of or task.propensity else {}
            columns |= {f"{name}:{label.name}" if at else name: array for name, array in own.items()}
    columns |= {BASELINE + column.name: numbers_of(rows, column) for column in task.baselines}
    return columns | ({"propensity": numbers_of(rows, task.propensity)} if task.propensity else {})


def labels_of(scored: pa.Table) -> Iterator[LabelScores]:
    """Each label, on the rows that have it."""
    names = scored.column_names
    for kind, colon, name in (column.partition(":") for column in names):
        if kind in ("label", "number"):
            own = {
                key: scored[column].to_numpy()
                for key in (kind, "weight", "impressions", *(model for model in MODELS if model in names))
                if (column := key + colon + name) in names
            }
            impressions = own.get("impressions", np.ones(len(scored), np.float32))
            models = [own[model] for model in MODELS if model in own]
            places = np.arange(len(scored))
            yield LabelScores(
                name or None, kind == "number", places, own[kind], own["weight"], impressions, models
            ).where(impressions > 0)
