"""Training jobs on generated logs, with the same tokens in dynamic, hashed or vocabulary tables.

They skip the pipeline, whose start-up would outlast the training that is measured.
"""

import dataclasses
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import tensorflow as tf

from clickrank.config import Config
from clickrank.logs.reader import read_log
from clickrank.runs.training_job import STATE_DIR, TrainingJob
from clickrank.schema.feature_spec import FILE_NAME, Feature, FeatureSpec, Table
from tests.trainer.jobs import write_shards

Columns = dict[str, np.ndarray]
_BUCKETS, _SHARD_ROWS = 32, 16_384


@dataclasses.dataclass(frozen=True)
class Log:
    config: Config
    keys: np.ndarray
    dense: np.ndarray
    labels: np.ndarray

    @classmethod
    def read(cls, path: str, config: Config) -> "Log":
        rows = pa.Table.from_batches([parsed.rows for parsed in read_log(path, config.data)])
        tokens, dense, (label,) = (
            [rows[column.name] for column in config.data.of_kind(kind)]
            for kind in ("categorical", "dense", "label")
        )
        keys = [tf.strings.to_hash_bucket_fast(t.fill_null("").to_numpy(), (1 << 63) - 1) for t in tokens]
        values = np.log1p(np.abs(np.stack([column.fill_null(0).to_numpy() for column in dense], axis=1)))
        return cls(config, np.stack(keys, axis=1), values, label.to_numpy().astype(np.float32))

    def encoded(
        self, kind: Literal["dynamic", "hash", "identity"], size: int = 0
    ) -> tuple[FeatureSpec, Columns]:
        """For `hash`, `size` is a table's rows; for `identity`, the sightings that give a token its own."""
        names = [column.name for column in self.config.data.of_kind("categorical")]
        columns = {"dense": self.dense / 4, "label": self.labels, "weight": np.ones_like(self.labels)}
        ids, rows = [], [size if kind == "hash" else 0] * len(names)
        if kind == "dynamic":
            columns["keys"] = self.keys
        elif kind == "hash":
            ids = list(self.keys.T % size)
        else:
            ids = [_numbered(keys, size) for keys in self.keys.T]
            rows = [int(numbers.max()) + 1 for numbers in ids]
        tables = [Table(name=name, kind=kind, rows=count) for name, count in zip(names, rows, strict=True)]
        features = [Feature(name=name, table=name, start=at) for at, name in enumerate(names)]
        for column, values in zip(self.config.data.of_kind("dense"), self.dense.T, strict=True):
            tables.append(Table(name=column.name, kind="buckets", rows=_BUCKETS))
            features.append(Feature(name=column.name, table=column.name, start=len(ids)))
            ids.append(np.minimum(3 * values, _BUCKETS - 1))
        columns["ids"] = np.stack(ids, axis=1).astype(np.int32)
        names = [f"dense {at}" for at in range(self.dense.shape[1])]
        spec = FeatureSpec(dense_width=len(names), dense_names=names, tables=tables, features=features)
        return spec, columns


def write_job(
    folder: Path, config: Config, spec: FeatureSpec, columns: Columns, after: TrainingJob | None = None
) -> TrainingJob:
    spec.save(str(folder / FILE_NAME))
    warm_start = None
    if after:
        state_dir = f"{after.output_dir}/{STATE_DIR}"
        warm_start = state_dir
    return TrainingJob(
        config=config,
        features_dir=str(folder),
        shards=write_shards(folder / "rows", columns, _SHARD_ROWS),
        output_dir=str(folder / "out"),
        warm_start_dir=warm_start,
    )


def _numbered(keys: np.ndarray, min_count: int) -> np.ndarray:
    _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    frequent = counts >= min_count
    return (frequent.cumsum() * frequent)[places]
