"""Object stores, through fsspec. A folder is a prefix, and an object appears whole or not at all."""

import abc
import contextlib
import errno
import io
import os
import tempfile
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO

from fsspec import AbstractFileSystem

from clickrank.storage.backend import FileInfo

BUFFER_BYTES = 8 << 20
WRITER = "clickrank-writer"
UNCACHED = {"use_listings_cache": False, "skip_instance_cache": True}
"""Options for a file system: other processes write to the bucket too."""


class Bucket(abc.ABC):
    """A `Backend` over an fsspec file system. A subclass adds what its store does in a way of its own."""

    files: AbstractFileSystem

    def __init__(self) -> None:
        self._found_buckets: set[str] = set()

    @abc.abstractmethod
    def explain(self, error: Exception) -> tuple[int, str]:
        """The errno for one of the library's errors, and a message with a remedy."""

    @abc.abstractmethod
    def describe(self, info: dict[str, Any]) -> FileInfo: ...

    @abc.abstractmethod
    def download(self, uri: str) -> bytes:
        """An object as it is stored, of whichever version is the newest."""

    @abc.abstractmethod
    def open_version(self, uri: str, info: dict[str, Any]) -> BinaryIO:
        """An unbuffered stream, which fails if the object is replaced, and so never gives a mixture."""

    @abc.abstractmethod
    def upload(self, path: str, uri: str, content_type: str) -> None: ...

    @abc.abstractmethod
    def create(self, uri: str, content: bytes, writer: str) -> str | None:
        """Writes an object marked with `writer` unless there is one. Returns the mark of the one there."""

    @contextlib.contextmanager
    def request(self, uri: str) -> Iterator[None]:
        """Turns the library's errors into `OSError`s that name `uri`."""
        scheme, _, path = uri.partition("://")
        if not path[:1].isalnum():
            raise OSError(errno.EINVAL, f"Expected {scheme}://BUCKET/NAME", uri)
        try:
            yield
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, "No such object", uri) from None
        except Exception as error:
            raise OSError(*self.explain(error), uri) from None

    def open_read(self, uri: str) -> BinaryIO:
        info = self._existing(uri)
        with self.request(uri):
            if info["size"] <= BUFFER_BYTES:  # A run's summary is replaced while others read it.
                return io.BytesIO(self.download(uri))
            return io.BufferedReader(_Stream(self, uri, self.open_version(uri, info)), BUFFER_BYTES)

    def read_bytes(self, uri: str) -> bytes:
        with self.request(uri):
            if not _may_be_object(uri):
                raise FileNotFoundError
            return self.download(uri)

    @contextlib.contextmanager
    def open_write(self, uri: str) -> Iterator[BinaryIO]:
        # The library's own stream would publish a half-written object when a failing writer closes it.
        with tempfile.TemporaryDirectory(prefix="clickrank-") as folder:
            draft = os.path.join(folder, "draft")
            with open(draft, "wb") as stream:
                yield stream
            kind = "text/html; charset=utf-8" if uri.endswith(".html") else "application/octet-stream"
            with self.request(uri):
                self.upload(draft, uri, kind)

    def create_if_absent(self, uri: str, content: bytes) -> bool:
        # If the answer to a successful request is lost, the retry finds the object there. The mark tells
        # our own object from a rival's, even one with the same content.
        writer = uuid.uuid4().hex
        with self.request(uri):
            return self.create(uri, content, writer) == writer

    def require_sound(self, folder: str) -> None:
        self.children(folder)

    def stat(self, uri: str) -> FileInfo:
        return self.describe(self._existing(uri))

    def is_file(self, uri: str) -> bool:
        try:
            self._existing(uri)
        except FileNotFoundError:
            return False
        return True

    def children(self, uri: str) -> list[str]:
        try:
            with self.request(uri):
                paths = self.files.ls(uri, detail=False)
        except FileNotFoundError:
            if _bucket(uri) not in self._found_buckets:
                self._objects(uri)  # Unlike `ls`, it tells an absent bucket from an absent folder.
            return []
        return sorted({name.rstrip("/") for path in paths if (name := _below(uri, path))})

    def listing(self, uri: str) -> dict[str, FileInfo]:
        found = {_below(uri, path): info for path, info in self._objects(uri).items()}
        # TensorFlow and the consoles mark folders with empty objects whose names end in a slash.
        return {name: self.describe(found[name]) for name in sorted(found) if name and name[-1] != "/"}

    def remove(self, uri: str) -> None:
        def delete(path: str) -> None:  # `rm` would take `*` and `[` in a name for a pattern.
            with contextlib.suppress(FileNotFoundError):
                self.files.rm_file(path)

        paths = list(self._objects(uri))
        with self.request(uri), ThreadPoolExecutor(8) as pool:
            list(pool.map(delete, paths))

    def copy(self, source: str, target: str, link: bool, is_small: bool) -> None:
        with self.request(f"{source} -> {target}"):
            self.files.cp_file(source, target)

    def _existing(self, uri: str) -> dict[str, Any]:
        with self.request(uri):
            if not _may_be_object(uri) or (info := self.files.info(uri))["type"] != "file":
                raise FileNotFoundError
        return info

    def _objects(self, uri: str) -> dict[str, dict[str, Any]]:
        """Those below a folder, or the one that `uri` names."""
        try:
            with self.request(uri):
                found = self.files.find(uri, detail=True)
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, "No such bucket", uri) from None
        self._found_buckets.add(_bucket(uri))
        return {path: info for path, info in found.items() if info["type"] == "file"}


class _Stream(io.RawIOBase):
    """A file of the library's, whose errors are `OSError`s."""

    def __init__(self, bucket: Bucket, uri: str, file: BinaryIO) -> None:
        self._bucket, self._file, self.name = bucket, file, uri

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        try:
            return self._file.seek(offset, whence)
        except ValueError:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL), self.name) from None

    def readinto(self, buffer: Any) -> int:
        with self._bucket.request(self.name):
            content = self._file.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def readall(self) -> bytes:
        with self._bucket.request(self.name):
            return self._file.read()

    def close(self) -> None:
        self._file.close()
        super().close()


def _may_be_object(uri: str) -> bool:
    return not uri.endswith("/") and uri.count("/") >= 3


def _bucket(uri: str) -> str:
    return uri.split("/")[2]


def _below(folder: str, path: str) -> str:
    """One of the library's paths, which have no scheme, relative to a folder. Empty if it lies outside."""
    prefix = folder.partition("://")[2].rstrip("/") + "/"
    return path.removeprefix(prefix) if path.startswith(prefix) else ""
