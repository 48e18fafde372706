"""Reads a chunk of a TSV, CSV or JSON Lines file, block by block."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import BinaryIO

from clickrank.errors import DataError
from clickrank.logs.reader.chunk import Chunk
from clickrank.logs.reader.parsed import Parsed
from clickrank.logs.reader.records import MAX_LINE_BYTES, Dialect
from clickrank.logs.reader.stream import ByteStream, Damaged, opened

BLOCK_BYTES = 4 << 20
_TWICE_ENCODED = b"\xc3\x83\xc2"
LONG_LINE = f"the line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB. Check that this is a log"


def _cut(file: BinaryIO, chunk: Chunk, offset: int) -> int | None:
    """The start of the first line from `offset` on, or None if that may be inside a quoted field.

    A record has a bounded length, so that many bytes before the cut settle it.
    """
    layout = chunk.layout
    if offset <= layout.skip_bytes or offset >= layout.size:
        return max(layout.skip_bytes, min(offset, layout.size))
    start = max(layout.skip_bytes, offset - 1 - MAX_LINE_BYTES)
    file.seek(start)
    before = file.read(offset - 1 - start) + file.readline(MAX_LINE_BYTES + 1)
    cut = min(start + len(before), layout.size)
    if cut < layout.size and not before.endswith(b"\n"):
        return None
    return None if layout.dialect.opens_a_field(before) else cut


def _extent(file: BinaryIO, chunk: Chunk, end: int) -> tuple[int, int] | None:
    """Where a cut is unsafe, the chunk before it reads on and the chunk after it reads nothing."""
    start = _cut(file, chunk, chunk.start)
    if start is None:
        return None
    while (stop := _cut(file, chunk, end)) is None:
        end += chunk.size
    return start, stop


def long_line(block: bytes) -> int | None:
    """Where the first line over the limit starts."""
    start = 0
    while len(block) - start > MAX_LINE_BYTES:
        end = block.rfind(b"\n", start, start + MAX_LINE_BYTES)
        if end < 0:
            return start
        start = end + 1
    return None


def _blocks(source: ByteStream, dialect: Dialect, skip: int) -> Iterator[bytes]:
    """Whole records, each with a line end."""
    rest = b""
    while more := source.read(BLOCK_BYTES):
        block, skip = rest + more[skip:], max(0, skip - len(more))
        if (start := long_line(block)) is not None:
            yield block[:start]
            raise Damaged(LONG_LINE)
        end = dialect.settled(block)
        yield block[:end]
        rest = block[end:]
    if rest:
        yield rest if rest.endswith(b"\n") else rest + b"\n"


def _lines_before(file: BinaryIO, offset: int) -> int:
    file.seek(0)
    sizes = (min(BLOCK_BYTES, offset - start) for start in range(0, offset, BLOCK_BYTES))
    return sum(file.read(size).count(b"\n") for size in sizes)


def read_text(chunk: Chunk, parse_block: Callable[[bytes, Chunk], Iterator[Parsed]]) -> Iterator[Parsed]:
    """The chunk's blocks as `parse_block` reads them, with lines counted from the chunk's start."""
    layout = chunk.layout
    first = chunk.start <= layout.skip_bytes
    with opened(chunk.uri) as file:
        start, stop = 0, None
        if chunk.end is not None:
            if (extent := _extent(file, chunk, chunk.end)) is None:
                return
            start, stop = extent
            file.seek(start)
        source = ByteStream(
            file, layout.compression, layout.encoding, carriage_returns=layout.carriage_returns, stop=stop
        )
        done, position = 0, 0 if first else start
        above, warnings = (layout.skip_lines, dict.fromkeys(layout.warnings, 1)) if first else (0, {})
        try:
            for block in filter(None, _blocks(source, layout.dialect, 0 if stop else layout.skip_bytes)):
                if layout.encoding != "utf-8" and (count := block.count(_TWICE_ENCODED)):
                    warnings[f"the text looks like UTF-8, and data.encoding is {layout.encoding}"] = count
                for parsed in parse_block(block, chunk):
                    yield replace(
                        parsed.shifted(done + above),
                        lines=parsed.lines + above,
                        warnings=warnings | parsed.warnings,
                        size=file.tell() - position,
                    )
                    done, position, above, warnings = done + above + parsed.lines, file.tell(), 0, {}
        except Damaged as fault:
            line = (0 if first else _lines_before(file, start)) + done + above + fault.lines + 1
            raise DataError(f"{chunk.uri}:{line}: {fault}.") from None
