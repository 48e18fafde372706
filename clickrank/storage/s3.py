"""Amazon S3 and its peers, through s3fs. The usual `AWS_*` variables and files set it up."""

import errno
import posixpath
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO

import tenacity
from botocore import exceptions as boto_errors
from s3fs import S3FileSystem
from s3fs.utils import FileExpired

from clickrank.errors import InputError
from clickrank.storage.backend import FileInfo
from clickrank.storage.buckets import UNCACHED, WRITER, Bucket

_SET_KEYS = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
_BAD_KEYS = ("InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken")
_UNREACHABLE = boto_errors.ConnectionError, boto_errors.HTTPClientError, TimeoutError
_RACES, _RACERS = 6, 4


class S3Bucket(Bucket):
    def __init__(self) -> None:
        super().__init__()
        pool = {"max_pool_connections": 32}
        self.files = S3FileSystem(config_kwargs=pool, local_expiry_check=True, **UNCACHED)
        self._sound_buckets: set[str] = set()

    def explain(self, error: Exception) -> tuple[int, str]:
        if isinstance(error, boto_errors.NoCredentialsError) or _code(error) in _BAD_KEYS:
            return errno.EACCES, f"No valid S3 credentials ({error}). {_SET_KEYS}"
        if isinstance(error, PermissionError):
            remedy = "Check the keys, and allow s3:GetObject, s3:PutObject, s3:DeleteObject and s3:ListBucket"
            return errno.EACCES, f"Permission denied ({error}). {remedy}"
        if isinstance(error, FileExpired):
            return errno.EIO, "The object was replaced while it was read. Try again"
        if isinstance(error, _UNREACHABLE):
            remedy = "Check the network and AWS_ENDPOINT_URL, and try again"
            return errno.EIO, f"The object store cannot be reached ({error}). {remedy}"
        return errno.EIO, f"The object store refused the request ({error})"

    def describe(self, info: dict[str, Any]) -> FileInfo:
        tag, modified = info["ETag"].strip('"'), info["LastModified"].timestamp()
        return FileInfo(info["size"], modified, f"{tag}-{modified:.0f}", tag)

    def download(self, uri: str) -> bytes:
        return self.files.cat_file(uri, max_concurrency=1)  # More would ask for the size first.

    def open_version(self, uri: str, info: dict[str, Any]) -> BinaryIO:
        file = self.files.open(uri, cache_type="none", size=info["size"])
        file.details = info  # Each answer's ETag must be this one.
        return file

    def upload(self, path: str, uri: str, content_type: str) -> None:
        self.files.put_file(path, uri, ContentType=content_type)

    def copy(self, source: str, target: str, link: bool, is_small: bool) -> None:
        if not is_small:  # s3fs asks for the size, and copies a large object in parts.
            super().copy(source, target, link, is_small)
            return
        (bucket, key, _), (to_bucket, to_key, _) = map(self.files.split_path, (source, target))
        with self.request(f"{source} -> {target}"):
            origin = {"Bucket": bucket, "Key": key}
            self.files.call_s3("copy_object", Bucket=to_bucket, Key=to_key, CopySource=origin)

    @tenacity.retry(  # S3's answer while a rival's write is under way.
        retry=tenacity.retry_if_exception(lambda error: _code(error) == "ConditionalRequestConflict"),
        wait=tenacity.wait_random_exponential(0.1),
        stop=tenacity.stop_after_attempt(6),
        reraise=True,
    )
    def create(self, uri: str, content: bytes, writer: str) -> str | None:
        try:
            self.files.pipe_file(uri, content, mode="create", Metadata={WRITER: writer})
        except OSError as error:
            if _code(error) != "PreconditionFailed":  # s3fs knows only Amazon's wording of it.
                raise
            return self.files.metadata(uri).get(WRITER)
        return writer

    def create_if_absent(self, uri: str, content: bytes) -> bool:
        self.require_sound(posixpath.dirname(uri))
        return super().create_if_absent(uri, content)

    def require_sound(self, folder: str) -> None:
        """Some stores accept `If-None-Match` and overwrite all the same, always or only in a race.

        So each process races a few writes once, and exactly one must win each race.
        """
        if (bucket := folder.split("/")[2]) in self._sound_buckets:
            return
        super().require_sound(folder)
        with ThreadPoolExecutor(_RACES) as pool:  # Side by side: SeaweedFS makes each loser wait a second.
            winners = set(pool.map(self._winners, [folder] * _RACES))
        if winners != {1}:
            raise InputError(
                f"{folder}: this store ignores `If-None-Match` when writes race, so two runs could overwrite "
                "each other's releases. Use Amazon S3, MinIO, or SeaweedFS 4.18 or later."
            )
        self._sound_buckets.add(bucket)

    def _winners(self, folder: str) -> int:
        """How many of several simultaneous writers are told that they created one new object."""
        probe, create = posixpath.join(folder, f".{uuid.uuid4().hex}.partial"), super().create_if_absent
        with ThreadPoolExecutor(_RACERS) as pool:
            winners = sum(pool.map(create, [probe] * _RACERS, [b"probe"] * _RACERS))
        with self.request(probe):
            self.files.rm_file(probe)
        return winners


def _code(error: BaseException) -> str | None:
    """S3's name for the error. s3fs keeps the client's own as the cause."""
    cause = error.__cause__
    return cause.response["Error"].get("Code") if isinstance(cause, boto_errors.ClientError) else None
