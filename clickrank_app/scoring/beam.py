"""Scores chunks on a Beam runner. Each becomes a numbered part, so the order survives any schedule."""

import contextlib
import json
import uuid
from collections.abc import Callable, Iterator, Sequence

import apache_beam as beam
import pyarrow as pa
from apache_beam.utils.shared import Shared
from components.beam_options import beam_args, run_beam

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import DataError
from clickrank.reader import Chunk
from clickrank_app.scoring.rows import Scored, score_chunk, scored_schema


def _part(folder: str, number: int) -> str:
    return storage.join(folder, f"{number:08d}.arrow")


class _ScoreChunks(beam.DoFn):
    def __init__(self, model_dir: str, keys: Sequence[str], folder: str) -> None:
        self._model_dir, self._keys, self._folder = model_dir, keys, folder
        self._shared = Shared()

    def setup(self) -> None:
        from transforms.scorer import Scorer

        self._scorer = self._shared.acquire(lambda: Scorer(self._model_dir))

    def process(self, numbered: tuple[int, Chunk]) -> None:
        number, chunk = numbered
        part, schema = _part(self._folder, number), scored_schema(self._keys)
        try:
            with storage.open_write(part) as stream, pa.ipc.new_stream(stream, schema) as writer:
                for scored in score_chunk(chunk, self._scorer, self._keys):
                    writer.write_batch(scored.rows, custom_metadata={"scored": json.dumps(scored[1:])})
        except DataError as error:
            # A runner would retry it in vain, and then bury the message in its own.
            storage.write_bytes(part + ".error", str(error).encode(errors="backslashreplace"))


def _read_part(part: str) -> Iterator[Scored]:
    if storage.is_file(part + ".error"):
        raise DataError(storage.read_bytes(part + ".error").decode())
    with storage.open_read(part) as stream, pa.ipc.open_stream(stream) as batches:
        for rows, metadata in batches.iter_batches_with_custom_metadata():
            yield Scored(rows, *json.loads(metadata["scored"]))


@contextlib.contextmanager
def scored_on_beam(
    config: Config, chunks: Sequence[Chunk], model_dir: str, keys: Sequence[str]
) -> Iterator[Callable[[int], Iterator[Scored]]]:
    """Gives a function from a chunk's number to its scores."""
    folder = storage.join(config.workdir, "scoring", uuid.uuid4().hex)
    try:
        with run_beam(beam_args(config)) as pipeline:
            numbered = pipeline | "Chunks" >> beam.Create(list(enumerate(chunks)))
            _ = numbered | "Score" >> beam.ParDo(_ScoreChunks(model_dir, keys, folder))
        yield lambda number: _read_part(_part(folder, number))
    finally:
        storage.remove(folder)
