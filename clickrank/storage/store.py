"""Results kept by the fingerprint of their inputs, in folders that are sealed once they are whole.

TFX's cache cannot serve here: it sees neither the content of files nor code, it trusts artifacts that have
been deleted, and it misses everything after a step that must look at the outside world on each run.

A writer never clears an entry, but writes each of its files again. A bucket has no lock, so another run may
be writing the same entry, and would otherwise seal it without the files that were removed.
"""

import functools
import hashlib
import json
import zlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from clickrank import storage
from clickrank.storage.documents import DamagedError, Document

SEAL = "sealed.json"


class _Seal(Document):
    files: dict[str, int]
    """The size of each."""
    checksums: dict[str, int] = {}


def digest(*parts: Any) -> str:
    """A short fingerprint of JSON values and config sections."""
    text = json.dumps(parts, sort_keys=True, default=lambda section: section.model_dump(mode="json"))
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def seal(folder: str, *, travels: bool = False) -> None:
    """Records the folder's files, with their sizes and checksums, as the last thing written to it.

    An object store guards its bytes itself, and reading them back is slow. So there only a folder that
    `travels` to other places, as a model does, gets checksums.
    """
    files = {name: size for name, size in storage.walk(folder).items() if not name.endswith(".partial")}
    files.pop(SEAL, None)
    checked = files if travels or storage.can(folder).open_by_path else ()
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(_checksum, (storage.join(folder, name) for name in checked))
        checksums = dict(zip(checked, found, strict=True))
    _Seal(files=files, checksums=checksums).save(storage.join(folder, SEAL))


def is_whole(folder: str) -> bool:
    """Whether the folder was sealed, and no file has been lost or changed since."""
    try:
        sealed = _Seal.load(storage.join(folder, SEAL))
        return sealed.files.items() <= storage.walk(folder).items() and all(
            _checksum(storage.join(folder, name)) == expected for name, expected in sealed.checksums.items()
        )
    except (FileNotFoundError, NotADirectoryError, DamagedError):
        return False


def checksums(folder: str) -> dict[str, int]:
    """Those that the folder's seal has, by file. Empty if there is no seal to read."""
    try:
        return _Seal.load(storage.join(folder, SEAL)).checksums
    except (FileNotFoundError, NotADirectoryError, DamagedError):
        return {}


def changed_files(folder: str) -> list[str]:
    """The files that are there, and no longer have the bytes that were sealed."""
    sealed = {storage.join(folder, name): (name, value) for name, value in checksums(folder).items()}
    return [name for uri, (name, value) in sealed.items() if storage.is_file(uri) and _checksum(uri) != value]


def can_reuse(folder: str) -> bool:
    """Whether the entry is whole. If it is not, the caller writes all of its files and seals it."""
    if storage.can(folder).open_by_path and storage.is_file(folder):  # It would block the entry for good.
        storage.remove(folder)
    return is_whole(folder)


def _checksum(uri: str) -> int:
    return _checksum_of_version(uri, storage.stat(uri).stamp)


@functools.lru_cache(maxsize=1 << 16)
def _checksum_of_version(uri: str, _stamp: str) -> int:
    """A process reads a file once, and again only if it has been touched."""
    checksum = 0
    with storage.open_read(uri) as stream:
        while block := stream.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
