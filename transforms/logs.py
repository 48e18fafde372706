"""The log reader, and the one format that it leaves to TensorFlow: TFRecord."""

import functools
from collections.abc import Iterator

from clickrank.config.data import DataConfig
from clickrank.logs import reader
from clickrank.logs.reader import Chunk, Layout, Parsed
from clickrank.logs.reader.log import read_file


def _plan_tfrecord(layout: Layout, data: DataConfig, need_label: bool, scoring: bool) -> Chunk:
    from transforms.tfrecord_log import plan_tfrecord

    return plan_tfrecord(layout, data, need_label, scoring)


plan_log = functools.partial(reader.plan_log, plan_tfrecord=_plan_tfrecord)
plan_chunks = functools.partial(reader.plan_chunks, plan_tfrecord=_plan_tfrecord)


def read_chunk(chunk: Chunk) -> Iterator[Parsed]:
    if chunk.layout.format != "tfrecord":
        return reader.read_chunk(chunk)
    from transforms.tfrecord_log import read_tfrecord

    return read_tfrecord(chunk)


def read_log(path: str, data: DataConfig, *, need_label: bool = True) -> Iterator[Parsed]:
    yield from read_file(plan_log(reader.find_files(path), data, need_label=need_label), read_chunk)
