"""What the Trainer step hands to training, here or on another machine, and what it gets back."""

from pydantic import BaseModel

from clickrank.config import Config
from clickrank.storage.documents import Document

RESULT_FILE = "result.json"
HELD_FILE = "held.txt"
"""Why training diverged. Vertex AI reports every exit code but 0 as a failure, so a hold is told here."""
STATE_DIR = "state"
TENSORBOARD_DIR = "tensorboard"


class Shard(BaseModel):
    uri: str
    rows: int


class TrainingJob(Document):
    config: Config
    features_dir: str
    shards: list[Shard]
    """Transformed training rows as Parquet, oldest first. Never the gate's rows."""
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
