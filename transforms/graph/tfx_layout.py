"""Rows as TFX's libraries want them: each column a list of int64, float32 or bytes, and null if missing."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.config.data import DataConfig
from clickrank.schema.columns import Column
from clickrank.storage.parquet import write_table
from transforms.tensors import as_requested


def parsed_as_lists(rows: pa.RecordBatch, columns: Sequence[Column]) -> pa.RecordBatch:
    """Parsed rows, with the values that the export's `serving_examples` signature takes."""
    return pa.record_batch({column.name: as_value_lists(as_requested(rows, column)) for column in columns})


def write_as_lists(parsed: pa.Table, uri: str, data: DataConfig) -> None:
    """Writes parsed rows to a Parquet file that TFDV can read, which takes no column of single values."""
    columns = [column for column in data.all_columns if column.kind != "ignore"]
    batches = [parsed_as_lists(rows, columns) for rows in parsed.to_batches()]
    write_table(pa.Table.from_batches(batches), uri)


def as_value_lists(values: pa.Array) -> pa.LargeListArray:
    """One column of single values, vectors or lists."""
    lengths = (
        pc.list_value_length(values).fill_null(0) if pa.types.is_nested(values.type) else values.is_valid()
    )
    items = values.flatten() if pa.types.is_nested(values.type) else values.drop_null()
    kind = pa.float32() if pa.types.is_floating(items.type) else pa.large_binary()
    kind = pa.int64() if pa.types.is_integer(items.type) else kind
    offsets = np.concatenate([[0], np.cumsum(lengths.to_numpy(zero_copy_only=False), dtype=np.int64)])
    # An offset that is null makes its list null.
    absent = np.append(np.diff(offsets) == 0, False)
    return pa.LargeListArray.from_arrays(pa.array(offsets, mask=absent), items.cast(kind))
