"""What the Trainer step hands to training, here or on another machine, and what it gets back."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import ClickrankError
from clickrank.schema.batch import Batch
from clickrank.storage.documents import Document

RESULT_FILE = "result.json"
HELD_FILE = "held.txt"
"""Why training diverged. Vertex AI reports every exit code but 0 as a failure, so a hold is told here."""
STATE_DIR = "state"
TENSORBOARD_DIR = "tensorboard"


class Shard(BaseModel):
    """Transformed rows in one Arrow file. Parquet would take longer to write than the rows take to make."""

    uri: str
    rows: int

    def write(self, batches: Sequence[Batch]) -> None:
        table = pa.Table.from_batches(
            [pa.record_batch({name: as_lists(x) for name, x in batch.items()}) for batch in batches]
        )
        with storage.open_write(self.uri) as stream, pa.ipc.new_file(stream, table.schema) as writer:
            writer.write_table(table.combine_chunks())


def read_shard(uri: str) -> dict[str, np.ndarray]:
    try:
        rows = pa.ipc.open_file(storage.read_bytes(uri)).get_batch(0)
    except (OSError, pa.ArrowException) as error:
        raise ClickrankError(f"{uri}: cannot read these transformed rows: {error}") from None
    return {
        name: x.flatten().to_numpy().reshape(len(x), -1) if pa.types.is_nested(x.type) else x.to_numpy()
        for name, x in zip(rows.schema.names, rows.columns, strict=True)
    }


def as_lists(values: np.ndarray) -> pa.Array:
    """A matrix as a list for each row. A vector stays one."""
    flat = pa.array(values.ravel())
    return pa.FixedSizeListArray.from_arrays(flat, values.shape[1]) if values.ndim > 1 else flat


class TrainingJob(Document):
    config: Config
    features_dir: str
    shards: list[Shard]
    """Transformed training rows, oldest first. Never the gate's rows."""
    output_dir: str
    """The same for the same job, so that a killed run finds its checkpoints. When training ends,
    `STATE_DIR` holds all that an export or a later warm start needs, and `RESULT_FILE` is written last."""
    warm_start_dir: str | None = None
    """The state of the release that training continues."""


class HistoryPoint(BaseModel):
    split: str
    step: int
    values: dict[str, float]


class TrainingResult(Document):
    steps: int = 0
    examples: int = 0
    seconds: float = 0
    """Spent in training steps and their input, after the first step was traced."""
    batch_size: int = 0
    parameters: int = 0
    stopped_early: bool = False
    resumed_from_step: int | None = None
    carried_over: float | None = None
    """After a warm start: the share of embedding rows that came from the live model."""
    zero_weights: dict[str, tuple[int, int]] = {}
    """For each part trained with L1: weights at zero, and weights in all."""
    dynamic_tables: dict[str, dict[str, int]] = {}
    """For each dynamic table: `size`, `admitted` and `evicted`."""
    history: list[HistoryPoint] = []
