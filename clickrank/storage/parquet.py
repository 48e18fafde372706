"""Our own Parquet files, at any URI."""

from collections.abc import Collection
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from clickrank import storage


def read_table(
    uri: str, columns: list[str] | None = None, group: int | None = None, coded: Collection[str] = ()
) -> pa.Table:
    """Reads a file, or one row group of it. Beam runs the callers side by side, so this takes one thread.

    The `coded` columns stay as Parquet has them: for each row group its distinct values, and their places.
    """
    is_one_request = group is None and not storage.can(uri).open_by_path
    with pa.BufferReader(storage.read_bytes(uri)) if is_one_request else storage.open_read(uri) as stream:
        file = pq.ParquetFile(stream)
        # By number, since Arrow would take a dot in a name for a path into a nested column.
        number = file.schema_arrow.names.index
        if coded:
            file = pq.ParquetFile(stream, metadata=file.metadata, read_dictionary=list(map(number, coded)))
        groups = range(file.num_row_groups) if group is None else [group]
        leaves = None if columns is None else list(map(number, columns))
        return file.reader.read_row_groups(groups, column_indices=leaves, use_threads=False)


def write_table(table: pa.Table, uri: str, **options: Any) -> None:
    with storage.open_write(uri) as stream:
        pq.write_table(table, stream, write_statistics=False, **options)
