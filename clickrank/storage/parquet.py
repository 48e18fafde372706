"""Our own Parquet files, at any URI."""

from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from clickrank import storage


def read_table(uri: str, columns: list[str] | None = None, group: int | None = None) -> pa.Table:
    """Reads a file, or one row group of it. Beam runs the callers side by side, so this takes one thread."""
    with storage.open_read(uri) as stream:
        file = pq.ParquetFile(stream)
        groups = range(file.num_row_groups) if group is None else [group]
        # `columns` would take a dot in a name for a path into a nested column.
        leaves = None if columns is None else list(map(file.schema_arrow.names.index, columns))
        return file.reader.read_row_groups(groups, column_indices=leaves, use_threads=False)


def write_table(table: pa.Table, uri: str, **options: Any) -> None:
    with storage.open_write(uri) as stream:
        pq.write_table(table, stream, write_statistics=False, **options)
