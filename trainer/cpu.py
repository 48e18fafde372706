"""How work is spread over a CPU's cores: each op takes one thread, and pieces of rows run side by side.

A piece's values then stay in one core's cache. Ops that share a whole batch out take half as long again.
"""

import math
import os

import tensorflow as tf

from clickrank.config import Config
from clickrank.config.training import TrainingConfig

_PIECE_ROWS, _MOST_PIECES = 512, 32


def is_on_one_cpu(training: TrainingConfig) -> bool:
    is_default = training.strategy == "one_device" and training.devices in ((), ("CPU:0",))
    return is_default and not tf.config.list_physical_devices("GPU")


def choose_threads(config: Config) -> None:
    """TensorFlow reads the choice once, before the first op of a process."""
    if _can_be_cut(config):
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")


def batch_pieces(config: Config, rows: int) -> list[int]:
    """The sizes of a batch's pieces. They do not follow the cores, so a run is the same on any machine."""
    count = min(math.ceil(rows / _PIECE_ROWS), _MOST_PIECES) if _can_be_cut(config) else 1
    return [(rows + at) // count for at in range(count)]


def _can_be_cut(config: Config) -> bool:
    """Batch normalisation looks across the rows of a batch, and a user's own network may."""
    is_whole = config.model.batch_norm or config.code.model or config.training.xla
    return not is_whole and is_on_one_cpu(config.training)
