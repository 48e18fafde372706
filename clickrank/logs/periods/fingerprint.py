"""Fingerprints of logs and of clickrank's own code."""

import functools
import hashlib
from pathlib import Path

from clickrank import storage
from clickrank.storage.documents import DamagedError, Document
from clickrank.storage.store import digest
from clickrank.storage.workdir import Workdir


class SourceFile(Document):
    uri: str
    stamp: str
    content: str

    def has_changed(self) -> bool:
        return not storage.is_file(self.uri) or storage.stat(self.uri).stamp != self.stamp


def identify(uri: str, workdir: Workdir) -> SourceFile:
    """Digests a file's content, and remembers the result for as long as the file is untouched."""
    info = storage.stat(uri)
    if info.checksum:
        return SourceFile(uri=uri, stamp=info.stamp, content=digest(info.checksum, info.size))
    memo = storage.join(workdir.store, "files", digest(uri) + ".json")
    try:
        known = SourceFile.load(memo)
        if known.stamp == info.stamp:
            return known
    except (FileNotFoundError, DamagedError):
        pass
    content = hashlib.sha256()
    with storage.open_read(uri) as stream:
        while block := stream.read(1 << 20):
            content.update(block)
    found = SourceFile(uri=uri, stamp=info.stamp, content=content.hexdigest()[:24])
    found.save(memo)
    return found


def data_code() -> str:
    """Of the code that parses and transforms."""
    return digest([_package(name) for name in ("clickrank", "transforms", "components")])


def all_code() -> str:
    return digest(data_code(), _package("trainer"))


@functools.cache
def _package(name: str) -> str:
    content = hashlib.sha256()
    for path in sorted((Path(__file__).parents[3] / name).rglob("*.py")):
        content.update(path.read_bytes())
    return content.hexdigest()
