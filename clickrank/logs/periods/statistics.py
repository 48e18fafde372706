"""Exact figures of each column, computed on batches and added up."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel


class ColumnStatistics(BaseModel):
    present: int = 0
    """Rows that hold a value, or at least one token."""
    values: int = 0
    zeros: int = 0
    total: float = 0
    squares: float = 0
    minimum: float | None = None
    maximum: float | None = None
    longest: int = 0
    """The length of the longest id, in bytes."""

    def __add__(self, other: "ColumnStatistics") -> "ColumnStatistics":
        return ColumnStatistics(
            present=self.present + other.present,
            values=self.values + other.values,
            zeros=self.zeros + other.zeros,
            total=self.total + other.total,
            squares=self.squares + other.squares,
            minimum=min((x for x in (self.minimum, other.minimum) if x is not None), default=None),
            maximum=max((x for x in (self.maximum, other.maximum) if x is not None), default=None),
            longest=max(self.longest, other.longest),
        )


def values_of(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Every number or token that the column holds, with lists flattened and missing values dropped."""
    values = pc.list_flatten(column) if pa.types.is_nested(column.type) else column
    return values.filter(pc.is_finite(values)) if pa.types.is_floating(values.type) else values.drop_null()


def describe(column: pa.ChunkedArray) -> ColumnStatistics:
    if pa.types.is_string(column.type) or pa.types.is_timestamp(column.type):
        present = len(column) - column.null_count
        longest = pc.max(pc.binary_length(column)).as_py() if pa.types.is_string(column.type) else 0
        return ColumnStatistics(present=present, values=present, longest=longest or 0)
    if pa.types.is_list(column.type):
        lengths = pc.list_value_length(column).to_numpy()
        return ColumnStatistics(present=np.count_nonzero(lengths), values=int(lengths.sum()))
    flat = pc.list_flatten(column) if pa.types.is_nested(column.type) else column
    matrix = flat.to_numpy().astype(np.float64).reshape(len(column), -1)
    known = ~np.isnan(matrix)
    numbers = matrix[known]
    if not numbers.size:
        return ColumnStatistics()
    return ColumnStatistics(
        present=np.count_nonzero(known.any(axis=1)),
        values=numbers.size,
        zeros=numbers.size - np.count_nonzero(numbers),
        total=numbers.sum(),
        squares=np.square(numbers).sum(),
        minimum=numbers.min(),
        maximum=numbers.max(),
    )


def add_up(parts: list[dict[str, ColumnStatistics]]) -> dict[str, ColumnStatistics]:
    return {name: sum((part[name] for part in parts), ColumnStatistics()) for name in parts[0]}
