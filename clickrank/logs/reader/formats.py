"""Tells a file's format and compression from its first bytes."""

import json
import re
import struct

from clickrank import storage
from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs.reader.files import partitions_of
from clickrank.logs.reader.foreign import foreign_file, foreign_text
from clickrank.logs.reader.layout import EmptyFileError, Format, Layout
from clickrank.logs.reader.stream import ByteStream, Damaged, compression_of, opened

_HEAD_BYTES = 4096


def _binary_format(head: bytes) -> Format | None:
    if head.startswith(b"PAR1\x15") or (head.startswith(b"PAR1") and b"\0" in head):
        return "parquet"
    if head.startswith(b"ORC") and b"\0" in head:
        return "orc"
    # A small 64-bit length, its checksum, and then the tag with which a tf.Example starts.
    if len(head) > 12 and 0 < struct.unpack("<Q", head[:8])[0] < 1 << 24 and head[12] == 0x0A:
        return "tfrecord"
    return None


def identify(uri: str, data: DataConfig) -> Layout:
    """A layout with the file's format, compression, encoding and partitions. Raises for a format not read."""
    with opened(uri) as file:
        compression = compression_of(file.read(4))
        file.seek(0)
        try:
            head = ByteStream(file, compression).read(_HEAD_BYTES)
        except Damaged as fault:
            raise DataError(f"{uri}:1: {fault}.") from None
    if not head:
        raise EmptyFileError(uri)
    # Despite its module, this knows nothing of JSON: it tells UTF-8, UTF-16 and UTF-32 apart.
    encoding = data.encoding or json.detect_encoding(head).removesuffix("-sig")
    found = _binary_format(head)
    foreign = None if found else foreign_file(uri, head)
    if compression and (found in ("parquet", "orc") or compression_of(head)):
        foreign = f"compressed twice. Undo the outer {compression}"
    if not found:
        text = head.decode(encoding, "replace").removeprefix("\ufeff")
        foreign = foreign or foreign_text(text, delimited=data.delimiter is not None)
        found = "jsonl" if re.match(r'\s*\{\s*(?:"|\}\s*\n)', text) else "text"
    if foreign and data.format == "auto":
        raise DataError(f"{uri}: this is {foreign}.")
    return Layout(
        uri,
        found if data.format == "auto" else data.format,
        storage.stat(uri).size,
        compression,
        folders=partitions_of(uri),
        encoding=encoding,
    )
