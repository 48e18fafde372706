"""Writes the transform graph with tf.Transform, and applies it to parsed rows."""

import tempfile
from collections.abc import Callable
from dataclasses import replace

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
from clickrank.logs.periods.pieces import GROUP_ROWS, Piece
from clickrank.logs.reader.parsed import arrow_fields, missing_values
from clickrank.schema.batch import DTYPES
from clickrank.schema.counters import COUNTS
from clickrank.schema.live import LIVE
from clickrank.schema.signature import ModelInputs, RawForm
from clickrank.storage.parquet import write_table
from transforms.graph.preprocessing import Preprocessing
from transforms.loaded import load_shared
from transforms.tensors import as_ragged, raw_tensors

_BATCH_ROWS = 16384


def write_graph(preprocessing: Preprocessing, graph_dir: str) -> None:
    """Writes what `tft.TFTransformOutput` reads. The analysis is done by then, so no row is read here."""
    with (
        tempfile.TemporaryDirectory(prefix="clickrank-") as scratch,
        tft_beam.Context(scratch),
    ):
        with Pipeline(options=PipelineOptions([], runner="FnApiRunner")) as pipeline:
            no_rows = pipeline | Create([]), adapter_config(preprocessing.inputs)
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
    for column in (column for column in config.added_history if column.name not in rows.schema.names):
        rows = rows.append_column(column.name, missing_values(column, len(rows))[column.name])
    tensors = raw_tensors(rows, config.graph_inputs)
    for key, tensor in tensors.items():
        if tensor.dtype == tf.string and tensor.shape.rank == 2:
            tensors[key] = as_ragged(tensor)
    if counts is not None:
        tensors[COUNTS] = tf.constant(counts)
    if layout := config.live_layout:
        tensors[LIVE] = tf.zeros([len(rows), layout.width]) if block is None else tf.constant(block)
    outputs = load_shared(storage.join(graph_dir, "transform_fn")).transform_fn(tensors)
    return {name: tensor.numpy().astype(DTYPES[name], copy=False) for name, tensor in outputs.items()}


def transform_part(
    graph_dir: str,
    source: Piece,
    target: str,
    config: Config,
    count: Callable[[pa.RecordBatch], np.ndarray] | None = None,
    with_live: Callable[[pa.RecordBatch], tuple[pa.RecordBatch, np.ndarray]] | None = None,
) -> None:
    """Writes parsed rows as the Trainer reads them."""
    fields = arrow_fields(
        config.data.of_kind("label", "weight", "sampling_rate", "position", "time") + config.data.inputs
    )
    rows = source.read([field.name for field in fields]).to_batches()[0]
    rows, block = with_live(rows) if with_live else (rows, None)
    batches, task = [], replace(config.task, only=source.only)
    for own in (slice(at, at + _BATCH_ROWS) for at in range(0, len(rows), _BATCH_ROWS)):
        batch = rows[own]
        counts = count(batch) if count else None, None if block is None else block[own]
        columns = {name: as_lists(x) for name, x in apply_graph(graph_dir, batch, config, *counts).items()}
        columns |= {name: as_lists(matrix) for name, matrix in task.further_targets(batch).items()}
        batches.append(pa.record_batch(columns | task.targets(batch) | task.slots(batch)))
    table = pa.Table.from_batches(batches)
    write_table(table, target, row_group_size=GROUP_ROWS, compression="none", use_dictionary=False)


def as_lists(matrix: np.ndarray) -> pa.Array:
    item = pa.field("item", pa.from_numpy_dtype(matrix.dtype), nullable=False)  # Which Parquet writes faster.
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), type=pa.list_(item, matrix.shape[1]))


def adapter_config(inputs: ModelInputs) -> TensorAdapterConfig:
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
    return TensorAdapterConfig(pa.schema(fields), representations)
