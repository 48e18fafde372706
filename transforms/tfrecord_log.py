"""Logs of tf.Examples in TFRecord files, such as the Model Garden's multi-hot Criteo data."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import tensorflow as tf
from tfx_bsl.coders.example_coder import ExamplesToRecordBatchDecoder

from clickrank import storage
from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs.reader import Chunk, Layout, NoRowsError, Parsed
from clickrank.logs.reader.convert import convert
from clickrank.logs.reader.faults import Faults
from clickrank.logs.reader.names import bind_names, optional_kinds, with_unseen
from clickrank.logs.reader.stream import ByteStream, Damaged, opened

_BATCH_ROWS = 4096
_SAMPLE_BYTES = 16 << 20
_FRAME_BYTES = 16
_CRITEO_NAMES = {
    **{f"dense-feature-{number}": f"I{number}" for number in range(1, 14)},
    **{f"sparse-feature-{13 + number}": f"C{number}" for number in range(1, 27)},
}


@contextlib.contextmanager
def _local(layout: Layout, limit: int | None) -> Iterator[str]:
    """A plain local file with the records, or with at least their first `limit` bytes."""
    if not layout.compression and storage.can(layout.uri).open_by_path:
        yield os.path.abspath(layout.uri)
        return
    with opened(layout.uri) as file, tempfile.NamedTemporaryFile(prefix="clickrank-") as copy:
        source = ByteStream(file, layout.compression)
        try:
            while (limit is None or copy.tell() < limit) and (block := source.read(1 << 20)):
                copy.write(block)
        except Damaged as fault:
            raise DataError(f"{layout.uri}: {fault}.") from None
        copy.flush()
        yield copy.name


def _batches(path: str, uri: str, rows: int) -> Iterator[tuple[pa.RecordBatch, float]]:
    """Each batch has a list column for every feature in it, and comes with its share of the file."""
    done, size = 0, os.path.getsize(path)
    try:
        for records in tf.data.TFRecordDataset(path, buffer_size=1 << 20).batch(rows):
            stored = int(tf.reduce_sum(tf.strings.length(records))) + _FRAME_BYTES * len(records)
            yield ExamplesToRecordBatchDecoder().DecodeBatch(records.numpy().tolist()), stored / size
            done += len(records)
    except tf.errors.DataLossError:
        raise DataError(
            f"{uri}:{done + 1}: the TFRecord file is truncated or damaged within {rows:,} records of "
            "this one. Copy it again."
        ) from None
    except (RuntimeError, UnicodeDecodeError) as error:
        raise DataError(
            f"{uri}:{done + 1}: within {rows:,} records of this one, one is no tf.Example or changes the "
            f"type of a feature ({str(error)[:200]!a}). Write the file again."
        ) from None


def _features(batch: pa.RecordBatch, data: DataConfig) -> dict[str, pa.Array]:
    """By name; the reference's names give way to Criteo's unless the config uses them."""
    own = {column.name for column in data.columns}
    names = [name if name in own else _CRITEO_NAMES.get(name, name) for name in batch.schema.names]
    return dict(zip(names, batch.columns, strict=True))


def plan_tfrecord(layout: Layout, data: DataConfig, need_label: bool, scoring: bool) -> Chunk:
    """Records cannot be found from the middle of a file, so a file is one chunk."""
    with _local(layout, _SAMPLE_BYTES) as path:
        first = next(_batches(path, layout.uri, 256), None)
    if first is None:
        raise NoRowsError(f"{layout.uri}: the file has no records. Export it again, or remove it.")
    names = tuple(_features(first[0], data))
    layout = with_unseen(replace(layout, header=names, fields=len(names)), data)
    columns = bind_names(layout, data, optional_kinds(need_label, scoring))
    return Chunk(layout, data, columns, scoring, layout.size)


def read_tfrecord(chunk: Chunk) -> Iterator[Parsed]:
    names = [(chunk.layout.header or ())[place] for _, place in chunk.stored]
    unseen, done = set(names), 0
    with _local(chunk.layout, None) as path:
        for batch, share in _batches(path, chunk.uri, min(_BATCH_ROWS, chunk.max_rows)):
            features, rows = _features(batch, chunk.data), batch.num_rows
            unseen -= set(features)
            raw = [features.get(name, pa.nulls(rows)) for name in names]
            parsed = convert(chunk, raw, Faults(rows), rows)
            yield replace(parsed.shifted(done), size=round(chunk.size * share))
            done += rows
    if unseen and done:
        warnings = {
            f"{name}: no record has this feature, so it is missing throughout": done for name in unseen
        }
        yield Parsed(chunk.uri, parsed.rows[:0], parsed.bad[:0], 0, dict(sorted(warnings.items())))
