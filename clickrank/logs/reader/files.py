"""Which files a path means, and what their names say."""

import fnmatch
import re
from urllib.parse import unquote

from clickrank import storage
from clickrank.errors import DataError
from clickrank.logs.reader.delta import current_files
from clickrank.logs.reader.layout import Partitions
from clickrank.storage.workdir import outside_work_folders

_WILDCARD = re.compile(r"[*?[]")


def natural_key(name: str) -> list[str | int]:
    """Sorts `day_2` before `day_10`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]


def _is_data(relative: str) -> bool:
    hidden = any(re.match(r"\.|_[^=]*$", part) for part in relative.split("/"))
    return not hidden and not relative.endswith(("._SUCCESS", "_$folder$"))


def is_part(uri: str) -> bool:
    """Whether the name is one that Spark, Hive, Dask, Beam or BigQuery gives to a share of a data set."""
    pattern = r"part[-_.](?:[mr]-)?\d|\d{6}_\d|\d+\.part|.*-\d{5}-of-\d{5}|(?:.*\D)?0{6}\d{6}(?:\.|$)"
    return bool(re.match(pattern, uri.rpartition("/")[2]))


def partitions_of(uri: str) -> Partitions:
    """The names and values of the `key=value` folders right above a file, outermost first."""
    found: dict[str, tuple[str, str | None]] = {}
    for folder in reversed(storage.absolute(uri).split("/")[:-1]):
        name, mark, value = (unquote(it.encode(errors="replace")).strip() for it in folder.partition("="))
        if not (name and mark):
            break
        found.setdefault(name.casefold(), (name, None if value == "__HIVE_DEFAULT_PARTITION__" else value))
    return tuple(reversed(found.values()))


def _below(path: str) -> list[str]:
    if storage.is_file(path):
        return [path]
    return [storage.join(path, name) for name in storage.walk(path) if _is_data(name)]


def _expand(folder: str, parts: list[str]) -> list[str]:
    if not parts:
        return _below(folder)
    part, rest = parts[0], parts[1:]
    if not _WILDCARD.search(part):
        return _expand(storage.join(folder, part), rest)
    names = storage.children(folder or ".")
    if part == "**":
        deeper = (_expand(storage.join(folder, name), parts) for name in names if _is_data(name))
        return _expand(folder, rest or ["*"]) + [uri for found in deeper for uri in found]
    # A folder may have brackets in its own name.
    matches = [part] if part in names else filter(_is_data, fnmatch.filter(names, part))
    return [uri for name in matches for uri in _expand(storage.join(folder, name), rest)]


def find_files(path: str) -> list[str]:
    """The logs in a file, a glob or a folder, in natural order. Of a Delta table, its current files."""
    try:
        found = _below(path)
        if not found and (wildcard := _WILDCARD.search(path)):
            cut = path.rfind("/", 0, wildcard.start()) + 1
            found = _expand(path[:cut], [part for part in path[cut:].split("/") if part])
        if found != [path]:
            found = current_files(outside_work_folders(found), path)
    except OSError as error:
        raise DataError(f"{error.filename or path}: cannot be read: {error.strerror or error}.") from error
    if not found:
        raise DataError(f"{path}: no log file is there. Give a file, a glob or a folder of logs.")
    return sorted(set(found), key=lambda uri: (natural_key(uri), uri))
