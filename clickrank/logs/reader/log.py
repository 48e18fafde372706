"""From chunks to rows."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator

from clickrank.config.data import DataConfig
from clickrank.logs.reader.block import parse_block
from clickrank.logs.reader.chunk import Chunk
from clickrank.logs.reader.columnar import read_columnar, read_stored_columns
from clickrank.logs.reader.files import find_files
from clickrank.logs.reader.jsonl import parse_json_block
from clickrank.logs.reader.layout import Layout
from clickrank.logs.reader.parsed import Parsed
from clickrank.logs.reader.planning import plan_log
from clickrank.logs.reader.text import read_text
from clickrank.schema.columns import Column


def read_columns(layout: Layout, data: DataConfig) -> Iterator[Parsed]:
    """Every column under `layout.names`: trimmed text, null where empty. A typed format keeps its types."""
    if layout.format in ("parquet", "orc"):
        return read_stored_columns(layout)
    columns = tuple((Column.model_construct(name=n, kind="key"), at) for at, n in enumerate(layout.names))
    chunk = Chunk(layout, data, columns, scoring=False, size=layout.size)
    return read_text(
        chunk, functools.partial(parse_json_block, as_stored=True) if layout.typed else parse_block
    )


def read_chunk(chunk: Chunk) -> Iterator[Parsed]:
    """In bounded memory, on one thread. A chunk may give nothing: the one before it then has its rows."""
    if chunk.layout.format in ("parquet", "orc"):
        return read_columnar(chunk)
    return read_text(chunk, parse_json_block if chunk.layout.typed else parse_block)


def read_file(chunks: Iterable[Chunk], read: Callable[[Chunk], Iterator[Parsed]]) -> Iterator[Parsed]:
    """The chunks of one file or of several, with lines counted from the start of each."""
    for _, of_file in itertools.groupby(chunks, lambda chunk: chunk.uri):
        done = 0
        for chunk in of_file:
            before = done
            for parsed in read(chunk):
                yield parsed.shifted(before)
                done += parsed.lines


def read_log(path: str, data: DataConfig, *, need_label: bool = True) -> Iterator[Parsed]:
    """All the files of a log, in order."""
    yield from read_file(plan_log(find_files(path), data, need_label=need_label), read_chunk)
