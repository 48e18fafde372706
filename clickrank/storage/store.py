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
from clickrank.storage.backend import FileInfo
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
    files = {name: info for name, info in storage.listing(folder).items() if not name.endswith(".partial")}
    files.pop(SEAL, None)
    checksums = _checksums(folder, files) if travels or storage.can(folder).open_by_path else {}
    sizes = {name: info.size for name, info in files.items()}
    _Seal(files=sizes, checksums=checksums).save(storage.join(folder, SEAL))


def is_whole(folder: str) -> bool:
    """Whether the folder was sealed, and no file has been lost or changed since."""
    try:
        sealed, files = _Seal.load(storage.join(folder, SEAL)), storage.listing(folder)
        if not sealed.files.items() <= {name: info.size for name, info in files.items()}.items():
            return False
        return sealed.checksums == _checksums(folder, {n: files[n] for n in files if n in sealed.checksums})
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
    sealed = checksums(folder)
    files = {name: info for name, info in storage.listing(folder).items() if name in sealed}
    return [name for name, found in _checksums(folder, files).items() if found != sealed[name]]


def can_reuse(folder: str) -> bool:
    """Whether the entry is whole. If it is not, the caller writes all of its files and seals it."""
    if storage.can(folder).open_by_path and storage.is_file(folder):  # It would block the entry for good.
        storage.remove(folder)
    return is_whole(folder)


def _checksums(folder: str, files: dict[str, FileInfo]) -> dict[str, int]:
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(_checksum, (storage.join(folder, name) for name in files), files.values())
        return dict(zip(files, found, strict=True))


@functools.lru_cache(maxsize=1 << 16)
def _checksum(uri: str, version: FileInfo) -> int:
    """A process reads a file once, and again only if it has been touched."""
    if version.size <= storage.BLOCK_BYTES:  # A stream from a bucket would take a second request.
        return zlib.crc32(storage.read_bytes(uri))
    checksum = 0
    with storage.open_read(uri) as stream:
        while block := stream.read(storage.BLOCK_BYTES):
            checksum = zlib.crc32(block, checksum)
    return checksum
