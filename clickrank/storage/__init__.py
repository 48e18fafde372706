"""Files by URI: a local path or `gs://bucket/name`. `backend.Backend` states each call's contract."""

import contextlib
import functools
import os
import posixpath
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

from clickrank.storage.backend import Backend, FileInfo
from clickrank.storage.local import LocalBackend

join = posixpath.join


def is_remote(uri: str) -> bool:
    return uri.startswith("gs://")


def absolute(uri: str) -> str:
    return uri.rstrip("/") if is_remote(uri) else os.path.abspath(os.path.expanduser(uri))


@functools.cache
def _cloud() -> Backend:
    from clickrank.storage.gcs import GcsBackend  # Google's client is slow to import.

    return GcsBackend()


def _backend(uri: str) -> Backend:
    return _cloud() if is_remote(uri) else LocalBackend()


def open_read(uri: str) -> BinaryIO:
    return _backend(uri).open_read(uri)


def open_write(uri: str) -> contextlib.AbstractContextManager[BinaryIO]:
    return _backend(uri).open_write(uri)


def read_bytes(uri: str) -> bytes:
    with open_read(uri) as stream:
        return stream.read()


def write_bytes(uri: str, content: bytes) -> None:
    with open_write(uri) as stream:
        stream.write(content)


def create_if_absent(uri: str, content: bytes) -> bool:
    return _backend(uri).create_if_absent(uri, content)


def stat(uri: str) -> FileInfo:
    return _backend(uri).stat(uri)


def is_file(uri: str) -> bool:
    return _backend(uri).is_file(uri)


def children(uri: str) -> list[str]:
    return _backend(uri).children(uri)


def walk(uri: str) -> dict[str, int]:
    return _backend(uri).walk(uri)


def remove(uri: str) -> None:
    _backend(uri).remove(uri)


def copy(source: str, target: str, *, link: bool = False) -> None:
    if is_remote(source) == is_remote(target):
        _backend(source).copy(source, target, link)
        return
    with open_read(source) as reader, open_write(target) as writer:
        shutil.copyfileobj(reader, writer, 8 << 20)


def copy_tree(source: str, target: str, *, link: bool = False) -> None:
    copy_files({join(source, name): join(target, name) for name in walk(source)}, link=link)


def copy_files(targets: dict[str, str], *, link: bool = False) -> None:
    """Copies each key to its value, several at a time: an object store answers each request slowly."""
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda source: copy(source, targets[source], link=link), targets))


@contextlib.contextmanager
def downloaded(folder: str) -> Iterator[str]:
    """A local folder with the content of `folder`, for libraries that read only local files."""
    # TensorFlow takes a checkpoint's path for a pattern, so one that holds these gets a plain alias.
    if not (is_remote(folder) or set(folder) & set("[*?\\")):
        yield folder
        return
    with tempfile.TemporaryDirectory(prefix="clickrank-") as local:
        if is_remote(folder):
            copy_tree(folder, local)
        else:
            os.symlink(os.path.abspath(folder), local := os.path.join(local, "alias"))
        yield local


@contextlib.contextmanager
def uploaded(folder: str) -> Iterator[str]:
    """A local folder whose content is in `folder` when the block ends."""
    if not is_remote(folder):
        os.makedirs(folder, exist_ok=True)
        yield folder
        return
    with tempfile.TemporaryDirectory(prefix="clickrank-") as local:
        yield local
        copy_tree(local, folder)
