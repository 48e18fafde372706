"""What a command's `--out` may replace: its own earlier output, and nothing else without `--force`."""

import os
import re
from collections.abc import Callable, Iterable

from clickrank import storage
from clickrank.errors import InputError
from clickrank.logs.reader.stream import ByteStream, Damaged, compression_of

_GUARDED_IN_WORKDIR = r"/(ledger|releases|store|serving|pipeline)(?=/)"


def check_out(
    out: str, example: str, is_ours: Callable[[str], bool], force: bool = False, reads: Iterable[str] = ()
) -> None:
    """Raises `InputError` unless the command may write the file `out`. Call it before any work.

    Args:
        example: A fitting file name, for the message.
        is_ours: Given the URI of a file that is not empty, whether this command wrote it.
        force: Allows any file that is not in `reads`.
        reads: The command's inputs.
    """
    uri = storage.resolved(out)
    exists = storage.is_file(uri)
    if out.endswith("/") or (not exists and (os.path.exists(uri) or storage.children(uri))):
        raise InputError(f"--out: must name a file, such as {example}; {out!r} is a folder or a device.")
    if uri in map(storage.resolved, reads):
        raise InputError(f"--out {out} is among the files that this command reads. Choose another file.")
    if force:
        return
    for folder in re.finditer(_GUARDED_IN_WORKDIR, uri):
        if {"runs", "store"} <= set(storage.children(uri[: folder.start()])):
            raise InputError(f"--out {out} is inside a work folder's {folder[1]}/. Choose another place.")
    if exists and storage.stat(uri).size and not is_ours(uri):
        raise InputError(
            f"{out} exists, and may be your own work. Add --force to replace it, or choose another --out."
        )


def starts_like(pattern: bytes) -> Callable[[str], bool]:
    """An `is_ours` for text whose first megabyte, unpacked if it is compressed, matches `pattern`."""

    def matches(uri: str) -> bool:
        with storage.open_read(uri) as stream:
            compression = compression_of(stream.read(4))
            stream.seek(0)
            try:
                return bool(re.match(pattern, ByteStream(stream, compression).read(1 << 20), re.DOTALL))
            except Damaged:
                return False

    return matches
