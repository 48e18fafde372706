"""Fingerprints of log files, which are read again only when they have been touched."""

import contextlib
import hashlib

from pydantic import BaseModel

from clickrank import storage
from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs.reader import deleted_rows, sniff
from clickrank.storage.documents import DamagedError, Document
from clickrank.storage.store import digest
from clickrank.storage.workdir import Workdir


class LogFile(BaseModel, frozen=True):
    uri: str
    stamp: str
    content: str
    has_header: bool = False
    """Looked for only if some column is ignored, whose place then does not matter."""
    deleted: str = ""
    """A digest of its deletion vector in a Delta table, which changes the rows but not the file."""

    def has_changed(self) -> bool:
        return not storage.is_file(self.uri) or storage.stat(self.uri).stamp != self.stamp


class _Memo(Document):
    files: list[LogFile]


def identify(uris: list[str], data: DataConfig, workdir: Workdir) -> dict[str, LogFile]:
    """Each file's fingerprint, by its URI. Those that `memorize` has stored hold until a file is touched."""
    known = {}
    with contextlib.suppress(FileNotFoundError, NotADirectoryError, DamagedError):
        known = {file.uri: file for file in _Memo.load(_memo(data, workdir)).files}
    deleted = {uri: digest(bits.hex()) for uri, bits in deleted_rows(uris).items()}

    def current(uri: str, deleted: str) -> LogFile:
        is_known = uri in known and known[uri].deleted == deleted and not known[uri].has_changed()
        return known[uri] if is_known else _read(uri, data, deleted)

    return {uri: current(uri, deleted.get(uri, "")) for uri in uris}


def memorize(files: list[LogFile], data: DataConfig, workdir: Workdir) -> None:
    _Memo(files=files).save(_memo(data, workdir))


def _memo(data: DataConfig, workdir: Workdir) -> str:
    settings = data.model_dump(mode="json", exclude={"columns", "side_tables", "max_bad_fraction"})
    return storage.join(workdir.store, "files", digest(settings, bool(data.of_kind("ignore"))) + ".json")


def _read(uri: str, data: DataConfig, deleted: str) -> LogFile:
    info, has_header = storage.stat(uri), False
    with contextlib.suppress(DataError):  # Parsing says what is wrong with the file.
        has_header = bool(data.of_kind("ignore")) and sniff(uri, data).header is not None
    content = digest(info.checksum, info.size)
    if not info.checksum:
        with storage.open_read(uri) as stream:
            content = hashlib.file_digest(stream, "sha256").hexdigest()[:24]  # type: ignore[call-overload]
    content = digest(content, deleted) if deleted else content
    return LogFile(uri=uri, stamp=info.stamp, content=content, has_header=has_header, deleted=deleted)
