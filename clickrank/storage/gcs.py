"""Google Cloud Storage, through gcsfs, which retries 429, 5xx and lost connections by itself."""

import errno
import functools
import logging
import os
from typing import Any, BinaryIO

import aiohttp
from gcsfs.core import GCSFileSystem
from gcsfs.retry import HttpError, NonRetryableError, is_retriable
from google.auth import exceptions as auth_errors

from clickrank.storage.backend import FileInfo
from clickrank.storage.buckets import UNCACHED, WRITER, Bucket

_LOG_IN = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS"

# It logs a traceback for each error that it goes on to raise.
logging.getLogger("gcsfs").setLevel(logging.CRITICAL)


def _connect(**options: Any) -> GCSFileSystem:
    # Left to choose, gcsfs goes on without credentials when it finds none.
    token = "anon" if os.environ.get("STORAGE_EMULATOR_HOST") else "google_default"
    return GCSFileSystem(project="", token=token, consistency="md5", **UNCACHED, **options)


class GcsBucket(Bucket):
    @functools.cached_property
    def files(self) -> GCSFileSystem:  # type: ignore[override]
        return _connect()

    @functools.cached_property
    def _as_stored(self) -> GCSFileSystem:
        """For downloads: an object stored with `Content-Encoding: gzip` must match its listed size."""
        return _connect(session_kwargs={"auto_decompress": False})

    def explain(self, error: Exception) -> tuple[int, str]:
        unknown = auth_errors.DefaultCredentialsError, auth_errors.RefreshError, NonRetryableError
        if isinstance(error, unknown) or (isinstance(error, HttpError) and error.code == 401):
            return errno.EACCES, f"No valid Google Cloud credentials. {_LOG_IN}"
        if str(error).startswith("Forbidden"):
            reason = str(error).partition("\n")[2]
            return (
                errno.EACCES,
                f"Permission denied ({reason}). Grant roles/storage.objectAdmin on the bucket",
            )
        if is_retriable(error) or isinstance(error, aiohttp.ClientError | auth_errors.TransportError):
            return errno.EIO, f"Cloud Storage cannot be reached ({error}). Check the network, and try again"
        return errno.EIO, f"Cloud Storage refused the request ({error})"

    def describe(self, info: dict[str, Any]) -> FileInfo:
        checksum = info.get("md5Hash") or f"{info['crc32c']}-{info['size']}"  # A composed object has no MD5.
        return FileInfo(info["size"], info["mtime"].timestamp(), str(info["generation"]), checksum)

    def download(self, uri: str) -> bytes:
        return self._as_stored.cat_file(uri)

    def open_version(self, uri: str, info: dict[str, Any]) -> BinaryIO:
        return self._as_stored.open(uri, generation=info["generation"], cache_type="none", concurrency=1)

    def upload(self, path: str, uri: str, content_type: str) -> None:
        self.files.put_file(path, uri, content_type=content_type)

    def create(self, uri: str, content: bytes, writer: str) -> str | None:
        try:
            self.files.pipe_file(uri, content, mode="create", metadata={WRITER: writer})
        except FileExistsError:
            return self.files.info(uri).get("metadata", {}).get(WRITER)
        return writer
