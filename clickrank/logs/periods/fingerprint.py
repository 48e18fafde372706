"""Fingerprints of log files, which are read again only when they have been touched."""

import contextlib
import hashlib

from pydantic import BaseModel

from clickrank import storage
from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs.reader import sniff
from clickrank.storage.documents import DamagedError, Document
from clickrank.storage.store import digest
from clickrank.storage.workdir import Workdir


class LogFile(BaseModel, frozen=True):
    uri: str
    stamp: str
    content: str
    has_header: bool = False
    """Looked for only if some column is ignored, whose place then does not matter."""

    def has_changed(self) -> bool:
        return not storage.is_file(self.uri) or storage.stat(self.uri).stamp != self.stamp


class _Memo(Document):
    files: list[LogFile]


def identify(uris: list[str], data: DataConfig, workdir: Workdir) -> dict[str, LogFile]:
    """Each file's fingerprint, by its URI. Those that `memorize` has stored hold until a file is touched."""
    known = {}
    with contextlib.suppress(FileNotFoundError, NotADirectoryError, DamagedError):
        known = {file.uri: file for file in _Memo.load(_memo(data, workdir)).files}
    return {
        uri: known[uri] if uri in known and not known[uri].has_changed() else _read(uri, data) for uri in uris
    }


def memorize(files: list[LogFile], data: DataConfig, workdir: Workdir) -> None:
    _Memo(files=files).save(_memo(data, workdir))


def _memo(data: DataConfig, workdir: Workdir) -> str:
    settings = data.model_dump(mode="json", exclude={"columns", "side_tables", "max_bad_fraction"})
    return storage.join(workdir.store, "files", digest(settings, bool(data.of_kind("ignore"))) + ".json")


def _read(uri: str, data: DataConfig) -> LogFile:
    info, has_header = storage.stat(uri), False
    with contextlib.suppress(DataError):  # Parsing says what is wrong with the file.
        has_header = bool(data.of_kind("ignore")) and sniff(uri, data).header is not None
    content = digest(info.checksum, info.size)
    if not info.checksum:
        with storage.open_read(uri) as stream:
            content = hashlib.file_digest(stream, "sha256").hexdigest()[:24]  # type: ignore[call-overload]
    return LogFile(uri=uri, stamp=info.stamp, content=content, has_header=has_header)
