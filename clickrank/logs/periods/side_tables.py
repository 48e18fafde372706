"""Side tables: finding their snapshots, reading one, and joining it to a log's rows."""

import functools
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank import storage
from clickrank.config.data import DataConfig
from clickrank.config.retraining import DEFAULT_PATTERN
from clickrank.errors import DataError
from clickrank.logs import reader
from clickrank.logs.periods.names import stamp_in
from clickrank.logs.reader.parsed import missing_values
from clickrank.schema.columns import Column
from clickrank.storage.parquet import read_table


def find_snapshots(path: str) -> dict[int, list[str]]:
    """The files of each snapshot, by the hour from which it holds. One without a date holds from -1."""
    files = reader.find_files(path)
    root = path if storage.children(path) else path.rpartition("/")[0]
    stamps = {
        uri: files != [path] and stamp_in(uri[len(root) :].lstrip("/"), DEFAULT_PATTERN) for uri in files
    }
    if any(stamps.values()) and (undated := [uri for uri in files if not stamps[uri]]):
        raise DataError(f"{path} holds dated snapshots, and {undated[0]}, which has no date. Move it away.")
    snapshots: dict[int, list[str]] = {}
    for uri, stamp in stamps.items():
        snapshots.setdefault(stamp.start if stamp else -1, []).append(uri)
    return snapshots


def reading(data: DataConfig, name: str) -> DataConfig:
    """The config that reads a side table's files: its key, spelt as the log's, and its columns."""
    table = data.side_tables[name]
    key = next(column for column in data.columns if column.name == table.key)
    no_label = Column.model_construct(name="\0label", kind="label")
    columns = (no_label, key.model_copy(update={"name": table.key_column or table.key}), *table.columns)
    spelling = {"encoding": data.encoding, "decimal": data.decimal, "thousands": data.thousands}
    return DataConfig().model_copy(update={"columns": columns, **spelling})


def read_snapshot(uris: list[str], data: DataConfig, name: str) -> pa.Table:
    """The key and then the columns, with a last row of missing values for the keys that it lacks."""
    table, batches = data.side_tables[name], []
    for uri in uris:
        for parsed in reader.read_log(uri, reading(data, name), need_label=False):
            if bad := reader.first_bad_row(parsed):
                raise DataError(f"{bad.file}:{bad.line}: {bad.reason}. A side table may have no bad row.")
            batches.append(parsed.rows)
    key = table.key_column or table.key
    blank = {key: pa.nulls(1, pa.string())}
    for column in table.columns:
        blank |= missing_values(column, 1)
    rows = pa.concat_tables(pa.table(batch.select(list(blank))) for batch in batches)
    rows = rows.filter(rows[key].is_valid())
    counts = pc.value_counts(rows[key])
    if len(repeated := counts.filter(pc.greater(counts.field("counts"), 1))):
        first = repeated[0].as_py()
        raise DataError(
            f"{uris[0]}: the key {key} repeats: {first['values']!r} has {first['counts']} rows, and "
            f"{len(repeated):,} key(s) have more than one. A side table has one row for each key."
        )
    return pa.concat_tables([rows, pa.table(blank).cast(rows.schema)]).combine_chunks()


class Join(NamedTuple):
    """Adds the columns of one stored snapshot to a log's rows. A worker holds the snapshot whole."""

    table: str
    key: str
    uri: str

    def __call__(self, rows: pa.Table) -> tuple[pa.Table, int]:
        """The joined rows, and how many of them have a key that the snapshot lacks."""
        snapshot = _stored(self.uri)
        blank = len(snapshot) - 1
        places = pc.index_in(rows[self.key], snapshot.column(0)).fill_null(blank).to_numpy()
        for name in snapshot.column_names[1:]:
            rows = rows.append_column(name, snapshot[name].take(places))
        return rows, int(np.count_nonzero(places == blank)) - rows[self.key].null_count


@functools.lru_cache(maxsize=4)
def _stored(uri: str) -> pa.Table:
    """Its place is named after its content, so it never changes."""
    return read_table(uri).combine_chunks()
