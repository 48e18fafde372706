"""Works out how each file of a log is laid out, and cuts it into chunks. A worker only reads a chunk."""

import contextlib
import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs.reader.chunk import Binding, Chunk
from clickrank.logs.reader.columnar import columnar_layout, split_columnar
from clickrank.logs.reader.delta import deleted_rows
from clickrank.logs.reader.files import is_part
from clickrank.logs.reader.formats import identify
from clickrank.logs.reader.header import is_numbering, split_header
from clickrank.logs.reader.jsonl import SAMPLE_LINES, jsonl_layout
from clickrank.logs.reader.layout import EmptyFileError, Layout, NoRowsError
from clickrank.logs.reader.names import (
    bind_names,
    bind_requests,
    count_known,
    criteo_names,
    optional_kinds,
    with_lacking,
    with_unseen,
)
from clickrank.logs.reader.places import bind_places, suits, suits_cell
from clickrank.logs.reader.sample import Sample, read_head, take_sample, usual_width
from clickrank.schema.columns import COMPARED_KINDS, CRITEO_COLUMNS, NUMBER_KINDS

CHUNK_BYTES = 32 << 20
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+")


def _sample(layout: Layout, data: DataConfig) -> Sample:
    if layout.format == "tfrecord":
        raise DataError(f"{layout.uri}: this is a TFRecord file, which only `run` and `score` read.")
    if layout.format == "jsonl":
        head, returns = read_head(layout, SAMPLE_LINES)
        return Sample(jsonl_layout(replace(layout, carriage_returns=returns), head), [])
    if layout.format == "text":
        return split_header(take_sample(layout, data), data)
    return Sample(columnar_layout(layout), [])


def _as_criteo(sample: Sample, data: DataConfig) -> Layout | None:
    layout = sample.layout
    if layout.header is not None:
        inputs, renamed = CRITEO_COLUMNS[1:], criteo_names(layout.names)
        # One run of placeholders says too little: any table of 40 columns may have those.
        stems = {name.rstrip("0123456789") for name, new in renamed.items() if new != "label"}
        return layout if len(stems) == 2 or count_known(layout.header, inputs) == len(inputs) else None
    if abs(layout.fields - len(CRITEO_COLUMNS)) > 1:
        return None
    try:
        layout, bound = bind_places(sample, data.model_copy(update={"columns": CRITEO_COLUMNS}), False, False)
    except DataError:
        return None
    return layout if suits(sample.rows, [column for column, _ in bound], bound[0][1]) else None


def sniff(uri: str, data: DataConfig) -> Layout:
    """The layout of a file whose columns need not be the config's."""
    sample = _sample(identify(uri, data), data)
    criteo = _as_criteo(sample, data)
    return replace(criteo, is_criteo=True) if criteo else sample.layout


def sniff_log(uris: Sequence[str], data: DataConfig) -> Layout:
    """`sniff`, of the first of these files that has rows."""
    for uri in uris[:-1]:
        with contextlib.suppress(NoRowsError):
            return sniff(uri, data)
    return sniff(uris[-1], data)


def _refuse_grouping_points(sample: Sample, columns: Binding) -> None:
    """`1.234` among whole numbers, all below a thousand, is more likely 1234."""
    for column, place in columns:
        if column.kind not in NUMBER_KINDS or column.is_binary:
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


def _laid_out_like(first: Chunk, layout: Layout) -> Sample | None:
    """The file's rows under the layout that `first` has, if its top shows that it has that layout too."""
    known, data = first.layout, first.data
    plain = known.format == layout.format == "text" and known.skip_lines <= 1 and not known.spare_field
    if (
        not plain
        or known.warnings
        or known.requests
        or list(dict(known.folders)) != list(dict(layout.folders))
    ):
        return None
    sample = take_sample(layout, data.model_copy(update={"delimiter": known.delimiter}))
    rows = sample.rows[bool(known.header_text) :]
    if not rows or rows[0].line != known.skip_lines + 1 or usual_width(rows) != known.fields:
        return None
    top = sample.rows[0]
    if known.header_text:
        alike = top.text == known.header_text and known.header is not None
    else:
        # A first field that is not read could as well be a label as an index.
        alike = len(top.cells) == known.fields and any(place == 0 for _, place in first.stored)
        alike = alike and not count_known(top.cells, data.columns) and not is_numbering(top)
        alike = alike and all(suits_cell(top.cells[place], column) for column, place in first.stored)
    own = ("uri", "size", "compression", "encoding", "folders", "carriage_returns")
    layout = replace(known, **{key: getattr(sample.layout, key) for key in own}, skip_bytes=rows[0].offset)
    return Sample(layout, rows) if alike else None


