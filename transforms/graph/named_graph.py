"""The transform graph as stock TFX components expect it: from tf.Example's features to a tensor for each."""

import math
from collections.abc import Mapping
from typing import Any

import tensorflow as tf
import tensorflow_transform as tft
import tensorflow_transform.beam as tft_beam
from apache_beam import Create, Pipeline
from apache_beam.options.pipeline_options import PipelineOptions
from tensorflow_transform.tf_metadata import dataset_metadata, metadata_io, schema_utils

from clickrank import storage
from clickrank.config import Config
from clickrank.schema.counters import COUNTS, NO_HISTORY
from clickrank.schema.feature_spec import FeatureSpec
from clickrank.schema.live import LIVE
from clickrank.schema.signature import PLACES, raw_form
from transforms.loaded import load


def by_name(batch: Mapping[str, Any], config: Config, spec: FeatureSpec) -> dict[str, Any]:
    """A `Batch` of tensors or arrays, as one [B, length] matrix for each feature.

    A column of tokens has its own name. A dense one has `NAME` for its scaled value, `NAME_missing` and
    `NAME_bucket`. The counters' features are left out: they are no function of a row alone.
    """
    named = {}
    for at, name in enumerate(spec.dense_names[: 2 * sum(c.width for c in config.encoded.of_kind("dense"))]):
        named[name.replace(" is missing", "_missing")] = batch["dense"][:, at : at + 1]
    for feature in (feature for feature in spec.features if feature.encoder not in ("counts", "live")):
        name = feature.name.replace(": ", "_") + "_bucket" * (feature.encoder == "dense")
        matrix = batch["keys" if spec.is_dynamic(feature) else "ids"]
        named[name] = matrix[:, feature.start : feature.start + feature.length]
        if (start := feature.weights_start) is not None:
            named[f"{name}_weights"] = batch["item_weights"][:, start : start + feature.length]
    return named


def write_named_graph(config: Config, spec: FeatureSpec, graph_dir: str, folder: str) -> None:
    """Writes what `tft.TFTransformOutput` reads to the local `folder`, around the graph in `graph_dir`."""
    inputs, layout = config.graph_inputs, config.counter_layout
    features: dict[str, Any] = {
        label.name: tf.io.VarLenFeature(tf.int64 if label.is_binary else tf.float32)
        for label in config.task.labels
    }
    features |= {
        column.name: tf.io.VarLenFeature(tf.as_dtype(raw_form(column).dtype)) for column in inputs.columns
    }

    @tf.autograph.experimental.do_not_convert
    def preprocessing_fn(sparse: dict[str, tf.SparseTensor]) -> dict[str, tf.Tensor]:
        raw = {}
        for column, key in zip(inputs.columns, inputs.keys().values(), strict=True):
            form, lists = raw_form(column), tf.RaggedTensor.from_sparse(sparse[column.name])
            filled = lists if form.is_list else lists.to_tensor(form.missing, shape=[None, column.width])
            raw[key] = filled if form.shape else filled[:, 0]
        if inputs.coded:
            raw[PLACES] = tf.tile(tf.range(lists.nrows())[:, None], [1, len(inputs.coded)])
        if layout:
            raw[COUNTS] = tf.fill([tf.cast(lists.nrows(), tf.int32), layout.width], NO_HISTORY)
        if inputs.live:
            raw[LIVE] = tf.zeros([tf.cast(lists.nrows(), tf.int32), inputs.live.width])
        graph = tft.make_and_track_object(lambda: load(f"{local}/transform_fn"), name="encoders")
        named = by_name(graph.transform_fn(raw), config, spec)
        for name in (label.name for label in config.task.labels if label.name in sparse):
            numbers = tf.cast(tf.RaggedTensor.from_sparse(sparse[name]), tf.float32)
            named[name] = numbers.to_tensor(math.nan, shape=[None, 1])
        return named

    metadata = dataset_metadata.DatasetMetadata(schema_utils.schema_from_feature_spec(features))
    with (
        storage.downloaded(graph_dir) as local,
        tft_beam.Context(f"{folder}/scratch"),
        Pipeline(options=PipelineOptions([], runner="FnApiRunner")) as pipeline,
    ):
        graph = (pipeline | Create([]), metadata) | tft_beam.AnalyzeDataset(preprocessing_fn)
        _ = graph | tft_beam.WriteTransformFn(folder)
    storage.remove(f"{folder}/scratch")
    metadata_io.write_metadata(metadata, f"{folder}/{tft.TFTransformOutput.RAW_METADATA_DIR}")
