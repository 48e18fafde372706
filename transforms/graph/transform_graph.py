"""Writes the transform graph with tf.Transform, and applies it to parsed rows."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf
import tensorflow_transform.beam as tft_beam
from apache_beam import Create, Pipeline
from apache_beam.options.pipeline_options import PipelineOptions
from tensorflow_metadata.proto.v0.schema_pb2 import TensorRepresentation
from tfx_bsl.tfxio.tensor_adapter import TensorAdapterConfig

from clickrank import storage
from clickrank.config import Config
from clickrank.live.rows import LiveRows
from clickrank.logs.periods.pieces import Piece
from clickrank.logs.reader.parsed import arrow_fields, missing_values
from clickrank.runs.training_job import Shard
from clickrank.schema.batch import DTYPES
from clickrank.schema.counters import COUNTS
from clickrank.schema.live import LIVE
from clickrank.schema.signature import PLACES, ModelInputs, RawForm
from transforms.graph.preprocessing import Preprocessing
from transforms.loaded import load_shared
from transforms.tensors import as_ragged, coded_tensors


def write_graph(preprocessing: Preprocessing, graph_dir: str) -> None:
    """Writes what `tft.TFTransformOutput` reads. The analysis is done by then, so no row is read here."""
    with (
        tempfile.TemporaryDirectory(prefix="clickrank-") as scratch,
        tft_beam.Context(scratch),
    ):
        with Pipeline(options=PipelineOptions([], runner="FnApiRunner")) as pipeline:
            no_rows = pipeline | Create([]), adapter_config(preprocessing.inputs, coded=True)
            graph = no_rows | tft_beam.AnalyzeDataset(lambda inputs: preprocessing.preprocessing_fn(inputs))
            _ = graph | tft_beam.WriteTransformFn(f"{scratch}/graph")
        storage.copy_tree(f"{scratch}/graph", graph_dir)


def apply_graph(
    graph_dir: str,
    rows: pa.RecordBatch,
    config: Config,
    counts: np.ndarray | None = None,
    block: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """The model's inputs for a batch in the reader's schema, and its counts if the config has counters.

    Without a live `block` and an added history, the rows have no live counts.
    """
    return _applied(load_shared(storage.join(graph_dir, "transform_fn")), rows, config, counts, block)


def _applied(
    graph: Any, rows: pa.RecordBatch, config: Config, counts: np.ndarray | None, block: np.ndarray | None
) -> dict[str, np.ndarray]:
    for column in (column for column in config.added_history if column.name not in rows.schema.names):
        rows = rows.append_column(column.name, missing_values(column, len(rows))[column.name])
    tensors = coded_tensors(rows, config.graph_inputs)
    for key, tensor in tensors.items():
        if tensor.dtype == tf.string and tensor.shape.rank == 2:
            tensors[key] = as_ragged(tensor)
    if counts is not None:
        tensors[COUNTS] = tf.constant(counts)
    if layout := config.live_layout:
        tensors[LIVE] = tf.zeros([len(rows), layout.width]) if block is None else tf.constant(block)
    outputs = graph.transform_fn(tensors)
    return {name: tensor.numpy().astype(DTYPES[name], copy=False) for name, tensor in outputs.items()}


def transform_part(
    graph_dir: str,
    source: Piece,
    shards: Sequence[Shard],
    config: Config,
    count: Callable[[pa.RecordBatch], np.ndarray] | None = None,
    live: LiveRows | None = None,
) -> None:
    """Writes parsed rows as the Trainer reads them: the next rows to each of the `shards`."""
    fields = arrow_fields(
        config.data.of_kind("label", "weight", "sampling_rate", "position", "time") + config.data.inputs
    )
    counters = config.counter_layout.counters if config.counter_layout else ()
    coded = set(config.graph_inputs.coded).difference(*counters)
    table, block, task = (
        source.read_coded([f.name for f in fields], coded),
        None,
        replace(config.task, only=source.only),
    )
    if live:
        plain = table.drop_columns(list(coded)).combine_chunks().to_batches()[0]
        plain, block = live.read(source, plain, training=True)
        table = pa.table(
            {name: (table if name in coded else plain)[name] for name in (*coded, *plain.schema.names)}
        )
    graph, done = load_shared(storage.join(graph_dir, "transform_fn")), 0
    for shard in shards:
        batches = []
        for rows in filter(len, table.slice(done, shard.rows).to_batches()):
            counts = count(rows) if count else None, None if block is None else block[done : done + len(rows)]
            inputs = _applied(graph, rows, config, *counts)
            batches.append(inputs | task.further_targets(rows) | task.targets(rows) | task.slots(rows))
            done += len(rows)
        shard.write(batches)


def adapter_config(inputs: ModelInputs, *, coded: bool = False) -> TensorAdapterConfig:
    """A `coded` graph takes `coded_tensors`. The user's own takes a value for each row."""
    fields, representations = {}, {}
    layouts = {COUNTS: inputs.counters, LIVE: inputs.live}
    counts = {key: RawForm("float32", (layout.width,)) for key, layout in layouts.items() if layout}
    for key, form in (inputs.forms() | counts).items():
        fields[key] = pa.large_list(pa.large_binary() if form.dtype == "string" else pa.float32())
        if form.is_list:
            representations[key] = TensorRepresentation(ragged_tensor={"feature_path": {"step": [key]}})
        else:
            shape = {"dim": [{"size": size} for size in form.shape]}
            representations[key] = TensorRepresentation(dense_tensor={"column_name": key, "shape": shape})
    if coded and inputs.coded:
        fields[PLACES], shape = pa.large_list(pa.int64()), {"dim": [{"size": len(inputs.coded)}]}
        representations[PLACES] = TensorRepresentation(dense_tensor={"column_name": PLACES, "shape": shape})
    return TensorAdapterConfig(pa.schema(fields), representations)
