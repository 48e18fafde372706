"""A stored file as a stream of UTF-8 bytes, whatever its compression, encoding and line ends."""

import codecs
import contextlib
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, BinaryIO

import pyarrow as pa

from clickrank import storage
from clickrank.errors import DataError

# The parallel zstd tool starts its files with a skippable frame.
_COMPRESSIONS = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x50\x2a\x4d\x18": "zstd",
    b"PK\x03\x04": "zip",
}
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, UnicodeDecodeError)


def compression_of(head: bytes) -> str | None:
    return next((name for magic, name in _COMPRESSIONS.items() if head.startswith(magic)), None)


@contextlib.contextmanager
def opened(uri: str) -> Iterator[BinaryIO]:
    try:
        stream = storage.open_read(uri)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise DataError(f"{uri}: cannot be read: {error.strerror or error}.") from error
    with stream:
        yield stream


class Damaged(Exception):
    """The stream cannot go on. Whoever counts its lines adds the place."""

    def __init__(self, reason: str, lines: int = 0) -> None:
        super().__init__(reason)
        self.lines = lines
        """Whole lines before the fault that the stream has not handed out."""


def _only_member(file: BinaryIO) -> IO[bytes]:
    """The one table in a zip archive."""
    try:
        archive = zipfile.ZipFile(file)
        # macOS adds hidden files of its own.
        names = [name for name in archive.namelist() if not re.search(r"(?:^|/)(?:\.|__MACOSX/|$)", name)]
        if "[Content_Types].xml" in names or "mimetype" in names:
            raise Damaged("this is an Excel workbook or another document. Export it as Parquet or CSV")
        if len(names) != 1:
            raise Damaged(f"this is a zip archive of {len(names)} files. Unpack it, and name the logs in it")
        return archive.open(names[0])
    except (*_ZIP_ERRORS, RuntimeError) as error:  # The last is for an encrypted archive.
        raise Damaged(f"this zip archive cannot be read ({error}). Copy it again, or unpack it") from None


class ByteStream:
    """Reads from the file's current position, up to byte `stop` where that is given."""

    def __init__(
        self,
        file: BinaryIO,
        compression: str | None,
        encoding: str = "utf-8",
        *,
        carriage_returns: bool = False,
        stop: int | None = None,
    ) -> None:
        self._file, self._compression, self._encoding, self._stop = file, compression, encoding, stop
        self._stream: IO[bytes] = file
        if compression:
            is_zip = compression == "zip"
            self._stream = _only_member(file) if is_zip else pa.CompressedInputStream(file, compression)
        # Bytes that are no UTF-8 pass as they are, and make their rows bad.
        self._errors = "surrogateescape" if encoding == "utf-8" else "strict"
        decoder = codecs.getincrementaldecoder(encoding)(self._errors)
        as_stored = encoding == "utf-8" and not carriage_returns
        self._decoder = None if as_stored else io.IncrementalNewlineDecoder(decoder, carriage_returns)

    def read(self, size: int) -> bytes:
        """About `size` bytes, and none only at the end."""
        while self._decoder:
            raw = self._read_raw(size)
            try:
                text = self._decoder.decode(raw, final=not raw).encode(errors=self._errors)
            except UnicodeError as error:
                lines = error.object[: error.start].count(b"\n") if type(error) is UnicodeDecodeError else 0
                reason = f"the text is cut off, or is not {self._encoding}. Check data.encoding"
                raise Damaged(reason, lines) from None
            if text or not raw:
                return text
        return self._read_raw(size)

    def _read_raw(self, size: int) -> bytes:
        if self._stop is not None:
            wanted = max(0, min(size, self._stop - self._file.tell()))
            raw = self._file.read(wanted)
            if wanted and not raw:
                raise Damaged("the file shrank while it was read. Run again when it is complete")
            return raw
        try:
            return self._stream.read(size)
        except (OSError, *_ZIP_ERRORS) as error:
            if not self._compression or getattr(error, "errno", None):
                raise
            raise Damaged(
                f"the {self._compression} data is truncated or damaged from about here on "
                f"({str(error).strip()}). Copy the file again"
            ) from error
