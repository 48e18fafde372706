"""Starts a model from an earlier one. A vocabulary's rows follow their tokens, not their numbers."""

import numpy as np

from clickrank import storage
from clickrank.config import Config
from clickrank.config.continuity import warm_start_conflicts
from clickrank.errors import ConfigError
from clickrank.runs.training_job import TrainingJob
from clickrank.schema.feature_spec import Feature, FeatureSpec, Table, load_keys
from trainer.embeddings.interface import RowSources
from trainer.fitting.dense_carry_over import carry_dense_weights, seeded_table
from trainer.fitting.label_carry_over import carry_labels, earlier_tables, with_tags_of
from trainer.fitting.state import FILE_NAME, SavedState, load_model, read_state
from trainer.models.click_model import ClickModel
from trainer.models.wiring import Wiring

_UNKNOWN_ID = 1


def earlier_state(job: TrainingJob, spec: FeatureSpec) -> tuple[str, SavedState] | tuple[None, None]:
    """The state folder that this job continues, if any, and what it says of itself."""
    key, folder = "training.initial_checkpoint", job.config.training.initial_checkpoint
    if job.warm_start_dir:
        key, folder = "warm_start.enabled", job.warm_start_dir
    elif folder is None:
        return None, None
    elif not storage.is_file(storage.join(folder, FILE_NAME)):
        raise ConfigError(f"{key}: {folder} has no {FILE_NAME}. Name a training's `state` folder.")
    state, before = read_state(folder)
    conflicts = warm_start_conflicts(state.config, job.config) + _layout_conflicts(before, spec)
    if conflicts:
        raise ConfigError(f"{key}: the model in {folder} has another shape: {'; '.join(conflicts[:5])}.")
    return folder, state


def carry_over(model: ClickModel, config: Config, spec: FeatureSpec, features_dir: str, folder: str) -> float:
    """Fills `model` from the state in `folder`.

    Returns the share of table rows that both models have. Rows that are new or dropped both lower it.
    """
    previous, (state, before) = load_model(folder, optimizers=True), read_state(folder)
    sources, known = row_sources(before, folder, spec, features_dir)
    take_weights(Wiring(previous, state.config, before), Wiring(model, config, spec), sources, state.steps)
    dynamic = sum(sizes["size"] for sizes in model.statistics().values())
    dropped = sum(
        before.table(name).own_rows - np.count_nonzero(rows >= before.table(name).reserved)
        for name, rows in sources.items()
        if spec.table(name).kind == "vocabulary"
    )
    rows = sum(table.rows for table in spec.tables) + dynamic + int(dropped)
    return (known + dynamic) / rows if rows else 1.0


def take_weights(old: Wiring, new: Wiring, sources: RowSources, steps: int) -> None:
    """Gives the new model the old one's scores, whatever inputs, labels or widths it has gained."""
    old = with_tags_of(old, new)
    seeded = seeded_table(old, new)
    for key, earlier in earlier_tables(old, new).items():
        new.model.tables[key].carry_over(earlier, sources, steps=steps, seeded=seeded)
    carry_dense_weights(old, new, steps)
    carry_labels(old, new)


def row_sources(
    before: FeatureSpec, old_dir: str, after: FeatureSpec, new_dir: str
) -> tuple[RowSources, int]:
    """Where the rows of each continued static table come from, and how many had a row of their own."""
    earlier = {(table.name, table.kind): (at, table) for at, table in enumerate(before.tables)}
    sources, known = {}, 0
    for at, new in enumerate(after.tables):
        if new.kind == "dynamic" or (new.name, new.kind) not in earlier:
            continue
        was_at, old = earlier[new.name, new.kind]
        rows = np.arange(new.rows)
        if new.kind == "vocabulary":
            rows = _follow_tokens(new, load_keys(old_dir, was_at), load_keys(new_dir, at))
        elif new.kind == "hash":  # A token's bucket among k x n, modulo n, is its bucket among n.
            rows[new.reserved :] = new.reserved + np.arange(new.own_rows) % old.own_rows
        elif new.kind == "identity":
            rows[old.rows :] = _UNKNOWN_ID
        elif old.rows != new.rows:  # Buckets that were fitted anew. Only the missing value's stays.
            rows = rows[: new.reserved]
        sources[new.name] = rows
        known += new.reserved + int(np.count_nonzero(rows >= new.reserved))
    return sources, known


def _layout_conflicts(before: FeatureSpec, after: FeatureSpec) -> list[str]:
    def described(spec: FeatureSpec, feature: Feature) -> str:
        table = spec.table(feature.table)
        return f"{'a list' if feature.multi_hot else 'one value'} in the {table.kind} table {table.name!r}"

    was = {feature.name: described(before, feature) for feature in before.features}
    earlier = {(table.name, table.kind): table for table in before.tables}
    return [
        f"{feature.name} was {was[feature.name]}, and is now {now}"
        for feature in after.features
        if (now := described(after, feature)) != was.get(feature.name, now)
    ] + [
        f"table {new.name!r} was {old.kind} with {old.rows:,} rows, and is now {new.kind} with {new.rows:,}"
        for new in after.tables
        if (old := earlier.get((new.name, new.kind)))
        and (
            old.reserved != new.reserved
            or (new.kind == "hash" and new.own_rows % old.own_rows)
            or (new.kind == "identity" and new.rows < old.rows)
        )
    ]


def _follow_tokens(table: Table, old_keys: np.ndarray, new_keys: np.ndarray) -> np.ndarray:
    """A token that is new to the vocabulary takes the unknown row that has scored it so far."""
    rows = 1 + new_keys % (table.reserved - 1)
    _, old, new = np.intersect1d(old_keys, new_keys, assume_unique=True, return_indices=True)
    rows[new] = table.reserved + old
    return np.concatenate([np.arange(table.reserved), rows])
