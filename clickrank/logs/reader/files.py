"""Which files a path means."""

import fnmatch
import re

from clickrank import storage
from clickrank.errors import DataError

_WILDCARD = re.compile(r"[*?[]")


def natural_key(name: str) -> list[str | int]:
    """Sorts `day_2` before `day_10`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]


def _is_data(relative: str) -> bool:
    hidden = any(part.startswith((".", "_")) for part in relative.split("/"))
    return not hidden and not relative.endswith("._SUCCESS")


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
    """The logs in a file, a glob or a folder, in natural order."""
    try:
        found = _below(path)
        if not found and (wildcard := _WILDCARD.search(path)):
            cut = path.rfind("/", 0, wildcard.start()) + 1
            found = _expand(path[:cut], [part for part in path[cut:].split("/") if part])
    except OSError as error:
        raise DataError(f"{error.filename or path}: cannot be read: {error.strerror or error}.") from error
    if not found:
        raise DataError(f"{path}: no log file is there. Give a file, a glob or a folder of logs.")
    return sorted(set(found), key=lambda uri: (natural_key(uri), uri))
