"""Tells a file's format, compression and encoding from its first bytes."""

import struct

from clickrank import storage
from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs.reader.layout import Format, Layout
from clickrank.logs.reader.stream import ByteStream, Damaged, compression_of, encoding_shown_by, opened

_FOREIGN = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\xfd7zXZ\x00": "compressed with xz",
    b"7z\xbc\xaf": "a 7z archive",
    b"ARROW1": "an Arrow file",
    b"Obj\x01": "an Avro file",
    b"%PDF-": "a PDF file",
    b'{"': "JSON",
    b'[{"': "JSON",
    b"<!DOCTYPE": "a web page",
    b"version https://git-lfs": "a Git LFS pointer",
    **{b"BZh%d1AY" % level: "compressed with bzip2" for level in range(1, 10)},
}


def _is_tfrecord(head: bytes) -> bool:
    """A small 64-bit length, its checksum, and then the tag with which a tf.Example starts."""
    return len(head) > 12 and 0 < struct.unpack("<Q", head[:8])[0] < 1 << 24 and head[12] == 0x0A


def identify(uri: str, data: DataConfig) -> Layout:
    with opened(uri) as file:
        compression = compression_of(file.read(4))
        file.seek(0)
        try:
            head = ByteStream(file, compression).read(512)
        except Damaged as fault:
            raise DataError(f"{uri}:1: {fault}.") from None
    if not head:
        raise DataError(f"{uri}: the file is empty. Export it again, or remove it.")
    found: Format = (
        "parquet" if head.startswith(b"PAR1\x15") else "tfrecord" if _is_tfrecord(head) else "text"
    )
    found = "parquet" if head.startswith(b"PAR1") and b"\0" in head else found
    foreign = next((what for magic, what in _FOREIGN.items() if head.startswith(magic)), None)
    foreign = "a tar archive" if head[257:263] in (b"ustar\0", b"ustar ") else foreign
    if compression and (found == "parquet" or compression_of(head)):
        foreign = "compressed twice"
    if foreign and data.format == "auto":
        raise DataError(f"{uri}: this is {foreign}. Give Parquet, or TSV or CSV (plain, gzip or zstd).")
    encoding = encoding_shown_by(head) or data.encoding or "utf-8"
    size = storage.stat(uri).size
    return Layout(uri, found if data.format == "auto" else data.format, size, compression, encoding=encoding)
