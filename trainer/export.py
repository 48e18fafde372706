"""Saves the trained network behind the transform graph, as one SavedModel that takes raw columns."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from clickrank import storage
from clickrank.live.shipped import FOLDER
from clickrank.runs.training_job import TrainingJob
from clickrank.schema.batch import DTYPES
from clickrank.schema.counters import COUNTS
from clickrank.schema.live import LIVE, LIVE_SIGNATURE
from clickrank.schema.signature import INPUTS_FILE, OUTPUTS_FILE, PLACES, ModelInputs, RawForm
from clickrank.storage import store
from trainer.fitting.train import load_scorer
from trainer.outputs import named_outputs
from trainer.spelling import respelt

Tensors = dict[str, tf.Tensor]


def export(
    job: TrainingJob,
    transform_graph: Any,
    model_dir: str,
    counters: tf.Module | None = None,
    side_tables: Sequence[tf.Module] = (),
    shipped_dir: str | None = None,
) -> None:
    """`transform_graph` is tf.Transform's loaded SavedModel. `counters` maps raw columns to their counts,
    and each of `side_tables` maps them to further columns. `shipped_dir` holds the last live counts.

    The function `score_coded(raw)` scores as `LIVE_SIGNATURE` does, but its `coded` columns hold only their
    distinct values, and `PLACES` says which each row has.

    With counters, the export also has the functions `counts(raw)` and `score_with_counts(raw, counts)`,
    through which the gate gives older rows the counts of their own time. The second gives the network's
    own result: [B] for one label, and [B, K] for K. `score_live_with_counts` is the same for the inputs of
    `LIVE_SIGNATURE`.
    """
    inputs, outputs, graph = job.config.inputs, job.config.outputs, job.config.graph_inputs
    keys, forms, specs = inputs.with_optional.keys(), inputs.forms(), _specs(inputs.forms())
    block = {LIVE: RawForm("float32", (inputs.live.width,))} if inputs.live else {}
    live_specs = _specs(inputs.with_optional.forms() | block)
    padded = {keys[c.name]: c.padding for c in inputs.with_optional.columns if c.padding is not None}
    module = tf.Module()
    module.transform, module.network, module.side_tables = (
        transform_graph,
        load_scorer(job),
        list(side_tables),
    )

    def by_name(raw: Tensors) -> Tensors:
        """The graph's columns. An optional one that is given wins over the side table's."""
        columns = {name: raw[key] for name, key in keys.items() if key in raw}
        for table in module.side_tables:
            columns |= {n: _filled(columns[n], x) if n in columns else x for n, x in table(columns).items()}
        return columns

    def graph_inputs(raw: Tensors, counts: tf.Tensor | None = None) -> tuple[Tensors, Tensors]:
        """For raw columns, coded or not: the graph's inputs, and the columns with a value for each row."""
        coded = inputs.with_optional.coded if PLACES in raw else []
        whole = {n: tf.gather(raw[keys[n]], raw[PLACES][:, at]) for at, n in enumerate(coded)}
        columns = by_name(raw | {keys[name]: values for name, values in whole.items()})
        rows = tf.shape(raw[PLACES] if coded else next(iter(columns.values())), tf.int64)[0]
        coded_at = {name: at for at, name in enumerate(coded) if columns[name] is whole[name]}
        given = {
            key: raw[keys[n]] if n in coded_at else columns[n] if n in columns else tf.fill([rows, 1], "")
            for n, key in graph.keys().items()
        }
        if graph.coded:
            given[PLACES] = _places(raw.get(PLACES), [coded_at.get(name) for name in graph.coded], rows)
        if inputs.counters:
            given[COUNTS] = module.counters(columns) if counts is None else counts
        if inputs.live:
            given[LIVE] = raw[LIVE] if LIVE in raw else tf.zeros([rows, inputs.live.width])
        return given, columns

    def run_network(given: Tensors) -> tf.Tensor:
        lists = {key: _ragged(given[key]) for key, form in graph.forms().items() if form.is_list}
        features = module.transform.transform_fn(given | lists)
        return module.network({name: tf.cast(x, DTYPES[name]) for name, x in features.items()})

    # Without a fixed signature, a function would be traced again for each caller and each number of rows.
    counts_form = {COUNTS: RawForm("float32", (inputs.counters.width,))} if inputs.counters else {}
    network = _function(run_network, _specs(graph.forms() | counts_form | block) | _places_spec(graph))

    def score_columns(raw: Tensors) -> Tensors:
        canonical = (keys[column.name] for column in inputs.with_optional.columns if column.is_canonical)
        raw = raw | respelt({key: raw[key] for key in canonical if key in raw})
        raw |= {key: tf.where(raw[key] == item, "", raw[key]) for key, item in padded.items() if key in raw}
        given, columns = graph_inputs(raw)
        return named_outputs(outputs, network(given), columns)

    def score_examples(examples: tf.Tensor) -> Tensors:
        parsed = tf.io.parse_example(examples, {n: _feature(forms[key]) for n, key in inputs.keys().items()})
        return default(
            {keys[name]: x.to_tensor("") if forms[keys[name]].is_list else x for name, x in parsed.items()}
        )

    def score_with_counts(raw: Tensors, counts: tf.Tensor) -> tf.Tensor:
        return network(graph_inputs(raw, counts)[0])

    default = _function(score_columns, specs)
    module.score_coded = _function(score_columns, live_specs | _places_spec(inputs.with_optional))
    if inputs.counters:
        module.counters, counts_spec = counters, tf.TensorSpec([None, inputs.counters.width])
        module.counts = _function(lambda raw: module.counters(by_name(raw)), specs)
        module.score_with_counts = _function(score_with_counts, specs, counts_spec)
    if inputs.live:
        module.score_live_with_counts = _function(score_with_counts, live_specs, counts_spec)
    signatures = {
        "serving_default": default,
        "serving_examples": _function(score_examples, tf.TensorSpec([None], tf.string, "examples")),
    }
    if inputs.live or inputs.optional:
        signatures[LIVE_SIGNATURE] = _function(score_columns, live_specs)
    signatures = {name: function.get_concrete_function() for name, function in signatures.items()}
    with storage.uploaded(model_dir) as local:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(module, local, signatures, options)
        inputs.save(os.path.join(local, INPUTS_FILE))
        outputs.save(os.path.join(local, OUTPUTS_FILE))
        if shipped_dir:
            storage.copy_tree(shipped_dir, os.path.join(local, FOLDER))
        _write_warm_up(
            job.config.name, forms, os.path.join(local, "assets.extra", "tf_serving_warmup_requests")
        )
    store.seal(model_dir, travels=True)


