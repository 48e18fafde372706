"""Files by URI: a local path, `gs://bucket/name` or `s3://bucket/name`. `Backend` states the contract."""

import contextlib
import functools
import os
import posixpath
import shutil
import tempfile
import threading
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

from clickrank import extras
from clickrank.storage.backend import Abilities, Backend, FileInfo
from clickrank.storage.local import LocalBackend

join = posixpath.join
BLOCK_BYTES = 16 << 20
"""A file is read in pieces of this size."""


_LOCAL = Abilities(rename=True, link=True, lock=True, open_by_path=True)
_SCHEMES = {"gs": Abilities(reach_from_cloud=True), "s3": Abilities()}
_CONNECTION = ("STORAGE_EMULATOR_HOST", "AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID")
_connecting = threading.Lock()


def scheme(uri: str) -> str | None:
    """The object store that a URI names, such as `gs`. None for a local path."""
    name, mark, _ = uri.partition("://")
    return name if mark and name in _SCHEMES else None


def can(uri: str) -> Abilities:
    """What the storage that holds `uri` can do."""
    return _SCHEMES.get(scheme(uri) or "", _LOCAL)


def absolute(uri: str, folder: str = "") -> str:
    """The URI that `uri` means when it is written in `folder`, by default the current one."""
    if not scheme(uri):
        uri = folder if uri == "." and folder else join(folder, os.path.expanduser(uri))
    return uri.rstrip("/") if scheme(uri) else os.path.abspath(uri)


def resolved(uri: str) -> str:
    """`absolute`, with symbolic links followed, so that two names of one place are equal."""
    return os.path.realpath(absolute(uri)) if can(uri).link else absolute(uri)


def contains(folder: str, uri: str) -> bool:
    """Whether `uri` is `folder`, or lies below it."""
    return f"{resolved(uri)}/".startswith(resolved(folder).rstrip("/") + "/")


@functools.cache
def _buckets(name: str, *_connection: object) -> Backend:
    """One client for each process and endpoint. The libraries are slow to import."""
    if name == "gs":
        from clickrank.storage.gcs import GcsBucket

        return GcsBucket()
    extras.require("s3", "An s3:// URI")
    from clickrank.storage.s3 import S3Bucket

    return S3Bucket()


def _backend(uri: str) -> Backend:
    if not (name := scheme(uri)):
        return LocalBackend()
    with _connecting:
        return _buckets(name, os.getpid(), *map(os.environ.get, _CONNECTION))


def require_sound(folder: str) -> None:
    _backend(folder).require_sound(folder)


def open_read(uri: str) -> BinaryIO:
    return _backend(uri).open_read(uri)


def open_write(uri: str) -> contextlib.AbstractContextManager[BinaryIO]:
    return _backend(uri).open_write(uri)


def read_bytes(uri: str) -> bytes:
    return _backend(uri).read_bytes(uri)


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


def listing(uri: str) -> dict[str, FileInfo]:
    return _backend(uri).listing(uri)


def walk(uri: str) -> dict[str, int]:
    """The size of every file below a folder."""
    return {name: info.size for name, info in listing(uri).items()}


def remove(uri: str) -> None:
    _backend(uri).remove(uri)


def copy(source: str, target: str, *, link: bool = False, is_small: bool = False) -> None:
    """An object that is known to be small takes one request."""
    if scheme(source) == scheme(target):
        _backend(source).copy(source, target, link, is_small)
    elif is_small:
        write_bytes(target, read_bytes(source))
    else:
        with open_read(source) as reader, open_write(target) as writer:
            shutil.copyfileobj(reader, writer, BLOCK_BYTES)


def copy_tree(source: str, target: str, *, link: bool = False) -> None:
    sizes = walk(source)
    small = {join(source, name) for name, size in sizes.items() if size <= BLOCK_BYTES}
    copy_files({join(source, name): join(target, name) for name in sizes}, link=link, small=small)


def copy_files(targets: dict[str, str], *, link: bool = False, small: Collection[str] = ()) -> None:
    """Copies each key to its value, several at a time: an object store answers each request slowly."""
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda uri: copy(uri, targets[uri], link=link, is_small=uri in small), targets))


@contextlib.contextmanager
def downloaded(folder: str) -> Iterator[str]:
    """A local folder with the content of `folder`, for libraries that read only local files."""
    # TensorFlow takes a checkpoint's path for a pattern, so one that holds these gets a plain alias.
    if can(folder).open_by_path and not set(folder) & set("[*?\\"):
        yield folder
        return
    with tempfile.TemporaryDirectory(prefix="clickrank-") as local:
        if not can(folder).open_by_path:
            copy_tree(folder, local)
        else:
            os.symlink(os.path.abspath(folder), local := os.path.join(local, "alias"))
        yield local


@contextlib.contextmanager
def uploaded(folder: str) -> Iterator[str]:
    """A local folder whose content is in `folder` when the block ends."""
    if can(folder).open_by_path:
        os.makedirs(folder, exist_ok=True)
        yield folder
        return
    with tempfile.TemporaryDirectory(prefix="clickrank-") as local:
        yield local
        copy_tree(local, folder)
