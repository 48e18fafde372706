"""Formats that are not read: what each is called, and how to get a log out of it."""

import posixpath
import re

from clickrank.logs.reader.numbers import NUMBER

_UNPACK = "Unpack it, and name the files in it"
_RECOMPRESS = "Decompress it, or compress it with gzip or zstd"
_EXPORT = "Export it as Parquet, ORC, JSON Lines, CSV or TSV"
_BY_NAME = (
    "Convert it to a table with a column for each field. "
    "A list of id:value pairs can be one multi_hot column with weight_separator: ':'"
)
_TO_LINES = "Write one object to a line, as `jq -c '.[]'` and pandas' orient='records', lines=True do"
JSON_DOCUMENT = f"one JSON document, not JSON Lines. {_TO_LINES}"

_BY_START = {
    rb"\xd0\xcf\x11\xe0": f"an Excel workbook. {_EXPORT}",
    rb"PK\x05\x06": "an empty zip archive. Export it again",
    rb".{257}ustar[\0 ]": f"a tar archive. {_UNPACK}",
    rb"7z\xbc\xaf": f"a 7z archive. {_UNPACK}",
    rb"Rar!\x1a\x07": f"a RAR archive. {_UNPACK}",
    rb"\xfd7zXZ\0": f"compressed with xz. {_RECOMPRESS}",
    rb"\x5d\0\0..\xff{8}|LZIP\x01": f"compressed with LZMA. {_RECOMPRESS}",
    rb"BZh[1-9](?:1AY|\x17rE)": f"compressed with bzip2. {_RECOMPRESS}",
    rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18": f"compressed with LZ4. {_RECOMPRESS}",
    rb"\xff\x06\0\0sNaPpY|\x82SNAPPY": f"compressed with Snappy. {_RECOMPRESS}",
    rb"\x89LZO": f"compressed with LZO. {_RECOMPRESS}",
    rb"\x1f\x9d": f"compressed with Unix compress (.Z). {_RECOMPRESS}",
    rb"x[\x9c\xda][^\n]*[\0-\x08]": f"compressed with zlib (deflate). {_RECOMPRESS}",
    rb"ARROW1|FEA1.*\0|\xff\xff\xff\xff": f"an Arrow (Feather) file. {_EXPORT}",
    rb"Obj\x01": f"an Avro file. {_EXPORT}",
    rb"SEQ[\x04-\x06]|RCF\x01": f"a Hadoop SequenceFile or RCFile. {_EXPORT}",
    rb"SQLite format 3\0": f"a SQLite database. {_EXPORT}",
    rb"\x89HDF": f"an HDF5 file. {_EXPORT}",
    rb"\x93NUMPY": f"a NumPy array file. {_EXPORT}",
    rb"\x80[\x02-\x05][\x95c}\](]": f"a Python pickle. {_EXPORT}",
    rb"%PDF-": f"a PDF file. {_EXPORT}",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the file with `git lfs pull`",
}
_BY_SUFFIX = {".snappy": "Snappy", ".br": "Brotli", ".lz4": "LZ4", ".lzma": "LZMA", ".deflate": "deflate"}
_TEXT_BY_START = {
    r"\s*(?:\[\s*\{|\[\s*\[|\{\s*\n)": JSON_DOCUMENT,
    r"(?i)\s*<(?:!DOCTYPE|html)": "a web page. Download the log again",
    r"\s*<\?xml": f"XML. {_EXPORT}",
}
_LEAD = rf"(?:{NUMBER}(?:,\d+)*(?::{NUMBER})? +(?:qid:\d+ +)?)?"
_BY_LINE = {
    rf"{_LEAD}(?:\d+:\d+:{NUMBER} +)*\d+:\d+:{NUMBER}": "libffm",
    rf"{_LEAD}(?:\d+:{NUMBER} +)*\d+:{NUMBER}(?: +#.*)?": "libsvm",
    # A space follows a namespace. Spaces around every bar make a table instead.
    rf"(?:(?:{NUMBER} +){{1,3}}[^\s|,]*|'\S+ ?)?\|(?:[^\s|,]+ +[^\s|].*| [^|]+[ :][^|]+| .* \|[^\s|].*)": (
        "Vowpal Wabbit"
    ),
}


def foreign_file(uri: str, head: bytes) -> str | None:
    """What a file is, and the way out, if its first bytes mark a format that is not read."""
    if what := next((what for start, what in _BY_START.items() if re.match(start, head, re.S)), None):
        return what
    # These start with no mark of their own.
    codec = _BY_SUFFIX.get(posixpath.splitext(uri)[1])
    return f"compressed with {codec}. {_RECOMPRESS}" if codec and not head.isascii() else None


def foreign_text(text: str, delimited: bool) -> str | None:
    """The same, from the start of the file as text. `delimited`: the config says that it is a table."""
    controls = re.findall(r"[\x00-\x08\x0e-\x1f]", text[:512])
    if len(set(controls)) > 12 or text.count("\0") > len(text) / 20:
        return (
            "not a text file: it has a compression or a binary format that is not read. "
            "Decompress it, or export it as Parquet or CSV"
        )
    if what := next((what for start, what in _TEXT_BY_START.items() if re.match(start, text)), None):
        return what
    # The last line may be cut off, and so may the last item of a long one.
    lines = text.split("\n")[:-1] or [text.rpartition(" ")[0]]
    lines = [line.strip() for line in lines[:20] if line.strip() and not line.startswith("#")]
    if delimited or not lines or " " not in lines[0]:
        return None
    for pattern, name in _BY_LINE.items():
        if sum(bool(re.fullmatch(pattern, line)) for line in lines) >= 0.7 * len(lines):
            return f"in {name}'s format. {_BY_NAME}"
    return None
