"""Stock TFX components run on our artifacts, and a stock ExampleGen feeds us."""

import tfx  # noqa: F401  (on an older glibc, TFDV imports only after it)

# isort: split
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_data_validation as tfdv
import tensorflow_model_analysis as tfma
import tensorflow_transform as tft
from tfx import components as stock
from tfx.proto import pusher_pb2, trainer_pb2
from tfx_bsl.public.tfxio import TensorFlowDatasetOptions

from clickrank.config import load_config
from examples import stock_components
from pipeline.local import run
from tests.pipeline.small_logs import CONFIG, Project, rows_of


def run_fn(arguments):
    """The stock Trainer's: it reads both splits by the graph's schema, as TFX's tutorials do."""
    schema = tft.TFTransformOutput(arguments.transform_output).transformed_metadata.schema
    found = {}
    for split, files in (("train", arguments.train_files), ("eval", arguments.eval_files)):
        options = TensorFlowDatasetOptions(10_000, label_key="click", num_epochs=1)
        [(features, labels)] = arguments.data_accessor.tf_dataset_factory(files, options, schema)
        found[split] = {"rows": len(labels), "features": sorted(features)}
    Path(arguments.serving_model_dir).mkdir(parents=True)
    Path(arguments.serving_model_dir, "found.json").write_text(json.dumps(found))


@pytest.fixture(scope="module")
def artifact(tmp_path_factory):
    project = Project(folder := tmp_path_factory.mktemp("stock"))
    project.deliver(0)
    project.deliver(1)

    def extend(steps):
        added = stock_components.components(steps)
        model, records = steps["Trainer"].outputs["model"], added[3].outputs["examples"]
        trainer = stock.Trainer(
            examples=steps["Transform"].outputs["transformed_examples"],
            transform_graph=steps["Transform"].outputs["transform_graph"],
            run_fn=f"{__name__}.run_fn",
            train_args=trainer_pb2.TrainArgs(),
            eval_args=trainer_pb2.EvalArgs(),
        )
        threshold = tfma.MetricThreshold(value_threshold={"lower_bound": {"value": 0.6}})
        settings = tfma.EvalConfig(
            model_specs=[tfma.ModelSpec(signature_name="serving_examples", label_key="click")],
            metrics_specs=[{"metrics": [tfma.MetricConfig(class_name="AUC", threshold=threshold)]}],
            slicing_specs=[{}],
        )
        evaluator = stock.Evaluator(records, model, eval_config=settings)
        destination = pusher_pb2.PushDestination(filesystem={"base_directory": str(folder / "pushed")})
        pusher = stock.Pusher(model, steps["Evaluator"].outputs["blessing"], push_destination=destination)
        return [*added, *(c.with_id(f"Stock{c.id}") for c in (trainer, evaluator, pusher))]

    summary = run(load_config(str(folder / "config.yaml")), extend=extend)
    assert (summary.status, summary.exit_code) == ("released", 0), [*summary.reasons, *summary.notes]

    def find(name, below=""):
        return next((folder / "work/pipeline" / name).iterdir()) / below

    find.summary, find.folder = summary, folder
    return find


def test_statistics_schema_and_validation(artifact):
    [found] = tfdv.load_stats_binary(
        str(artifact("StatisticsGen/statistics", "Split-eval/FeatureStats.pb"))
    ).datasets
    [ours] = tfdv.load_stats_binary(
        str(artifact("ExampleGen/statistics", "Split-eval/FeatureStats.pb"))
    ).datasets
    means = [{f.path.step[0]: f.num_stats.mean for f in side.features} for side in (found, ours)]
    assert found.num_examples == 4000 and means[0] == pytest.approx(means[1], rel=1e-4)
    schema = tfdv.load_schema_text(str(artifact("SchemaGen/schema", "schema.pbtxt")))
    assert {feature.name for feature in schema.feature} == set(means[1])
    anomalies = tfdv.utils.anomalies_util.load_anomalies_binary(
        str(artifact("ExampleValidator/anomalies", "Split-eval/SchemaDiff.pb"))
    )
    assert dict(anomalies.anomaly_info) == {}


def test_the_trainer_gets_both_splits_with_a_tensor_for_each_feature(artifact):
    found = json.loads(artifact("StockTrainer/model", "Format-Serving/found.json").read_text())
    features = ["ad <id>", "price", "price_bucket", "price_missing", "site", "tags"]
    assert found == {split: {"rows": 4000, "features": features} for split in ("train", "eval")}


def test_the_graph_turns_the_examples_into_the_transformed_ones(artifact):
    graph = tft.TFTransformOutput(str(artifact("Transform/transform_graph")))

    def parsed(name, features):
        records = tf.data.TFRecordDataset(str(artifact(name, "Split-eval/part-000000.gz")), "GZIP")
        return tf.io.parse_example(next(iter(records.batch(200))), features)

    made = graph.transform_features_layer()(parsed("TfExamples/examples", graph.raw_feature_spec()))
    for name, stored in parsed("Transform/transformed_examples", graph.transformed_feature_spec()).items():
        np.testing.assert_allclose(made[name], stored, rtol=1e-6)


def test_evaluator_inferrer_and_pusher(artifact):
    [(_, metrics)] = tfma.load_eval_result(str(artifact("StockEvaluator/evaluation"))).slicing_metrics
    assert metrics[""][""]["auc"]["doubleValue"] == pytest.approx(artifact.summary.metrics["auc"], abs=0.01)
    logs = tf.data.TFRecordDataset(
        list(map(str, artifact("BulkInferrer/inference_result").glob("*.gz"))), "GZIP"
    )
    assert sum(1 for _ in logs) == 4000
    assert len(list((artifact.folder / "pushed").glob("*/saved_model.pb"))) == 1


def source_config(folder, *sets):
    (folder / "config.yaml").write_text(CONFIG)
    return load_config(str(folder / "config.yaml"), as_of="2026-03-02", sets=["window.train_days=1", *sets])


def test_a_stock_example_gen_exports_each_period_once(tmp_path):
    shutil.copy(Path(stock_components.__file__).with_name("stock_example_gen.py"), tmp_path)
    (tmp_path / "incoming").mkdir()
    for day in (1, 2):
        rows_of(day).assign(tags="a").to_csv(tmp_path / f"incoming/2026-03-0{day}.csv", index=False)
    config = source_config(tmp_path, f"code.example_gen={tmp_path}/stock_example_gen.py:one_day")
    summary = run(config)
    assert (summary.status, summary.rows) == ("released", {"train": 4000, "eval": 4000, "bad": 0}), (
        summary.reasons
    )
    shutil.rmtree(tmp_path / "incoming")
    assert run(config).status == "unchanged"
