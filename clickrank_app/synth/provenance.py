"""Tells a generated log, which `synth` may replace, from a real one. Their form is the same."""

import contextlib
import io
import itertools
import os
from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa

from clickrank import storage
from clickrank_app.profile.document import Profile
from clickrank_app.synth.writer import write_rows

_ATTRIBUTE = "user.clickrank.synth"


def _stamp(uri: str) -> bytes:
    """An attribute outlives a `cp` over its file, so it says which content it vouches for."""
    found = os.stat(uri)
    return f"1 {found.st_size} {found.st_mtime_ns}".encode()


def mark(uri: str) -> None:
    """Notes that the file was generated, where its storage has extended attributes."""
    with contextlib.suppress(OSError, AttributeError):
        os.setxattr(uri, _ATTRIBUTE, _stamp(uri))


def is_marked(uri: str) -> bool:
    """Whether the file is as `mark` found it."""
    with contextlib.suppress(OSError, AttributeError):
        return os.getxattr(uri, _ATTRIBUTE) == _stamp(uri)
    return False


class _Comparison(io.BytesIO):
    def __init__(self, existing: BinaryIO) -> None:
        self.existing, self.same = existing, True

    def write(self, content: Any) -> int:
        self.same &= self.existing.read(len(content)) == bytes(content)
        return len(content)


def would_write(uri: str, file_format: str, profile: Profile, batches: Iterator[pa.RecordBatch]) -> bool:
    """Whether the file holds just these rows, byte for byte. It stops at the first batch that differs."""
    with storage.open_read(uri) as existing:
        sink = _Comparison(existing)
        write_rows(sink, file_format, profile, itertools.takewhile(lambda _: sink.same, batches))
        return sink.same and not existing.read(1)
