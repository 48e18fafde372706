"""What the steps ask of the code that fits and runs a model. `clickrank_steps.network` has the real one."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import pyarrow as pa

from clickrank.config import Config
from clickrank.live.rows import LiveRows
from clickrank.logs.periods.pieces import Piece
from clickrank.mapping import Map
from clickrank.runs.dataset import Dataset
from clickrank.runs.summary import TableReport
from clickrank.runs.training_job import Shard, TrainingJob
from clickrank.schema.columns import Column
from clickrank.schema.counters import CounterLayout
from clickrank.schema.live import LiveLayout
from clickrank.schema.signature import ModelOutputs
from transforms.counting.counters import KeysOf

CountsOf = Callable[[pa.RecordBatch], np.ndarray]


class Model(Protocol):
    """An export that has been loaded."""

    columns: list[Column]
    counters: CounterLayout | None
    live: LiveLayout | None
    outputs: ModelOutputs

    def predict(self, rows: pa.RecordBatch) -> np.ndarray:
        """[outputs, rows], as a server would give them."""

    def counts(self, rows: pa.RecordBatch) -> np.ndarray:
        """What the export's own counters know of the rows' ids."""

    def predict_with_counts(
        self, rows: pa.RecordBatch, counts: np.ndarray, block: np.ndarray | None = None
    ) -> np.ndarray:
        """`predict`, with these counts in place of the export's own, and perhaps with a live block."""


class Learner(Protocol):
    """A `folder` is Transform's entry in the store. The first three members are sent to workers."""

    @property
    def keys_of(self) -> KeysOf: ...

    @property
    def load(self) -> Callable[[str], Model]:
        """Loads the export in a folder, or raises `ClickrankError`."""

    @property
    def encode(self) -> Callable[[str, Piece, list[Shard], Config, CountsOf | None, LiveRows | None], None]:
        """Writes a piece's rows to its shards as training reads them, given the `folder`."""

    def is_large(self, model_dir: str) -> bool:
        """Whether a worker should hold no other model beside this one."""

    def fit_features(
        self, dataset: Dataset, folder: str, parent_features: str | None, map: Map, scratch: str
    ) -> tuple[list[TableReport], list[str]]:
        """Fits all that `encode` needs. Returns the tables, and the keys of the entries that it used."""

    def train(self, job_uri: str) -> None:
        """Returns once the stored `TrainingJob` has been trained."""

    def export(self, job: TrainingJob, dataset: Dataset, folder: str, model_dir: str) -> None:
        """Writes the trained model as a server loads it, and seals it."""
