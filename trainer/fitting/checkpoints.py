"""Checkpoints that a kill at any moment cannot spoil.

Each is a numbered folder whose `progress.json` is written last. One that lacks it, or fails TensorFlow's
checksums, is passed over for the one before.
"""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from clickrank import progress, storage
from clickrank.runs.training_job import HistoryPoint
from clickrank.storage.documents import DamagedError, Document
from trainer.models.click_model import ClickModel

FOLDER = "checkpoints"
PREFIX = "model"
_PROGRESS, _MEANS = "progress.json", "means.npz"


class Progress(Document):
    """What the loop knows, beside the weights."""

    step: int = 0
    seconds: float = 0
    history: list[HistoryPoint] = []
    carried_over: float | None = None
    best_step: int | None = None
    best_log_loss: float = float("inf")
    validations_since_best: int = 0


class Checkpoints:
    def __init__(self, output_dir: str, keep: int) -> None:
        self._folder, self._keep = storage.join(output_dir, FOLDER), keep

    def save(self, model: ClickModel, state: Progress, means: Sequence[np.ndarray] = ()) -> None:
        folder = self._path(state.step)
        storage.remove(folder)
        with storage.uploaded(folder) as local:
            model.save(storage.join(local, PREFIX))
            if means:
                np.savez(storage.join(local, _MEANS), *means)
        state.save(storage.join(folder, _PROGRESS))
        earlier = [step for step in self._steps() if step <= state.step]
        kept = {*earlier[: self._keep], state.best_step}
        for step in set(self._steps()) - kept:
            storage.remove(self._path(step))

    @contextlib.contextmanager
    def newest(self) -> Iterator[tuple[Progress, str] | None]:
        """The newest whole checkpoint, with a local prefix to restore from."""
        for step in self._steps():
            with self.opened(step) as found:
                if found:
                    yield found
                    return
        yield None

    @contextlib.contextmanager
    def opened(self, step: int) -> Iterator[tuple[Progress, str] | None]:
        with storage.downloaded(self._path(step)) as local:
            prefix = storage.join(local, PREFIX)
            try:
                found: tuple[Progress, str] | None = Progress.load(storage.join(local, _PROGRESS)), prefix
                _verify(prefix)
            except (OSError, ValueError, IndexError, RuntimeError, DamagedError, tf.errors.OpError):
                progress.current().message(f"The checkpoint of step {step:,} is not whole; passing over it.")
                found = None
            yield found

    def means(self, step: int) -> list[np.ndarray]:
        """What weight averaging had gathered by the checkpoint of this step."""
        if not storage.is_file(uri := storage.join(self._path(step), _MEANS)):
            return []
        with storage.open_read(uri) as stream:
            return list(np.load(stream).values())

    def clear(self) -> None:
        storage.remove(self._folder)

    def _steps(self) -> list[int]:
        """Newest first."""
        return sorted(
            (int(name) for name in storage.children(self._folder) if name.isdecimal()), reverse=True
        )

    def _path(self, step: int) -> str:
        return storage.join(self._folder, str(step))


def _verify(prefix: str) -> None:
    """Reads every tensor, because a restore that fails half-way would leave a mixed model."""
    reader = tf.train.load_checkpoint(prefix)
    for name in reader.get_variable_to_shape_map():
        reader.get_tensor(name)
