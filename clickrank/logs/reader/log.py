"""From a path to chunks, and from chunks to rows."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs.reader.chunk import Binding, Chunk
from clickrank.logs.reader.files import find_files
from clickrank.logs.reader.formats import identify
from clickrank.logs.reader.header import split_header
from clickrank.logs.reader.layout import Layout
from clickrank.logs.reader.names import bind_names, count_known, optional_kinds
from clickrank.logs.reader.parquet import parquet_layout, read_parquet, read_parquet_columns, split_parquet
from clickrank.logs.reader.parsed import Parsed
from clickrank.logs.reader.places import bind_places, suits
from clickrank.logs.reader.sample import Sample, take_sample
from clickrank.logs.reader.text import read_text
from clickrank.schema.columns import CRITEO_COLUMNS, Column

CHUNK_BYTES = 32 << 20
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+")


def _sample(uri: str, data: DataConfig) -> Sample:
    layout = identify(uri, data)
    if layout.format == "tfrecord":
        raise DataError(f"{uri}: this is a TFRecord file, which only `run` and `score` read.")
    if layout.format == "parquet":
        return Sample(parquet_layout(layout), [])
    return split_header(take_sample(layout, data), data)


def _as_criteo(sample: Sample, data: DataConfig) -> Layout | None:
    layout = sample.layout
    if layout.header is not None:
        inputs = CRITEO_COLUMNS[1:]
        return layout if count_known(layout.header, inputs) == len(inputs) else None
    if abs(layout.fields - len(CRITEO_COLUMNS)) > 1:
        return None
    try:
        layout, bound = bind_places(sample, data.model_copy(update={"columns": CRITEO_COLUMNS}), False, False)
    except DataError:
        return None
    return layout if suits(sample.rows, [column for column, _ in bound], bound[0][1]) else None


def sniff(uri: str, data: DataConfig) -> Layout:
    """The layout of a file whose columns need not be the config's."""
    sample = _sample(uri, data)
    criteo = _as_criteo(sample, data)
    return replace(criteo, is_criteo=True) if criteo else sample.layout


def read_columns(layout: Layout, data: DataConfig) -> Iterator[Parsed]:
    """Every column under `layout.names`: trimmed text, null where empty. Parquet keeps its own types."""
    if layout.format == "parquet":
        return read_parquet_columns(layout)
    columns = tuple((Column.model_construct(name=n, kind="key"), at) for at, n in enumerate(layout.names))
    return read_text(Chunk(layout, data, columns, scoring=False, size=layout.size))


def _refuse_grouping_points(sample: Sample, columns: Binding) -> None:
    """`1.234` among whole numbers, all below a thousand, is more likely 1234."""
    for column, place in columns:
        if column.kind not in ("dense", "weight"):
            continue
        cells = [(row.cells[place], row.line) for row in sample.rows if place < len(row.cells)]
        pointed = [(cell, line) for cell, line in cells if "." in cell]
        whole = [cell for cell, _ in cells if cell.lstrip("+-").isdigit()]
        likely = len(pointed) >= (1 if sample.layout.delimiter == ";" else 3) and whole
        if likely and all(_GROUPED.fullmatch(c) for c, _ in pointed) and max(map(len, whole)) <= 3:
            cell, line = pointed[0]
            raise DataError(
                f"{sample.layout.uri}:{line}: {column.name} is {cell!r}, where the point may group "
                "thousands. If so, set data.decimal: ',' and data.thousands: '.'. "
                "If not, set data.decimal: '.'."
            )


def plan_chunks(
    uri: str,
    data: DataConfig,
    *,
    need_label: bool = True,
    scoring: bool = False,
    chunk_bytes: int = CHUNK_BYTES,
) -> list[Chunk]:
    """One file's chunks, in order. Raises for what is wrong with the file as a whole.

    With `scoring`, only the model's inputs must be there, and a row's label and weight may be null.
    """
    need_label = need_label and not scoring
    sample = _sample(uri, data)
    if sample.layout.header is None:
        layout, columns = bind_places(sample, data, need_label, scoring)
    else:
        layout, columns = sample.layout, bind_names(sample.layout, data, optional_kinds(need_label, scoring))
    if data.decimal is None:
        _refuse_grouping_points(sample, columns)
    whole = Chunk(layout, data, columns, scoring, layout.size)
    if layout.format == "parquet":
        return split_parquet(whole, chunk_bytes)
    if layout.compression or layout.encoding != "utf-8" or layout.carriage_returns:
        return [whole]
    return [
        replace(whole, start=start, end=start + chunk_bytes, size=min(chunk_bytes, layout.size - start))
        for start in range(layout.skip_bytes, layout.size, chunk_bytes)
    ]


def read_chunk(chunk: Chunk) -> Iterator[Parsed]:
    """In bounded memory, on one thread. A chunk may give nothing: the one before it then has its rows."""
    return read_parquet(chunk) if chunk.layout.format == "parquet" else read_text(chunk)


def read_file(chunks: Iterable[Chunk], read: Callable[[Chunk], Iterator[Parsed]]) -> Iterator[Parsed]:
    """The chunks of one file, with lines counted from its start."""
    done = 0
    for chunk in chunks:
        before = done
        for parsed in read(chunk):
            yield parsed.shifted(before)
            done += parsed.lines


def read_log(path: str, data: DataConfig, *, need_label: bool = True) -> Iterator[Parsed]:
    """All the files of a log, in order."""
    for uri in find_files(path):
        yield from read_file(plan_chunks(uri, data, need_label=need_label), read_chunk)
