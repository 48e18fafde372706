"""A stored file as a stream of UTF-8 bytes, whatever its compression, encoding and line ends."""

import codecs
import contextlib
from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa

from clickrank import storage
from clickrank.errors import DataError

# The parallel zstd tool starts its files with a skippable frame.
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\x50\x2a\x4d\x18": "zstd"}
# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


def compression_of(head: bytes) -> str | None:
    return next((name for magic, name in _COMPRESSIONS.items() if head.startswith(magic)), None)


def encoding_shown_by(head: bytes) -> str | None:
    """By a byte-order mark, or by the zero bytes that UTF-16 puts beside ASCII."""
    for mark, name in _MARKS.items():
        if head.startswith(mark):
            return name
    even, odd = head[:512:2], head[1:512:2]
    for zeros, others, name in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > len(zeros) / 2 and others.count(0) < len(others) / 10:
            return name
    return None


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
        self._file, self._compression, self._encoding = file, compression, encoding
        self._carriage_returns, self._stop = carriage_returns, stop
        self._after_return = False
        self._stream = pa.CompressedInputStream(file, compression) if compression else file
        self._decoder = None if encoding == "utf-8" else codecs.getincrementaldecoder(encoding)()
        self._fault: Damaged | None = None

    def read(self, size: int) -> bytes:
        """About `size` bytes, and none only at the end."""
        while True:
            if self._fault:
                raise self._fault
            raw = self._read_raw(size)
            text = self._newlines(self._decode(raw))
            if text or not (raw or self._fault):
                return text

    def _read_raw(self, size: int) -> bytes:
        if self._stop is not None:
            wanted = max(0, min(size, self._stop - self._file.tell()))
            raw = self._file.read(wanted)
            if wanted and not raw:
                raise Damaged("the file shrank while it was read. Run again when it is complete")
            return raw
        try:
            return self._stream.read(size)
        except OSError as error:
            if not self._compression or error.errno:
                raise
            raise Damaged(
                f"the {self._compression} data is truncated or damaged from about here on "
                f"({str(error).strip()}). Copy the file again"
            ) from error

    def _decode(self, raw: bytes) -> bytes:
        if self._decoder is None:
            return raw
        try:
            return self._decoder.decode(raw, final=not raw).encode()
        except UnicodeError as error:
            # The text before the fault goes out first, so that the fault gets its line number.
            self._fault = Damaged(f"the text is cut off, or is not {self._encoding}. Check data.encoding")
            before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            return before.decode(self._encoding, "replace").encode(errors="replace")

    def _newlines(self, text: bytes) -> bytes:
        if not self._carriage_returns or not text:
            return text
        kept = text.removeprefix(b"\n") if self._after_return else text
        self._after_return = text.endswith(b"\r")
        return kept.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
