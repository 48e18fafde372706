"""Google Cloud Storage. A folder is a prefix, and an object appears whole or not at all."""

import contextlib
import errno
import functools
import io
import os
import tempfile
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO

from google.api_core import exceptions as api_errors
from google.auth import exceptions as auth_errors
from google.auth.credentials import AnonymousCredentials
from google.cloud.storage import Blob, Client
from google.cloud.storage.exceptions import DataCorruption

from clickrank.storage.backend import FileInfo

_BUFFER_BYTES = 4 << 20
_LOG_IN = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS"


@contextlib.contextmanager
def _as_os_errors(uri: str) -> Iterator[None]:
    try:
        yield
    except api_errors.NotFound as error:
        reason = "No such bucket" if "bucket does not exist" in error.message else "No such object"
        raise FileNotFoundError(errno.ENOENT, reason, uri) from None
    except api_errors.Forbidden as error:
        reason = f"Permission denied ({error.message}). Grant roles/storage.objectAdmin on the bucket"
        raise PermissionError(errno.EACCES, reason, uri) from None
    except (api_errors.Unauthorized, auth_errors.DefaultCredentialsError, auth_errors.RefreshError):
        raise PermissionError(errno.EACCES, f"No valid Google Cloud credentials. {_LOG_IN}", uri) from None
    except (api_errors.RetryError, auth_errors.TransportError, DataCorruption) as error:
        reason = f"Cloud Storage cannot be reached ({error}). Check the network, and try again"
        raise OSError(errno.EIO, reason, uri) from None
    except api_errors.GoogleAPIError as error:
        raise OSError(errno.EIO, f"Cloud Storage refused the request ({error})", uri) from None


def _split(uri: str) -> tuple[str, str]:
    bucket, _, name = uri.removeprefix("gs://").partition("/")
    if not (bucket[:1].isalnum() and bucket[-1].isalnum()):
        raise OSError(errno.EINVAL, "Expected gs://BUCKET/NAME", uri)
    return bucket, name


def _prefix(uri: str) -> str:
    name = _split(uri)[1].rstrip("/")
    return f"{name}/" if name else ""


@functools.cache
def _client(emulator: str | None) -> Client:
    if emulator:
        return Client("emulator", AnonymousCredentials(), client_options={"api_endpoint": emulator})
    return Client(project=None)


class _Ranges(io.RawIOBase):
    """One generation of an object, so that a file replaced meanwhile is an error and never a mixture."""

    def __init__(self, blob: Blob, uri: str) -> None:
        self._blob, self._size, self._at = blob, blob.size, 0
        self.name = uri

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = offset + (0, self._at, self._size)[whence]
        if target < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL), self.name)
        self._at = target
        return target

    def readinto(self, buffer: Any) -> int:
        content = self._fetch(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def readall(self) -> bytes:
        return self._fetch(self._size)

    def _fetch(self, count: int) -> bytes:
        end = min(self._at + count, self._size)
        if end <= self._at:
            return b""
        with _as_os_errors(self.name):
            content = self._blob.download_as_bytes(
                start=self._at, end=end - 1, raw_download=True, checksum=None
            )
        self._at += len(content)
        return content


class GcsBackend:
    """The client retries 429, 5xx and lost connections by itself. It honours STORAGE_EMULATOR_HOST."""

    def open_read(self, uri: str) -> BinaryIO:
        blob = self._existing(uri)
        if blob.size > _BUFFER_BYTES:
            return io.BufferedReader(_Ranges(blob, uri), _BUFFER_BYTES)
        with _as_os_errors(uri):  # Of any generation: a run's summary is replaced while others read it.
            return io.BytesIO(self._blob(uri).download_as_bytes(raw_download=True))

    @contextlib.contextmanager
    def open_write(self, uri: str) -> Iterator[BinaryIO]:
        with tempfile.TemporaryDirectory(prefix="clickrank-") as folder:
            draft = os.path.join(folder, "draft")
            with open(draft, "wb") as stream:
                yield stream
            kind = "text/html; charset=utf-8" if uri.endswith(".html") else None
            with _as_os_errors(uri):
                self._blob(uri).upload_from_filename(draft, content_type=kind)

    def create_if_absent(self, uri: str, content: bytes) -> bool:
        # If the answer to a successful request is lost, the retry finds the object there. The mark tells
        # our own object from a rival's, even one with the same content.
        mark = {"clickrank-writer": uuid.uuid4().hex}
        with _as_os_errors(uri):
            blob = self._blob(uri)
            blob.metadata = mark
            try:
                blob.upload_from_string(content, if_generation_match=0)
            except api_errors.PreconditionFailed:
                return self._existing(uri).metadata == mark
        return True

    def stat(self, uri: str) -> FileInfo:
        blob = self._existing(uri)
        checksum = blob.md5_hash or f"{blob.crc32c}-{blob.size}"  # A composed object has no MD5.
        return FileInfo(blob.size, blob.updated.timestamp(), str(blob.generation), checksum)

    def is_file(self, uri: str) -> bool:
        try:
            self._existing(uri)
        except FileNotFoundError:
            return False
        return True

    def children(self, uri: str) -> list[str]:
        with _as_os_errors(uri):
            listing = self._list(uri, delimiter="/")
            names = [blob.name for blob in listing] + list(listing.prefixes)
        return sorted({name.removeprefix(_prefix(uri)).rstrip("/") for name in names} - {""})

    def walk(self, uri: str) -> dict[str, int]:
        with _as_os_errors(uri):
            sizes = {blob.name: blob.size for blob in self._list(uri)}
        # TensorFlow and the console mark folders with empty objects whose names end in a slash.
        return {name.removeprefix(_prefix(uri)): sizes[name] for name in sorted(sizes) if name[-1] != "/"}

    def remove(self, uri: str) -> None:
        def delete(blob: Blob) -> None:
            with contextlib.suppress(api_errors.NotFound):
                blob.delete()

        with _as_os_errors(uri), ThreadPoolExecutor(8) as pool:
            itself = [self._blob(uri)] if _split(uri)[1] else []
            list(pool.map(delete, [*itself, *self._list(uri)]))

    def copy(self, source: str, target: str, link: bool) -> None:
        with _as_os_errors(f"{source} -> {target}"):
            original, copy = self._blob(source), self._blob(target)
            token = copy.rewrite(original)[0]
            while token:  # A large copy takes several requests.
                token = copy.rewrite(original, token=token)[0]

    def _existing(self, uri: str) -> Blob:
        if not _split(uri)[1] or uri.endswith("/"):
            raise FileNotFoundError(errno.ENOENT, "A folder, not an object", uri)
        with _as_os_errors(uri):
            blob = self._blob(uri)
            blob.reload()
        return blob

    def _blob(self, uri: str) -> Blob:
        bucket, name = _split(uri)
        return _client(os.environ.get("STORAGE_EMULATOR_HOST")).bucket(bucket).blob(name)

    def _list(self, uri: str, delimiter: str | None = None) -> Any:
        fields = "items(name,size),prefixes,nextPageToken"
        return self._blob(uri).bucket.list_blobs(prefix=_prefix(uri), delimiter=delimiter, fields=fields)
