"""Transform's work for `code.preprocessing`: its analyzers' pass, and the rows that encoders fit on."""

import contextlib
import tempfile
from collections.abc import Iterator
from typing import Any, cast

import apache_beam as beam
import numpy as np
import pyarrow as pa
import tensorflow_transform as tft
import tensorflow_transform.beam as tft_beam
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
from tfx_bsl.tfxio.tensor_adapter import TensorAdapter

from clickrank import progress, storage
from clickrank.errors import ConfigError
from clickrank.logs.periods.parsed_log import Manifest, ParsedLog, Part
from clickrank.runs import keys
from clickrank.runs.splits import Splits
from clickrank.schema.signature import ModelInputs
from clickrank.storage import store
from clickrank.storage.parquet import read_table
from components.beam_options import for_each, run_beam
from components.platform import Platform
from transforms.graph.derivation import FOLDER, CheckedFunction, Derivation, FittedDerivation
from transforms.graph.tfx_layout import parsed_as_lists
from transforms.graph.transform_graph import adapter_config

_BATCH_ROWS = 16384
_TRIAL_ROWS = 64
_PART_FILE = ".json"


def fit_derivation(splits: Splits, parent_features: str | None, platform: Platform) -> FittedDerivation:
    """The user's graph. A warm start keeps its parent's, to whose outputs the weights were fitted."""
    if parent_features:
        return FittedDerivation(storage.join(parent_features, FOLDER))
    config, logs = splits.plan.config, splits.logs("train")
    key = store.digest([log.key for log in logs], keys.feature_settings(config), keys.code("transforms"))
    fitted = FittedDerivation(storage.join(splits.plan.workdir.store, "transforms", key))
    if not store.can_reuse(fitted.folder):
        function = CheckedFunction(config)
        with config.code.function("preprocessing").explaining():
            _analyze(function, [uri for log in logs for uri in log.files], fitted.folder, platform)
            about = Derivation(key=key, inputs=function.inputs, columns=function.columns)
            _require_row_by_row(fitted, about, logs[-1].sample.slice(0, _TRIAL_ROWS).to_batches()[0])
        about.save_in(fitted.folder)
        store.seal(fitted.folder)
    return fitted


def with_derived_rows(splits: Splits, fitted: FittedDerivation, beam_args: list[str]) -> Splits:
    """The rows that are learnt from, with the derived columns, as entries of the store."""
    plan, about = splits.plan, fitted.description
    learnt = [s for s in splits.segments if s.role in ("seen", "train") and plan.parsed(s.key).rows]
    segments = [s.model_copy(update={"key": f"{s.key}-{about.key[:12]}"}) for s in learnt]
    missing = {
        plan.parsed(derived.key): plan.parsed(source.key)
        for source, derived in zip(learnt, segments, strict=True)
        if not store.can_reuse(plan.parsed(derived.key).folder)
    }
    items = [(uri, ParsedLog(target.folder)) for target, source in missing.items() for uri in source.files]
    if items:
        progress.meter.begin(len(items), "deriving columns")
        with run_beam(beam_args) as pipeline:
            for_each(pipeline, "Derive", items, _derive_part, fitted, about)
    for target, source in missing.items():
        notes = [storage.join(target.folder, part.name + _PART_FILE) for part in source.manifest.parts]
        target.finish(Manifest(parts=[Part.model_validate_json(storage.read_bytes(uri)) for uri in notes]))
    return Splits(plan=plan, segments=segments)


def _analyze(function: CheckedFunction, files: list[str], folder: str, platform: Platform) -> None:
    """Rows are read only if the function calls an analyzer."""

    def preprocessing_fn(inputs: dict[str, object]) -> dict[str, object]:
        return function.preprocessing_fn(inputs)

    adapter = adapter_config(function.inputs)
    analyzes = tft.get_analyze_input_columns(cast(Any, preprocessing_fn), TensorAdapter(adapter).TypeSpecs())
    with _place_for_analysis(platform, folder, bool(analyzes)) as (beam_args, scratch):
        if analyzes:
            progress.meter.begin(len(files), "running your analyzers")
        with tft_beam.Context(storage.join(scratch, "temporary")), run_beam(beam_args) as pipeline:
            rows = pipeline | beam.Create(files if analyzes else []) | beam.FlatMap(_batches, function.inputs)
            graph = (rows, adapter) | tft_beam.AnalyzeDataset(preprocessing_fn)
            _ = graph | tft_beam.WriteTransformFn(storage.join(scratch, "graph"))
        storage.copy_tree(storage.join(scratch, "graph"), folder)


@contextlib.contextmanager
def _place_for_analysis(platform: Platform, folder: str, analyzes: bool) -> Iterator[tuple[list[str], str]]:
    """Beam's options and a scratch folder. Of the object stores, tf.Transform can write only to gs://."""
    local, chosen = Platform.runner_args(platform), [*platform.runner_args(), *platform.config.beam.args]
    is_remote = PipelineOptions(chosen).view_as(StandardOptions).runner != "FnApiRunner"
    if analyzes and is_remote and storage.scheme(folder) == "gs":
        yield chosen, (scratch := storage.join(folder, "scratch"))
        storage.remove(scratch)
    else:
        with tempfile.TemporaryDirectory(prefix="clickrank-") as scratch:
            yield local, scratch


def _batches(uri: str, inputs: ModelInputs) -> Iterator[pa.RecordBatch]:
    for rows in read_table(uri, [column.name for column in inputs.columns]).to_batches(_BATCH_ROWS):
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


def _derive_part(item: tuple[str, ParsedLog], fitted: FittedDerivation, about: Derivation) -> None:
    uri, target = item
    batches = [
        pa.record_batch(dict(zip(rows.schema.names, rows.columns, strict=True)) | fitted.apply(rows, about))
        for rows in read_table(uri).to_batches(_BATCH_ROWS)
    ]
    part = target.write_part(uri.rpartition("/")[2], pa.Table.from_batches(batches))
    storage.write_bytes(storage.join(target.folder, part.name + _PART_FILE), part.model_dump_json().encode())
    progress.meter.add(1)
