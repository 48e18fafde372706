"""Values as labels, and the rules that hold between the labels of one row."""

import numpy as np
import pyarrow as pa

from clickrank.logs.reader.chunk import Chunk
from clickrank.logs.reader.faults import Faults
from clickrank.logs.reader.numbers import as_numbers
from clickrank.schema.columns import Column


def as_label(values: pa.Array, column: Column, chunk: Chunk, faults: Faults) -> pa.Array:
    """int8 for a label of 0 and 1, and float32 for a count or a number. A missing one is null."""
    parsed = as_numbers(values, column.name, chunk.data, faults)
    numbers = _floats(parsed)
    absent = np.isnan(numbers)
    if not column.is_binary:
        wrong = ~absent & ((numbers < 0) | (numbers % 1 != 0)) & (not column.numeric)
        faults.add(wrong, f"{column.name} is '", values, "', and a count is a whole number from 0 up")
        return parsed
    if column.threshold is None:
        other = ~absent & (numbers != 0) & (numbers != 1)
        remedy = "give the label column a threshold; for counts, give it out_of"
        remedy += "" if column == chunk.data.label else "; for an amount, set numeric: true"
        faults.add(other, f"{column.name} is '", values, f"', not 0 or 1 ({remedy})")
    elif 0 < column.threshold <= 1:
        counted = "counts above 1 are each one click, so the model predicts any click, not a click rate"
        faults.warn(numbers >= 2, f"{column.name}: {counted}")
    with np.errstate(over="ignore"):
        threshold = np.float32(1 if column.threshold is None else column.threshold)
    return pa.array((numbers >= threshold).astype(np.int8), mask=absent if absent.any() else None)


def check_outcomes(rows: pa.RecordBatch, chunk: Chunk, faults: Faults) -> None:
    """Finds the rows without any label, and those whose labels cannot all be true.

    A row that is only to be scored needs no label, and none of this keeps it from its score.
    """
    labels = [column for column, _ in chunk.columns if column.kind == "label"]
    if chunk.scoring or not labels:
        return
    values = {label.name: _floats(rows[label.name]) for label in labels}
    missing = f"{labels[0].name} is missing, and a label is 0 or 1"
    if len(labels) > 1 or labels[0].out_of:
        missing = f"the row has no label: {', '.join(values)} {'are' if len(labels) > 1 else 'is'} missing"
    # A log with propensities may hold the candidates that were not shown, for the off-policy estimate.
    if not chunk.data.of_kind("propensity"):
        faults.add(np.logical_and.reduce([np.isnan(own) for own in values.values()]), missing)
    for label in labels:
        own = values[label.name]
        if label.out_of in rows.schema.names and not label.numeric:
            shown = rows[label.out_of]
            faults.add(own > _floats(shown), f"{label.name} is more than {label.out_of}, which is ", shown)
        if (parent := values.get(label.given or "")) is not None:
            wrong = (parent == 0) & (np.abs(own) > 0) if label.numeric else own > parent
            remedy = f"if that can happen, remove `given` from {label.name}"
            faults.add(wrong, f"there is {label.name} without {label.given} ({remedy})")


def _floats(numbers: pa.Array) -> np.ndarray:
    return numbers.to_numpy(zero_copy_only=False).astype(np.float32, copy=False)
