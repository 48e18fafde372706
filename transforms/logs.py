"""The log reader, and the one format that it leaves to TensorFlow: TFRecord."""

from collections.abc import Iterator

from clickrank.config.data import DataConfig
from clickrank.logs import reader
from clickrank.logs.reader import Chunk, Parsed
from clickrank.logs.reader.formats import identify
from clickrank.logs.reader.log import CHUNK_BYTES, read_file


def plan_chunks(
    uri: str,
    data: DataConfig,
    *,
    need_label: bool = True,
    scoring: bool = False,
    chunk_bytes: int = CHUNK_BYTES,
) -> list[Chunk]:
    layout = identify(uri, data)
    if layout.format != "tfrecord":
        return reader.plan_chunks(uri, data, need_label=need_label, scoring=scoring, chunk_bytes=chunk_bytes)
    from transforms.tfrecord_log import plan_tfrecord

    return [plan_tfrecord(layout, data, need_label, scoring)]


def read_chunk(chunk: Chunk) -> Iterator[Parsed]:
    if chunk.layout.format != "tfrecord":
        return reader.read_chunk(chunk)
    from transforms.tfrecord_log import read_tfrecord

    return read_tfrecord(chunk)


def read_log(path: str, data: DataConfig, *, need_label: bool = True) -> Iterator[Parsed]:
    for uri in reader.find_files(path):
        yield from read_file(plan_chunks(uri, data, need_label=need_label), read_chunk)
