"""The local file system, through the standard library.

fsspec's own lacks all that matters here: whole writes, links, and flushes to the disk.
"""

import contextlib
import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from typing import BinaryIO

from clickrank.storage.backend import FileInfo


@contextlib.contextmanager
def _draft(path: str) -> Iterator[str]:
    """A hidden name beside `path`, cleared afterwards."""
    folder = os.path.dirname(os.path.abspath(path))
    os.makedirs(folder, exist_ok=True)
    draft = os.path.join(folder, f".{uuid.uuid4().hex}.partial")
    try:
        yield draft
    except OSError as error:
        if error.errno and error.filename in (None, draft):
            error.filename = path
        raise
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)


def flush(path: str) -> None:
    """Makes a file, or a folder's list of names, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _link_or_copy(source: str, target: str) -> None:
    """Never replaces `target`. Only the link is whole at once, but some file systems have no links."""
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS):
            raise
        with open(source, "rb") as reader, open(target, "xb") as writer:
            shutil.copyfileobj(reader, writer)
        flush(target)


class LocalBackend:
    def open_read(self, uri: str) -> BinaryIO:
        return open(uri, "rb")

    def read_bytes(self, uri: str) -> bytes:
        with self.open_read(uri) as stream:
            return stream.read()

    @contextlib.contextmanager
    def open_write(self, uri: str) -> Iterator[BinaryIO]:
        with _draft(uri) as draft:
            with open(draft, "wb") as stream:
                yield stream
            os.replace(draft, uri)

    def create_if_absent(self, uri: str, content: bytes) -> bool:
        with _draft(uri) as draft:
            with open(draft, "wb") as stream:
                stream.write(content)
            flush(draft)
            try:
                _link_or_copy(draft, uri)
            except FileExistsError:
                return False
        flush(os.path.dirname(os.path.abspath(uri)))
        return True

    def require_sound(self, folder: str) -> None:
        """A link, or an exclusive open, never replaces a file."""

    def stat(self, uri: str) -> FileInfo:
        found = os.stat(uri)
        # The change time moves even when a tool puts the modification time back.
        stamp = f"{found.st_ino}-{found.st_size}-{found.st_mtime_ns}-{found.st_ctime_ns}"
        return FileInfo(found.st_size, found.st_mtime, stamp)

    def is_file(self, uri: str) -> bool:
        return os.path.isfile(uri)

    def children(self, uri: str) -> list[str]:
        return sorted(os.listdir(uri)) if os.path.isdir(uri) else []

    def listing(self, uri: str) -> dict[str, FileInfo]:
        root = os.path.join(uri, "")
        paths = (os.path.join(folder, name) for folder, _, names in os.walk(root) for name in names)
        return {path.removeprefix(root): self.stat(path) for path in sorted(paths)}

    def remove(self, uri: str) -> None:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            if os.path.isdir(uri) and not os.path.islink(uri):
                shutil.rmtree(uri)
            else:
                os.unlink(uri)

    def copy(self, source: str, target: str, link: bool, is_small: bool) -> None:
        with _draft(target) as draft:
            if link:
                with contextlib.suppress(OSError):  # Another device, or a file system without links.
                    os.link(source, draft)
            if not os.path.exists(draft):
                shutil.copyfile(source, draft)
            os.replace(draft, target)
