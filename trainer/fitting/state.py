"""The folder that training leaves: weights, optimizer state, and all that is needed to rebuild the model."""

from typing import Any

import tensorflow as tf

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import ClickrankError
from clickrank.runs.training_job import STATE_DIR, TrainingJob
from clickrank.schema import feature_spec
from clickrank.schema.feature_spec import FeatureSpec, keys_uri, load_spec
from clickrank.storage.documents import Document
from trainer.fitting.checkpoints import PREFIX
from trainer.models.click_model import ClickModel
from trainer.optimizers.pace import Pace

FILE_NAME = "state.json"
_SECTIONS = {
    **dict.fromkeys(("features", "counters", "model", "labels", "code", "dynamic", "training"), True),
    "data": {"columns", "side_tables"},
    "window": {"learn_newest"},
}


class SavedState(Document):
    settings: dict[str, Any]
    """The config sections that shape the model."""
    pace: Pace
    steps: int
    """Behind these weights, with those of the models that they continue."""
    rows: int
    """The distinct rows of those steps."""
    least_deep_share: float
    """The floor of an automatic `model.deep_share`."""

    @property
    def config(self) -> Config:
        return Config.model_validate(self.settings)


def save_state(
    model: ClickModel, job: TrainingJob, pace: Pace, *, steps: int, rows: int, least_deep_share: float
) -> None:
    folder, features_dir = storage.join(job.output_dir, STATE_DIR), job.features_dir
    storage.remove(folder)
    with storage.uploaded(folder) as local:
        model.save(storage.join(local, PREFIX))
    spec = load_spec(features_dir)
    spec.save(storage.join(folder, feature_spec.FILE_NAME))
    for at, table in enumerate(spec.tables):
        if table.kind == "vocabulary":
            storage.copy(keys_uri(features_dir, at), keys_uri(folder, at), link=True)
    settings = job.config.model_dump(mode="json", include=_SECTIONS)  # type: ignore[arg-type]
    state = SavedState(
        settings=settings, pace=pace, steps=steps, rows=rows, least_deep_share=least_deep_share
    )
    state.save(storage.join(folder, FILE_NAME))


def read_state(folder: str) -> tuple[SavedState, FeatureSpec]:
    uri = storage.join(folder, FILE_NAME)
    if not storage.is_file(uri):
        raise ClickrankError(f"{folder}: there is no trained model here: {FILE_NAME} is missing.")
    return SavedState.load(uri), load_spec(folder)


def load_model(folder: str, *, optimizers: bool) -> ClickModel:
    """Rebuilds the model on a CPU, whatever trained it."""
    state, spec = read_state(folder)
    config = state.config
    with tf.device("CPU:0"), storage.downloaded(folder) as local:
        model = ClickModel(config, spec, state.pace if optimizers else None, is_blank=True)
        try:
            # TensorFlow brings a SparseCore's rows to a CPU, but not their optimizer state.
            full_match = not (optimizers and config.training.strategy == "tpu")
            model.restore(storage.join(local, PREFIX), full_match=full_match)
        except (AssertionError, ValueError, IndexError, RuntimeError, tf.errors.OpError) as error:
            reason = str(error).partition("\n")[0][:300]
            raise ClickrankError(f"{folder}: cannot restore the model's weights: {reason}") from None
    return model
