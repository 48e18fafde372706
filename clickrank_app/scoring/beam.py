"""Scores chunks on a Beam runner. Each becomes a numbered part, so the order survives any schedule."""

import contextlib
import json
import uuid
from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import DataError
from clickrank.logs.reader import Chunk
from clickrank.schema.task import Task
from clickrank_app.scoring.rows import Scored, score_chunk, scored_schema
from components.beam_options import for_each, run_beam
from pipeline.platforms import open_platform


def _part(folder: str, number: int) -> str:
    return storage.join(folder, f"{number:08d}.arrow")


def _write_part(numbered: tuple[int, Chunk], model_dir: str, keys: Sequence[str], folder: str) -> None:
    from transforms.scorer import Scorer  # Only workers need TensorFlow.

    number, chunk = numbered
    part, scorer = _part(folder, number), Scorer.shared(model_dir)
    schema = scored_schema(keys, scorer.outputs, Task.of(chunk.data.columns))
    try:
        with storage.open_write(part) as stream, pa.ipc.new_stream(stream, schema) as writer:
            for scored in score_chunk(chunk, scorer, keys):
                sample = scored.sample.schema.serialize(), scored.sample.serialize()
                metadata = dict(zip(("schema", "sample"), map(bytes, sample), strict=True))
                writer.write_batch(scored.rows, {"scored": json.dumps(scored[1:-1]), **metadata})
    except DataError as error:
        # A runner would retry it in vain, and then bury the message in its own.
        storage.write_bytes(part + ".error", str(error).encode(errors="backslashreplace"))


def _read_part(part: str) -> Iterator[Scored]:
    if storage.is_file(part + ".error"):
        raise DataError(storage.read_bytes(part + ".error").decode())
    with storage.open_read(part) as stream, pa.ipc.open_stream(stream) as batches:
        for rows, metadata in batches.iter_batches_with_custom_metadata():
            schema = pa.ipc.read_schema(pa.py_buffer(metadata["schema"]))
            lines, size, warnings = json.loads(metadata["scored"])
            yield Scored(rows, lines, size, warnings, pa.ipc.read_record_batch(metadata["sample"], schema))


@contextlib.contextmanager
def scored_on_beam(
    config: Config, chunks: Sequence[Chunk], model_dir: str, keys: Sequence[str]
) -> Iterator[Callable[[int], Iterator[Scored]]]:
    """Gives a function from a chunk's number to its scores."""
    folder = storage.join(config.workdir, "scoring", uuid.uuid4().hex)
    try:
        with run_beam(open_platform(config).beam_args()) as pipeline:
            for_each(pipeline, "Score", list(enumerate(chunks)), _write_part, model_dir, keys, folder)
        yield lambda number: _read_part(_part(folder, number))
    finally:
        storage.remove(folder)
