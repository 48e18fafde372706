"""Results kept by the fingerprint of their inputs, in folders that are sealed once they are whole.

TFX's cache cannot serve here: it sees neither the content of files nor code, it trusts artifacts that have
been deleted, and it misses everything after a step that must look at the outside world on each run.
"""

import hashlib
import json
from typing import Any

from clickrank import storage
from clickrank.storage.documents import DamagedError, Document

SEAL = "sealed.json"


class _Seal(Document):
    files: dict[str, int]


def digest(*parts: Any) -> str:
    """A short fingerprint of JSON values and config sections."""
    text = json.dumps(parts, sort_keys=True, default=lambda section: section.model_dump(mode="json"))
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def seal(folder: str) -> None:
    """Records the folder's files and their sizes, as the last thing written to it."""
    files = {name: size for name, size in storage.walk(folder).items() if not name.endswith(".partial")}
    files.pop(SEAL, None)
    _Seal(files=files).save(storage.join(folder, SEAL))


def is_whole(folder: str) -> bool:
    """Whether the folder was sealed, and no file has been lost or cut short since."""
    try:
        expected = _Seal.load(storage.join(folder, SEAL)).files
        return expected.items() <= storage.walk(folder).items()
    except (FileNotFoundError, NotADirectoryError, DamagedError):
        return False


def reuse_or_clear(folder: str) -> bool:
    """True if the folder is whole. Otherwise clears whatever an interrupted run left of it."""
    if is_whole(folder):
        return True
    storage.remove(folder)
    return False