def _bind(
    layout: Layout, data: DataConfig, need_label: bool, scoring: bool, may_lack: Collection[str]
) -> tuple[Sample, Binding]:
    sample = _sample(layout, data)
    optional = optional_kinds(need_label, scoring)
    if data.requests:
        lacking = () if data.requests.form == "objects" else may_lack
        if found := bind_requests(with_lacking(sample.layout, data, lacking), data, optional):
            return Sample(found[0], []), found[1]
    if sample.layout.header is None:
        layout, columns = bind_places(sample, data, need_label, scoring)
    else:
        # In JSON Lines any input may be absent from the first rows, and come later.
        layout = with_unseen(sample.layout, data) if layout.format == "jsonl" else sample.layout
        layout = with_lacking(layout, data, may_lack) if may_lack else layout
        columns = bind_names(layout, data, optional)
    return Sample(layout, sample.rows), columns


def _cut(whole: Chunk, chunk_bytes: int) -> list[Chunk]:
    layout = whole.layout
    if layout.format in ("parquet", "orc"):
        return split_columnar(whole, chunk_bytes)
    if layout.compression or layout.encoding != "utf-8" or layout.carriage_returns:
        return [whole]
    total = max(layout.size - layout.skip_bytes, 1)
    size = math.ceil(total / math.ceil(total / chunk_bytes))  # Equal chunks keep the workers equally busy.
    return [
        replace(whole, start=start, end=start + size, size=min(size, layout.size - start))
        for start in range(layout.skip_bytes, layout.size, size)
    ]


def plan_log(
    uris: Sequence[str],
    data: DataConfig,
    *,
    need_label: bool = True,
    scoring: bool = False,
    chunk_bytes: int = CHUNK_BYTES,
    may_lack: Collection[str] = (),
    plan_tfrecord: Callable[[Layout, DataConfig, bool, bool], Chunk] | None = None,
) -> list[Chunk]:
    """The chunks of these files, in order. Raises for what is wrong with a file as a whole.

    The first file's layout is guessed, and passed on to each file that starts as it does. Files with no
    rows are left out; `NoRowsError` is raised if all are so.

    Args:
        scoring: Only the model's inputs must be there, and a row's label, weight and time may be null.
        may_lack: Inputs that a file with a header need not name. They are then missing, with a warning.
        plan_tfrecord: Plans a TFRecord file. Without it such a file is refused.
    """
    need_label = need_label and not scoring
    may_lack = [*may_lack, *(column.name for column in data.of_kind(*COMPARED_KINDS) if not scoring)]
    chunks: list[Chunk] = []
    no_rows, deleted = None, deleted_rows(uris)
    for uri in uris:
        try:
            layout = replace(identify(uri, data), deleted=deleted.get(uri, b""))
            if layout.format == "tfrecord" and plan_tfrecord:
                chunks.append(plan_tfrecord(layout, data, need_label, scoring))
                continue
            if chunks and (sample := _laid_out_like(chunks[0], layout)):
                columns = chunks[0].columns
            else:
                sample, columns = _bind(layout, data, need_label, scoring, may_lack)
        except NoRowsError as error:
            # A file without even a header is more likely a failed export, unless a job wrote it as a part.
            if isinstance(error, EmptyFileError) and not is_part(uri):
                raise
            no_rows = no_rows or error
            continue
        whole = Chunk(sample.layout, data, columns, scoring, layout.size)
        if data.decimal is None:
            _refuse_grouping_points(sample, whole.stored)
        chunks += _cut(whole, chunk_bytes)
    if no_rows and not chunks:
        raise no_rows
    return chunks


def plan_chunks(uri: str, data: DataConfig, **options: Any) -> list[Chunk]:
    """`plan_log` for one file, with its options. An empty part of a data set has no chunks."""
    try:
        return plan_log([uri], data, **options)
    except NoRowsError:
        if is_part(uri):
            return []
        raise
