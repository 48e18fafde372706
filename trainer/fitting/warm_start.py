"""Starts a model from an earlier one. A vocabulary's rows follow their tokens, not their numbers."""

import numpy as np
import tensorflow as tf

from clickrank import storage
from clickrank.config.continuity import warm_start_conflicts
from clickrank.errors import ConfigError
from clickrank.runs.training_job import TrainingJob
from clickrank.schema.feature_spec import FeatureSpec, Table, load_keys
from trainer.embeddings.interface import RowSources
from trainer.fitting.state import FILE_NAME, SavedState, load_model, read_state
from trainer.models.click_model import ClickModel
from trainer.optimizers.keras_private import Optimizer


def earlier_state(job: TrainingJob, spec: FeatureSpec) -> tuple[str, SavedState] | tuple[None, None]:
    """The state folder that this job continues, if any, and what it says of itself."""
    key, folder = "training.initial_checkpoint", job.config.training.initial_checkpoint
    if job.warm_start:
        key, folder = "warm_start.enabled", job.warm_start.state_dir
    elif folder is None:
        return None, None
    elif not storage.is_file(storage.join(folder, FILE_NAME)):
        raise ConfigError(f"{key}: {folder} has no {FILE_NAME}. Name a training's `state` folder.")
    state, before = read_state(folder)
    conflicts = warm_start_conflicts(state.config, job.config) + _layout_conflicts(before, spec)
    if conflicts:
        raise ConfigError(f"{key}: the model in {folder} has another shape: {'; '.join(conflicts[:5])}.")
    return folder, state


def carry_over(model: ClickModel, spec: FeatureSpec, features_dir: str, folder: str) -> float:
    """Fills `model` from the state in `folder`, and returns the share of its rows found there."""
    previous, (state, before) = load_model(folder, optimizers=True), read_state(folder)
    sources, known = _row_sources(before, folder, spec, features_dir)
    for key, tables in model.tables.items():
        tables.carry_over(previous.tables[key], sources)
    model.prior.assign(previous.prior)
    for name, weights in model.dense_weights().items():
        optimizer, old = model.optimizers[name], previous.optimizers[name]
        pairs = list(zip(weights, previous.dense_weights()[name], strict=True))
        if type(optimizer) is type(old):
            slots = optimizer.get_slot_names()
            pairs += [(optimizer.get_slot(new, s), old.get_slot(was, s)) for new, was in pairs for s in slots]
            pairs += zip(_scalars(optimizer), _scalars(old), strict=True)
        for variable, earlier in pairs:
            variable.assign(earlier)
        optimizer.iterations.assign(state.steps)
    dynamic = sum(sizes["size"] for sizes in model.statistics().values())
    rows = sum(table.rows for table in spec.tables) + dynamic
    return (known + dynamic) / rows if rows else 1.0


def _scalars(optimizer: Optimizer) -> list[tf.Variable]:
    """State that belongs to no weight, such as Nadam's product of momenta."""
    return [
        variable
        for variable in optimizer.variables()
        if not variable.shape.rank and variable.dtype.is_floating
    ]


def _layout_conflicts(before: FeatureSpec, after: FeatureSpec) -> list[str]:
    def layout(spec: FeatureSpec) -> object:
        return spec.dense_width, [(f.name, f.table, f.multi_hot) for f in spec.features]

    if layout(before) != layout(after):
        return ["its input columns differ"]
    return [
        f"table {new.name!r} was {old.kind} with {old.rows:,} rows, and is now {new.kind} with {new.rows:,}"
        for old, new in zip(before.tables, after.tables, strict=True)
        if (old.kind, old.reserved) != (new.kind, new.reserved)
        or (new.kind in ("hash", "identity") and old.rows != new.rows)
    ]


def _row_sources(
    before: FeatureSpec, old_dir: str, after: FeatureSpec, new_dir: str
) -> tuple[RowSources, int]:
    sources, known = {}, 0
    for at, (old, new) in enumerate(zip(before.tables, after.tables, strict=True)):
        if new.kind == "vocabulary":
            rows = _follow_tokens(new, load_keys(old_dir, at), load_keys(new_dir, at))
            sources[new.name] = rows
            known += new.reserved + int(np.count_nonzero(rows >= new.reserved))
        elif new.kind != "dynamic" and old.rows == new.rows:
            # Only an initial checkpoint can come with other buckets. Those then start afresh.
            sources[new.name] = np.arange(new.rows)
            known += new.rows
    return sources, known


def _follow_tokens(table: Table, old_keys: np.ndarray, new_keys: np.ndarray) -> np.ndarray:
    """A token that is new to the vocabulary takes the unknown row that has scored it so far."""
    rows = 1 + new_keys % (table.reserved - 1)
    _, old, new = np.intersect1d(old_keys, new_keys, assume_unique=True, return_indices=True)
    rows[new] = table.reserved + old
    return np.concatenate([np.arange(table.reserved), rows])
