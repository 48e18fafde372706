"""A search's trials: each trains on the older transformed rows, and scores the newest. None is exported."""

import gc
import uuid
from collections.abc import Callable

import numpy as np
import tensorflow as tf
import tf_keras as keras

from clickrank import progress, storage
from clickrank.config import Config
from clickrank.errors import DataError
from clickrank.runs.training_job import Shard, TrainingJob, read_shard
from clickrank.tuning.search import Fit, Objective
from trainer.fitting.pieces import find_pieces
from trainer.fitting.train import load_scorer

_VALIDATION_SHARE, _MOST_VALIDATION_ROWS = 0.2, 500_000
_EARLY_STOPPING_ROWS = 100_000
_TARGETS = ("label", "weight")


def objective_for(job: TrainingJob, folder: str, train: Callable[[str], None]) -> Objective:
    """Divides the job's rows. Trials write below `folder`, and `train` gets the URI of each one's job."""
    total = sum(shard.rows for shard in job.shards)
    held = min(round(total * _VALIDATION_SHARE), _MOST_VALIDATION_ROWS)
    if not 0 < held < total:
        raise DataError(f"{total} training row(s) are too few to tune on. Give a longer log.")
    validation = find_pieces(_rows(job.shards, total - held, total, folder))

    def fit_from(start: int) -> Fit:
        shards = _rows(job.shards, start, total - held, folder)

        def fit(config: Config) -> np.ndarray:
            # A platform knows a job by its URI, so a step that is tried again must not use one twice.
            output_dir = storage.join(folder, f"trial-{uuid.uuid4().hex[:12]}")
            trial = job.model_copy(update={"config": config, "shards": shards, "output_dir": output_dir})
            trial.save(job_uri := storage.join(output_dir, "job.json"))
            try:
                with progress.listening(progress.Listener()):
                    train(job_uri)
                model = load_scorer(trial)
                inputs = (
                    {k: tf.constant(v) for k, v in p.read().items() if k not in _TARGETS} for p in validation
                )
                scores = np.concatenate([model(batch).numpy() for batch in inputs])
                return scores if scores.ndim == 1 else scores[:, 0]
            finally:
                storage.remove(output_dir)
                keras.backend.clear_session()
                gc.collect()  # A model's tables are freed only with its traced functions, which form cycles.

        return fit

    labels, weights = (np.concatenate([p.read([name])[name] for p in validation]) for name in _TARGETS)
    stops_early = total >= _EARLY_STOPPING_ROWS
    return Objective(labels, weights, fit_from(0), fit_from((total - held) * 3 // 4) if stops_early else None)


def _rows(shards: list[Shard], start: int, stop: int, folder: str) -> list[Shard]:
    """The shards of rows `start` to `stop`. One that is cut is written anew in `folder`."""
    chosen, first = [], 0
    for shard in shards:
        low, high = max(start - first, 0), min(stop - first, shard.rows)
        if high - low == shard.rows:
            chosen.append(shard)
        elif high > low:
            uri = storage.join(folder, f"rows-{first + low}-{first + high}.arrow")
            chosen.append(Shard(uri=uri, rows=high - low))
            chosen[-1].write([{name: rows[low:high] for name, rows in read_shard(shard.uri).items()}])
        first += shard.rows
    return chosen
