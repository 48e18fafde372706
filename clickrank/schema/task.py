"""What is predicted."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from clickrank.schema.columns import Column

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Task:
    """The columns that say what happened, when, in which request, and how much a row counts."""

    label: Column
    weight: Column | None
    group: Column | None
    """Names the request. No split cuts through one, and its rows count as one in an interval."""
    time: Column | None

    @classmethod
    def of(cls, columns: Iterable[Column]) -> Self:
        by_kind = {column.kind: column for column in columns}
        return cls(by_kind["label"], by_kind.get("weight"), by_kind.get("group"), by_kind.get("time"))

    def targets(self, rows: "pa.Table | pa.RecordBatch") -> dict[str, np.ndarray]:
        """`label` and `weight` of parsed rows, as float32 [rows]. The default weight is 1."""
        weights = rows[self.weight.name] if self.weight else np.ones(len(rows))
        return {
            "label": np.asarray(rows[self.label.name], np.float32),
            "weight": np.asarray(weights, np.float32),
        }
