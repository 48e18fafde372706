"""The stock components, wired as TFX's tutorials wire them, and run by BeamDagRunner."""

import os
from pathlib import Path
from typing import Any

import tensorflow_model_analysis as tfma
from apache_beam.options.pipeline_options import StandardOptions
from tfx.components import CsvExampleGen, Evaluator, Pusher, SchemaGen, StatisticsGen, Trainer, Transform
from tfx.orchestration import metadata
from tfx.orchestration.beam.beam_dag_runner import BeamDagRunner
from tfx.orchestration.pipeline import Pipeline
from tfx.proto import example_gen_pb2, pusher_pb2, trainer_pb2

from benchmarks.criteo_log import LABEL
from benchmarks.stock.settings import Settings

RUNNER = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"


def run(splits: Path, workdir: Path, workers: int, settings: Settings) -> dict[str, Any]:
    """Returns each step's seconds, as ML Metadata recorded them, and the evaluation's AUC."""
    # Left to choose, Beam downloads Prism. BeamDagRunner's own pipeline takes no arguments but reads this.
    StandardOptions.DEFAULT_RUNNER = RUNNER
    # Without a container image, TFX builds a source package of itself in every step. None is pulled.
    beam_args = [f"--runner={RUNNER}", "--sdk_container_image=unused"]
    if workers > 1:
        beam_args += [f"--direct_num_workers={workers}", "--direct_running_mode=multi_processing"]
        _start_workers_with_tfx(workdir / "site")
    connection = metadata.sqlite_metadata_connection_config(str(workdir / "metadata.sqlite"))
    BeamDagRunner().run(
        Pipeline(
            pipeline_name="stock",
            pipeline_root=str(workdir / "pipeline"),
            components=_components(splits, workdir / "serving", settings),
            metadata_connection_config=connection,
            beam_pipeline_args=beam_args,
        )
    )
    with metadata.Metadata(connection) as handle:
        names = {kind.id: kind.name.rsplit(".", 1)[-1] for kind in handle.store.get_execution_types()}
        steps = {
            names[step.type_id]: (step.last_update_time_since_epoch - step.create_time_since_epoch) / 1000
            for step in handle.store.get_executions()
        }
        [evaluation] = handle.store.get_artifacts_by_type("ModelEvaluation")
    figures = tfma.load_eval_result(evaluation.uri).get_metrics_for_slice()
    return {
        "steps": steps,
        "auc": figures["auc"]["doubleValue"],
        "evaluated_rows": int(figures["example_count"]["doubleValue"]),
        "pushed": (workdir / "serving").exists(),
    }


def _start_workers_with_tfx(folder: Path) -> None:
    """TFDV 1.16 loads only after TFX, and FnApiRunner hands its workers no option that could see to that."""
    folder.mkdir()
    (folder / "sitecustomize.py").write_text("import tfx\n")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


def _components(splits: Path, serving: Path, settings: Settings) -> list[Any]:
    patterns = [example_gen_pb2.Input.Split(name=name, pattern=f"{name}/*") for name in ("train", "eval")]
    example_gen = CsvExampleGen(str(splits), input_config=example_gen_pb2.Input(splits=patterns))
    examples = example_gen.outputs["examples"]
    statistics = StatisticsGen(examples)
    schema = SchemaGen(statistics.outputs["statistics"])
    transform = Transform(
        examples,
        schema.outputs["schema"],
        preprocessing_fn="benchmarks.stock.preprocessing.preprocessing_fn",
        custom_config=settings.model_dump(mode="json"),
        # By default it computes statistics twice more, which clickrank does not.
        disable_statistics=True,
    )
    trainer = Trainer(
        examples=transform.outputs["transformed_examples"],
        transform_graph=transform.outputs["transform_graph"],
        run_fn="benchmarks.stock.training.run_fn",
        train_args=trainer_pb2.TrainArgs(num_steps=settings.steps),
        custom_config=settings.model_dump(mode="json"),
    )
    evaluator = Evaluator(examples, trainer.outputs["model"], eval_config=_eval_config())
    folder = pusher_pb2.PushDestination.Filesystem(base_directory=str(serving))
    pusher = Pusher(
        trainer.outputs["model"],
        evaluator.outputs["blessing"],
        push_destination=pusher_pb2.PushDestination(filesystem=folder),
    )
    return [example_gen, statistics, schema, transform, trainer, evaluator, pusher]


def _eval_config() -> tfma.EvalConfig:
    above_chance = tfma.MetricThreshold(
        value_threshold=tfma.GenericValueThreshold(lower_bound={"value": 0.5})
    )
    metrics = [
        tfma.MetricConfig(class_name="AUC", threshold=above_chance),
        *(
            tfma.MetricConfig(class_name=name)
            for name in ("BinaryCrossEntropy", "Calibration", "ExampleCount")
        ),
    ]
    return tfma.EvalConfig(
        model_specs=[tfma.ModelSpec(signature_name="serving_default", label_key=LABEL)],
        slicing_specs=[tfma.SlicingSpec()],
        metrics_specs=[tfma.MetricsSpec(metrics=metrics)],
    )
