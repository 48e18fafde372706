"""The work for `code.preprocessing`: its analyzers' pass, and the rows that the encoders are fitted on."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, cast

import apache_beam as beam
import numpy as np
import pyarrow as pa
import tensorflow_transform as tft
import tensorflow_transform.beam as tft_beam
from tfx_bsl.tfxio.tensor_adapter import TensorAdapter

from clickrank import progress, storage
from clickrank.errors import ConfigError
from clickrank.logs.periods.parsed_log import Manifest, ParsedLog, Part
from clickrank.logs.periods.pieces import Piece
from clickrank.logs.periods.rows import Rows
from clickrank.mapping import Map
from clickrank.runs import keys
from clickrank.runs.dataset import Dataset
from clickrank.schema.signature import ModelInputs
from clickrank.storage import store
from transforms.graph.derivation import FOLDER, CheckedFunction, Derivation, FittedDerivation
from transforms.graph.tfx_layout import parsed_as_lists
from transforms.graph.transform_graph import adapter_config

Analysis = Callable[[bool], AbstractContextManager[tuple[AbstractContextManager[beam.Pipeline], str]]]
"""Given whether rows will be read: a pipeline for tf.Transform, and a folder that it can write to."""
_BATCH_ROWS = 16384
_TRIAL_ROWS = 64


def fit_derivation(dataset: Dataset, parent_features: str | None, analysis: Analysis) -> FittedDerivation:
    """The user's graph. A warm start keeps its parent's, to whose outputs the weights were fitted."""
    if parent_features:
        return FittedDerivation(storage.join(parent_features, FOLDER))
    config, training = dataset.plan.config, dataset.rows("train")
    key = store.digest(
        [rows.key for rows in training], keys.feature_settings(config), keys.code("transforms")
    )
    fitted = FittedDerivation(storage.join(dataset.plan.workdir.store, "transforms", key))
    if not store.can_reuse(fitted.folder):
        function = CheckedFunction(config)
        with config.code.function("preprocessing").explaining():
            _analyze(function, [piece for rows in training for piece in rows.pieces], fitted.folder, analysis)
            about = Derivation(key=key, inputs=function.inputs, columns=function.columns)
            _require_row_by_row(fitted, about, training[-1].sample.slice(0, _TRIAL_ROWS).to_batches()[0])
        about.save_in(fitted.folder)
        store.seal(fitted.folder)
    return fitted


def with_derived_columns(learnt: list[Rows], fitted: FittedDerivation, days: str, map: Map) -> list[Rows]:
    """The same rows with the derived columns, as entries of the store's folder `days`."""
    about = fitted.description
    derived = [ParsedLog(storage.join(days, f"{rows.key}-{about.key[:12]}")) for rows in learnt]
    missing = {
        log: rows for log, rows in zip(derived, learnt, strict=True) if not store.can_reuse(log.folder)
    }
    items = [(piece, log) for log, rows in missing.items() for piece in rows.pieces]
    progress.meter.begin(len(items), "deriving columns")
    parts = iter(map(_derive_part, items, fitted, about))
    for log, rows in missing.items():
        log.finish(Manifest(parts=[next(parts) for _ in rows.pieces]))
    return [Rows(log=log) for log in derived]


def _analyze(function: CheckedFunction, pieces: list[Piece], folder: str, analysis: Analysis) -> None:
    """Rows are read only if the function calls an analyzer."""

    def preprocessing_fn(inputs: dict[str, object]) -> dict[str, object]:
        return function.preprocessing_fn(inputs)

    adapter = adapter_config(function.inputs)
    analyzes = tft.get_analyze_input_columns(cast(Any, preprocessing_fn), TensorAdapter(adapter).TypeSpecs())
    with analysis(bool(analyzes)) as (running, scratch):
        if analyzes:
            progress.meter.begin(len(pieces), "running your analyzers")
        with tft_beam.Context(storage.join(scratch, "temporary")), running as pipeline:
            numbers = pipeline | beam.Create(range(len(pieces)) if analyzes else [])
            rows = numbers | beam.FlatMap(_batches, pieces, function.inputs)
            graph = (rows, adapter) | tft_beam.AnalyzeDataset(preprocessing_fn)
            _ = graph | tft_beam.WriteTransformFn(storage.join(scratch, "graph"))
        storage.copy_tree(storage.join(scratch, "graph"), folder)


def _batches(number: int, pieces: list[Piece], inputs: ModelInputs) -> Iterator[pa.RecordBatch]:
    for rows in pieces[number].read([column.name for column in inputs.columns]).to_batches(_BATCH_ROWS):
        yield parsed_as_lists(rows, inputs.columns).rename_columns(list(inputs.keys().values()))
    progress.meter.add(1)


def _require_row_by_row(fitted: FittedDerivation, about: Derivation, rows: pa.RecordBatch) -> None:
    """A value that depends on its batch, or on chance, would be another one in serving."""
    together = fitted.apply(rows, about)
    for name, values in together.items():
        if len(values) != len(rows):
            raise ConfigError(
                f"code.preprocessing gives {len(values)} values of {name!r} for {len(rows)} rows."
            )
    for at in range(0, len(rows), 9):
        for name, alone in fitted.apply(rows.slice(at, 1), about).items():
            pair = alone.to_pylist(), together[name].slice(at, 1).to_pylist()
            is_dense = any(column.name == name and column.kind == "dense" for column in about.columns)
            if not (
                np.allclose(np.array(pair[0], float), np.array(pair[1], float), 1e-3, 1e-5, equal_nan=True)
                if is_dense
                else pair[0] == pair[1]
            ):
                raise ConfigError(
                    f"code.preprocessing gives a row another {name!r} alone than in a batch. For a figure "
                    "over all rows, call an analyzer such as tft.mean in place of tf.reduce_mean."
                )


def _derive_part(item: tuple[Piece, ParsedLog], fitted: FittedDerivation, about: Derivation) -> Part:
    piece, target = item
    batches = [
        pa.record_batch(dict(zip(rows.schema.names, rows.columns, strict=True)) | fitted.apply(rows, about))
        for rows in piece.read().to_batches(_BATCH_ROWS)
    ]
    progress.meter.add(1)
    return target.write_part(piece.uri.rpartition("/")[2], pa.Table.from_batches(batches))
