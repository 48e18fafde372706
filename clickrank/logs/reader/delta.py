"""Delta tables. Their folders also hold replaced files and deleted rows, so the table's log decides."""

import contextlib
import posixpath
import re
import tempfile
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from clickrank import storage
from clickrank.errors import DataError

if TYPE_CHECKING:
    from deltalake import DeltaTable

_LOG = "_delta_log"
_WAY_OUT = "Export its rows as plain Parquet files."


def current_files(files: list[str], path: str) -> list[str]:
    """`files`, found at `path`, less those that a Delta table has dropped. Refuses Hudi and Iceberg."""
    given = {storage.absolute(uri): uri for uri in files}
    files, path = list(given), storage.absolute(path)
    for root in _table_roots(files):
        with _opened(root) as table:
            live = _live_files(table, root)
        asked = {uri for uri in live if uri.startswith(storage.join(path, ""))}
        if lost := sorted(asked - set(files)):
            raise DataError(f"{lost[0]}: the Delta table's log lists this file, and it is not there.")
        files = [uri for uri in files if uri in live or not uri.startswith(storage.join(root, ""))]
    return [given[uri] for uri in files]


def deleted_rows(files: Iterable[str]) -> dict[str, bytes]:
    """For each of these files that has a deletion vector: one bit a row, set where the row is deleted."""
    given = {storage.absolute(uri): uri for uri in files}
    deleted = {}
    for root in _table_roots(given):
        with _opened(root) as table:
            if "deletionVectors" not in (table.protocol().reader_features or ()):
                continue
            for batch in map(pa.record_batch, table.deletion_vectors()):
                for url, kept in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
                    uri = storage.join(root, unquote(url).removeprefix(unquote(table.table_uri)))
                    deleted[uri] = np.packbits(~kept.values.to_numpy(zero_copy_only=False)).tobytes()
    return {given[uri]: bits for uri, bits in deleted.items() if uri in given}


def _table_roots(files: Iterable[str]) -> Iterator[str]:
    """The Delta tables that hold these files."""
    folders = {posixpath.dirname(uri) for uri in files if uri.endswith((".parquet", ".orc"))}
    roots = {re.sub(r"(?:(?:^|/)[^/=]+=[^/]*)+$", "", folder) for folder in folders}
    for root in sorted(roots | set(map(posixpath.dirname, roots))):
        if ".hoodie" in (names := _children(root)):
            raise DataError(f"{root}: this is a Hudi table, whose folder holds old rows too. {_WAY_OUT}")
        if {"data", "metadata"} <= names and any(
            name.endswith(".metadata.json") for name in _children(storage.join(root, "metadata"))
        ):
            raise DataError(f"{root}: this is an Iceberg table, whose folder holds old rows too. {_WAY_OUT}")
        if _LOG in names:
            yield root


@contextlib.contextmanager
def _opened(root: str) -> Iterator["DeltaTable"]:
    from deltalake import DeltaTable

    with tempfile.TemporaryDirectory(prefix="clickrank-") as copy:
        # `deltalake` has its own bucket client. A local copy of the log keeps to one set of credentials.
        if not (is_local := storage.can(root).open_by_path):
            names = [name for name in storage.walk(root) if name.startswith(_LOG) or name.endswith(".bin")]
            storage.copy_files({storage.join(root, name): storage.join(copy, name) for name in names})
        try:
            yield DeltaTable(root if is_local else copy)
        except DataError:
            raise
        except Exception as error:  # Some of its errors are plain `Exception`s.
            reason = str(error).strip().partition("\n")[0][:200]
            raise DataError(f"{root}: the Delta table's log cannot be read ({reason}). {_WAY_OUT}") from None


def _live_files(table: "DeltaTable", root: str) -> set[str]:
    paths = [unquote(path) for path in pa.table(table.get_add_actions())["path"].to_pylist()]
    if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        raise DataError(f"{root}: a Delta table with column mapping cannot be read. {_WAY_OUT}")
    if any(re.match(r"/|\w+:/", path) for path in paths):
        raise DataError(f"{root}: a Delta table with files outside its folder cannot be read. {_WAY_OUT}")
    return {storage.join(root, path) for path in paths}


def _children(folder: str) -> set[str]:
    try:
        return set(storage.children(folder or "/"))
    except PermissionError:  # The folder above a log need not be open to us.
        return set()
