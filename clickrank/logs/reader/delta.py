"""Tables that keep a log of their files. Their folders also hold the files of rows that were replaced."""

import io
import posixpath
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic_core import from_json

from clickrank import storage
from clickrank.errors import DataError

_LOG = "_delta_log"
_WAY_OUT = "Export its rows as plain Parquet files."
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet")
_ACTIONS = ("add", "remove", "metaData", "sidecar")


def _actions(log: str) -> Iterator[dict[str, Any]]:
    """Those of the newest whole checkpoint, and of each commit after it."""
    names = storage.children(log)
    checkpoints: dict[tuple[int, int], list[str]] = {}
    for found in filter(None, map(_CHECKPOINT.fullmatch, names)):
        checkpoints.setdefault((int(found[1]), int(found[2] or 1)), []).append(found[0])
    version, parts = max((key for key, has in checkpoints.items() if len(has) == key[1]), default=(-1, 0))
    for name in checkpoints.get((version, parts), []):
        file = pq.ParquetFile(io.BytesIO(storage.read_bytes(storage.join(log, name))))
        yield from file.read([key for key in _ACTIONS if key in file.schema_arrow.names]).to_pylist()
    commits = sorted(int(name[:20]) for name in names if re.fullmatch(r"\d{20}\.json", name))
    for expected, commit in enumerate((commit for commit in commits if commit > version), version + 1):
        if commit != expected:
            raise ValueError(f"commit {expected} is missing")
        lines = storage.read_bytes(storage.join(log, f"{commit:020d}.json")).splitlines()
        # One commit may remove a file and add it again.
        yield from sorted(map(from_json, filter(bytes.strip, lines)), key=lambda action: "add" in action)


def _live_files(root: str) -> set[str]:
    live: dict[str, dict[str, Any]] = {}
    unread = None
    try:
        for action in _actions(storage.join(root, _LOG)):
            if added := action.get("add"):
                live[unquote(added["path"])] = added
            if removed := action.get("remove"):
                live.pop(unquote(removed["path"]), None)
            settings = dict((action.get("metaData") or {}).get("configuration") or {})
            if settings.get("delta.columnMapping.mode", "none") != "none":
                unread = "column mapping"
            unread = "sidecar files" if action.get("sidecar") else unread
    except (ValueError, LookupError, TypeError, AttributeError, pa.ArrowException) as error:
        raise DataError(f"{root}: the Delta table's log cannot be read ({error}). {_WAY_OUT}") from None
    unread = "deletion vectors" if any(file.get("deletionVector") for file in live.values()) else unread
    unread = "files outside its folder" if any(re.match(r"/|\w+:/", path) for path in live) else unread
    if unread:
        raise DataError(f"{root}: this is a Delta table with {unread}, which cannot be read. {_WAY_OUT}")
    return {storage.join(root, path) for path in live}


def current_files(files: list[str], path: str) -> list[str]:
    """`files`, found at `path`, less those that a Delta table has dropped. Refuses Hudi and Iceberg."""
    given = {storage.absolute(uri): uri for uri in files}
    files, path = list(given), storage.absolute(path)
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
            live = _live_files(root)
            asked = {uri for uri in live if uri.startswith(storage.join(path, ""))}
            if lost := sorted(asked - set(files)):
                raise DataError(f"{lost[0]}: the Delta table's log lists this file, and it is not there.")
            files = [uri for uri in files if uri in live or not uri.startswith(storage.join(root, ""))]
    return [given[uri] for uri in files]


def _children(folder: str) -> set[str]:
    try:
        return set(storage.children(folder or "/"))
    except PermissionError:  # The folder above a log need not be open to us.
        return set()
