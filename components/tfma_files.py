"""An evaluation in the files that `tfma.load_eval_result` opens."""

import os

import tensorflow as tf
from google.protobuf import json_format
from tensorflow_model_analysis import version
from tensorflow_model_analysis.proto import config_pb2, metrics_for_slice_pb2, validation_result_pb2

from clickrank import storage
from clickrank.config import Config
from clickrank.judging.results import Comparison, Evaluation


def write_tfma_result(
    evaluation: Evaluation, blessed: bool, config: Config, model_dir: str, uri: str
) -> None:
    """The candidate's figures, under the names that TFMA gives them."""
    run = config_pb2.EvalRun(version=version.VERSION, file_format="parquet", model_locations={"": model_dir})
    run.eval_config.model_specs.add(label_key=config.data.label.name, signature_name="serving_examples")
    for keys in [[], *([name] for name in config.gate.slices)]:
        run.eval_config.slicing_specs.add(feature_keys=keys)
    records = {
        "metrics": [_metrics(piece) for piece in [evaluation.overall, *evaluation.slices]],
        "validations": [validation_result_pb2.ValidationResult(validation_ok=blessed)],
        "plots": [],
        "attributions": [],
    }
    with storage.uploaded(uri) as folder:
        storage.write_bytes(os.path.join(folder, "eval_config.json"), json_format.MessageToJson(run).encode())
        for name, messages in records.items():
            with tf.io.TFRecordWriter(os.path.join(folder, f"{name}.tfrecord")) as writer:
                for message in messages:
                    writer.write(message.SerializeToString())


def _metrics(piece: Comparison) -> metrics_for_slice_pb2.MetricsForSlice:
    metrics = metrics_for_slice_pb2.MetricsForSlice(slice_key={})
    if piece.column is not None:
        metrics.slice_key.single_slice_keys.add(column=piece.column, bytes_value=(piece.value or "").encode())
    scores = piece.candidate
    estimates = {"auc": scores.auc, "binary_crossentropy": scores.log_loss, "calibration": scores.calibration}
    values = {"example_count": piece.rows} | {name: found.value for name, found in estimates.items() if found}
    for name, value in values.items():
        metrics.metric_keys_and_values.add(key={"name": name}, value={"double_value": {"value": value}})
    return metrics
