"""What one real run leaves behind, opened with the tools that users will open it with."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
from sklearn.metrics import log_loss, roc_auc_score
from tfx.orchestration import metadata

from clickrank.config.data import DataConfig
from clickrank.logs.reader import read_log
from components.beam_options import run_beam
from tests.command import clickrank_json


def artifact(run, step, name):
    return min((run.workdir / "pipeline" / step / name).iterdir())


def evaluation_rows(run):
    rows = pa.Table.from_batches(parsed.rows for parsed in read_log(str(run.data), DataConfig()))
    return rows.slice(run.result["rows"]["train"])


def test_the_result_accounts_for_every_row_and_step(released):
    result = released.result
    assert (result["status"], result["version"]) == ("released", 1)
    assert result["rows"] == {"train": 18_000, "eval": 3000, "bad": 0}
    assert result["metrics"]["auc"] > 0.65
    assert list(result["steps"]) == [
        "ExampleGen",
        "DataChecks",
        "Transform",
        "Trainer",
        "Evaluator",
        "Pusher",
    ]
    assert result["model_dir"] == str(released.workdir / "serving/clickrank/1")


def test_a_second_run_is_unchanged(released, tmp_path):
    shutil.copytree(released.workdir, tmp_path / "work")
    again = clickrank_json("run", "--workdir", tmp_path / "work")
    assert (again["status"], again["version"], again["metrics"]) == (
        "unchanged",
        1,
        released.result["metrics"],
    )


def test_ml_metadata_holds_the_standard_artifacts(released):
    connection = metadata.sqlite_metadata_connection_config(str(released.workdir / "metadata.sqlite"))
    with metadata.Metadata(connection) as handle:
        kinds = {kind.name for kind in handle.store.get_artifact_types()}
        assert len(handle.store.get_executions()) == 6
    assert {
        "Examples",
        "ExampleStatistics",
        "Schema",
        "TransformGraph",
        "ModelBlessing",
        "PushedModel",
    } <= kinds


def test_the_last_seventh_evaluates(released):
    stored = pq.read_table(artifact(released, "ExampleGen", "examples") / "Split-eval")
    assert stored.to_pydict() == evaluation_rows(released).to_pydict()


def test_tfdv_loads_statistics_and_schema_and_finds_them_agreed(released):
    import tensorflow_data_validation as tfdv

    folder = artifact(released, "ExampleGen", "statistics")
    statistics = tfdv.load_stats_binary(str(folder / "Split-eval/FeatureStats.pb"))
    schema = tfdv.load_schema_text(str(artifact(released, "ExampleGen", "schema") / "schema.pbtxt"))
    assert not tfdv.validate_statistics(statistics, schema).anomaly_info
    found = tfdv.get_feature_stats(statistics.datasets[0], tfdv.FeaturePath(["I3"])).num_stats
    values = evaluation_rows(released)["I3"].to_numpy().astype(float)
    assert (found.mean, found.std_dev) == pytest.approx((np.nanmean(values), np.nanstd(values)))
    assert found.common_stats.num_missing == np.isnan(values).sum()


def test_vocabularies_come_from_the_training_rows_alone(released):
    training = pq.read_table(artifact(released, "ExampleGen", "examples") / "Split-train")["C1"].to_pandas()
    (found,) = released.workdir.glob("store/transforms/*/features/vocabulary-0.parquet")
    counts = pq.read_table(found).to_pandas().set_index("token")["count"]
    expected = training.value_counts()
    assert counts.to_dict() == expected[expected >= counts.min()].to_dict()


def test_the_figures_are_scikit_learns(released):
    scored = pq.read_table(artifact(released, "Evaluator", "evaluation") / "predictions").to_pandas()
    metrics = released.result["metrics"]
    assert metrics["auc"] == pytest.approx(roc_auc_score(scored.label, scored.candidate), abs=1e-5)
    assert metrics["log_loss"] == pytest.approx(log_loss(scored.label, scored.candidate), abs=1e-6)


def serialized(row):
    features = {}
    for name, value in row.items():
        if isinstance(value, str):
            features[name] = {"bytes_list": {"value": [value.encode()]}}
        elif value is not None:
            features[name] = {"float_list": {"value": [value]}}
    return tf.train.Example(features={"feature": features}).SerializeToString()


def test_tfma_opens_the_result_and_its_own_run_agrees(released, tmp_path):
    import apache_beam as beam
    import tensorflow_model_analysis as tfma
    from tensorflow_model_analysis.proto.config_pb2 import EvalConfig
    from tfx_bsl.tfxio.tf_example_record import TFExampleBeamRecord

    ours = tfma.load_eval_result(str(artifact(released, "Evaluator", "evaluation")))
    metrics = [{"class_name": "AUC", "config": '"num_thresholds": 20000'}]
    metrics += [{"class_name": name} for name in ("BinaryCrossentropy", "Calibration", "ExampleCount")]
    config = EvalConfig(
        model_specs=[{"label_key": "label", "signature_name": "serving_examples"}],
        metrics_specs=[{"metrics": metrics}],
        slicing_specs=[{}],
    )
    model = tfma.default_eval_shared_model(released.result["model_dir"], eval_config=config, tags=["serve"])
    decoder = TFExampleBeamRecord(
        "inmemory", ["test"], raw_record_column_name=tfma.constants.ARROW_INPUT_COLUMN
    )
    with run_beam(["--runner=FnApiRunner"]) as pipeline:
        _ = (
            pipeline
            | beam.Create([serialized(row) for row in evaluation_rows(released).to_pylist()])
            | decoder.BeamSource()
            | tfma.ExtractEvaluateAndWriteResults(
                eval_shared_model=model, eval_config=config, output_path=str(tmp_path)
            )
        )
    theirs = tfma.load_eval_result(str(tmp_path)).get_metrics_for_slice()
    assert ours.get_metrics_for_slice().keys() == theirs.keys()
    for name, figure in ours.get_metrics_for_slice().items():
        assert figure["doubleValue"] == pytest.approx(theirs[name]["doubleValue"], abs=1e-4)
    assert len(ours.get_slice_names()) > 2


ALONE = """
import json, sys
absent = "clickrank trainer transforms tfx tensorflow_transform tensorflow_recommenders"
sys.modules.update(dict.fromkeys(absent.split()))
import tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
row = json.loads(sys.argv[2])
score = model.signatures["serving_default"]
print(score(**{name: tf.constant([value]) for name, value in row.items()})["probability"].numpy().item())
"""


def test_the_export_scores_with_tensorflow_alone_after_a_move(released, tmp_path):
    shutil.copytree(released.result["model_dir"], tmp_path / "moved é")
    row = evaluation_rows(released).slice(0, 1).drop_columns("label").to_pylist()[0]
    row = {
        name: value if value is not None else float("nan") if name[0] == "I" else ""
        for name, value in row.items()
    }
    hidden = released.workdir.rename(released.workdir.with_name("hidden"))
    try:
        command = [sys.executable, "-I", "-c", ALONE, tmp_path / "moved é", json.dumps(row)]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    finally:
        hidden.rename(released.workdir)
    scored = pq.read_table(artifact(released, "Evaluator", "evaluation") / "predictions")
    assert float(printed) == pytest.approx(scored["candidate"][0].as_py(), abs=1e-6)


def test_the_kaggle_sample_gives_a_good_model(kaggle_run):
    assert kaggle_run.result["rows"] == {"train": 117_547, "eval": 19_592, "bad": 0}
    assert kaggle_run.result["metrics"]["auc"] >= 0.755