def _specs(forms: dict[str, RawForm]) -> dict[str, tf.TensorSpec]:
    return {key: tf.TensorSpec([None, *form.shape], form.dtype, key) for key, form in forms.items()}


def _places_spec(inputs: ModelInputs) -> dict[str, tf.TensorSpec]:
    return {PLACES: tf.TensorSpec([None, len(inputs.coded)], tf.int64, PLACES)} if inputs.coded else {}


def _places(given: tf.Tensor | None, sources: list[int | None], rows: tf.Tensor) -> tf.Tensor:
    """The graph's `PLACES`: these columns of the given ones. None is a column with a value for each row."""
    own = tf.range(rows)[:, None]
    if given is None:
        return tf.tile(own, [1, len(sources)])
    if sources == list(range(given.shape[1])):
        return given
    return tf.gather(tf.concat([own, given], 1), [0 if at is None else at + 1 for at in sources], axis=1)


def _function(function: Callable[..., Any], *specs: Any) -> Any:
    return tf.function(function, input_signature=specs, autograph=False)


def _filled(given: tf.Tensor, stored: tf.Tensor) -> tf.Tensor:
    """`given`, with the stored value where it is missing. In a list, empty strings count for nothing."""
    if given.dtype != tf.string:
        return tf.where(tf.math.is_nan(given), stored, given)
    if given.shape.rank == 1:
        return tf.where(given == "", stored, given)
    return tf.concat([given, tf.where(tf.reduce_all(given == "", 1, keepdims=True), stored, "")], axis=1)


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
