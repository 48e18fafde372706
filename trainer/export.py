"""Saves the trained network behind the transform graph, as one SavedModel that takes raw columns."""

import os
from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from clickrank import storage
from clickrank.runs.training_job import TrainingJob
from clickrank.schema.batch import DTYPES
from clickrank.schema.counters import COUNTS
from clickrank.schema.signature import INPUTS_FILE, OUTPUTS_FILE, RawForm
from clickrank.storage import store
from trainer.fitting.train import load_scorer
from trainer.outputs import named_outputs
from trainer.spelling import respelt


def export(
    job: TrainingJob,
    transform_graph: Any,
    model_dir: str,
    counters: tf.Module | None = None,
    side_tables: Sequence[tf.Module] = (),
) -> None:
    """`transform_graph` is tf.Transform's loaded SavedModel. `counters` maps raw columns to their counts,
    and each of `side_tables` maps them to further columns.

    With counters, the export also has the functions `counts(raw)` and `score_with_counts(raw, counts)`,
    through which the gate gives older rows the counts of their own time. The second gives the network's
    own result: [B] for one label, and [B, K] for K.
    """
    inputs, outputs = job.config.inputs, job.config.outputs
    keys, forms = inputs.keys(), inputs.forms()
    specs = {key: tf.TensorSpec([None, *form.shape], form.dtype, key) for key, form in forms.items()}
    module = tf.Module()
    module.transform, module.network, module.side_tables = (
        transform_graph,
        load_scorer(job),
        list(side_tables),
    )

    def by_name(raw: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        columns = {name: raw[key] for name, key in keys.items()}
        return columns | {name: x for table in module.side_tables for name, x in table(columns).items()}

    def score_raw(raw: dict[str, tf.Tensor], counts: tf.Tensor | None = None) -> tf.Tensor:
        columns, graph = by_name(raw), job.config.graph_inputs
        given = {
            key: _ragged(columns[column.name]) if column.is_list else columns[column.name]
            for column, key in zip(graph.columns, graph.keys().values(), strict=True)
        }
        features = module.transform.transform_fn(given | ({} if counts is None else {COUNTS: counts}))
        return module.network({name: tf.cast(x, DTYPES[name]) for name, x in features.items()})

    # Without a fixed signature, a loaded function would be traced again for each number of rows.
    counts_spec = tf.TensorSpec([None, inputs.counters.width if inputs.counters else 0])
    score = tf.function(score_raw, input_signature=[specs, counts_spec], autograph=False)

    def count(raw: dict[str, tf.Tensor]) -> tf.Tensor:
        return module.counters(by_name(raw))

    def score_columns(raw: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        raw = raw | respelt({keys[c.name]: raw[keys[c.name]] for c in inputs.columns if c.is_canonical})
        predictions = score(raw, count(raw)) if counters else score_raw(raw)
        return named_outputs(outputs, predictions, by_name(raw))

    def score_examples(examples: tf.Tensor) -> dict[str, tf.Tensor]:
        parsed = tf.io.parse_example(examples, {name: _feature(forms[key]) for name, key in keys.items()})
        return score_columns(
            {
                key: parsed[name].to_tensor("") if forms[key].is_list else parsed[name]
                for name, key in keys.items()
            }
        )

    if inputs.counters:
        module.counters, module.score_with_counts = counters, score
        module.counts = tf.function(count, input_signature=[specs], autograph=False)
    serialized = tf.TensorSpec([None], tf.string, "examples")
    signatures = {
        "serving_default": tf.function(score_columns, autograph=False).get_concrete_function(specs),
        "serving_examples": tf.function(score_examples, autograph=False).get_concrete_function(serialized),
    }
    with storage.uploaded(model_dir) as local:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(module, local, signatures, options)
        inputs.save(os.path.join(local, INPUTS_FILE))
        outputs.save(os.path.join(local, OUTPUTS_FILE))
        _write_warm_up(
            job.config.name, forms, os.path.join(local, "assets.extra", "tf_serving_warmup_requests")
        )
    store.seal(model_dir, travels=True)


def _ragged(padded: tf.Tensor) -> tf.RaggedTensor:
    rows, length = tf.unstack(tf.shape(padded, tf.int64))
    return tf.RaggedTensor.from_row_splits(
        tf.reshape(padded, [-1]), tf.range(rows + 1) * length, validate=False
    )


def _feature(form: RawForm) -> Any:
    if form.is_list:
        return tf.io.RaggedFeature(tf.string, row_splits_dtype=tf.int64)
    return tf.io.FixedLenFeature(form.shape, tf.as_dtype(form.dtype), tf.fill(form.shape, form.missing))


def _write_warm_up(name: str, forms: dict[str, RawForm], path: str) -> None:
    """One row of missing values, which TensorFlow Serving scores before it takes traffic."""
    log = prediction_log_pb2.PredictionLog()
    request = log.predict_log.request
    request.model_spec.name, request.model_spec.signature_name = name, "serving_default"
    for key, form in forms.items():
        request.inputs[key].CopyFrom(
            tf.make_tensor_proto(form.missing, form.dtype, [1, *(n or 1 for n in form.shape)])
        )
    with tf.io.TFRecordWriter(path) as writer:
        writer.write(log.SerializeToString())
