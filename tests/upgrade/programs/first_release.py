"""A program that uses the names in the manual of release 1.0, and no others."""

import clickrank  # noqa: F401  (selects Keras 2, so it must come before TensorFlow)

# isort: split
import subprocess
import sys
import typing
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from tfx.dsl.component.experimental.annotations import InputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.pipeline import Pipeline
from tfx.types.standard_artifacts import Examples, Model, ModelEvaluation, PushedModel

from clickrank.config import load_config
from clickrank.errors import ClickrankError
from clickrank.synth import write_logs
from pipeline.dag import build_pipeline
from pipeline.local import run
from trainer.dynamic.embeddings import DynamicEmbeddings
from trainer.embeddings.parts import plan_parts

OUTPUTS = {
    "ExampleGen": {"examples", "statistics", "schema"},
    "DataChecks": {"anomalies"},
    "Transform": {"transform_graph", "transformed_examples"},
    "Trainer": {"model", "model_run"},
    "Evaluator": {"evaluation", "blessing"},
    "Pusher": {"pushed_model"},
}
SCHEMA = """
click_rate: 0.3
planted: {auc: 0.9, crosses: 0, new_tokens: 0}
columns: {click: {kind: label}, price: {kind: dense}, items: {kind: categorical, cardinality: 12}}
"""
CONFIG = """
data:
  columns: [{name: click, kind: label}, {name: price, kind: dense}, {name: items, kind: categorical}]
"""
SMALL = ["model.embedding_dim=4", "model.bottom_mlp=[4]", "model.top_mlp=[8, 1]"]


@component
def audit(
    examples: InputArtifact[Examples],
    model: InputArtifact[Model],
    evaluation: InputArtifact[ModelEvaluation],
    pushed: InputArtifact[PushedModel],
    path: Parameter[str],
) -> None:
    import tensorflow_model_analysis as tfma

    def rows(artifact, folder):
        return sum(pq.read_metadata(file).num_rows for file in Path(artifact.uri, folder).rglob("*.parquet"))

    assert Path(model.uri, "Format-Serving", "saved_model.pb").is_file()
    assert tfma.load_eval_result(evaluation.uri).slicing_metrics
    assert pushed.get_int_custom_property("pushed")
    assert Path(pushed.get_string_custom_property("pushed_destination"), "saved_model.pb").is_file()
    counts = rows(examples, "Split-train"), rows(examples, "Split-eval"), rows(evaluation, "predictions/")
    Path(path).write_text(" ".join(map(str, counts)))


def extend(steps):
    for name, outputs in OUTPUTS.items():
        assert outputs <= set(steps[name].outputs), name
    return [
        audit(
            examples=steps["ExampleGen"].outputs["examples"],
            model=steps["Trainer"].outputs["model"],
            evaluation=steps["Evaluator"].outputs["evaluation"],
            pushed=steps["Pusher"].outputs["pushed_model"],
            path=str(Path("audit.txt").resolve()),
        )
    ]


def config_as_of(day):
    return load_config(path="config.yaml", data="logs", workdir="work", as_of=day, sets=SMALL)


def generate_logs():
    write_logs("criteo.tsv", 20)
    assert len(Path("criteo.tsv").read_text().splitlines()) == 20
    Path("schema.yaml").write_text(SCHEMA)
    Path("config.yaml").write_text(CONFIG)
    synth = "synth --rows 4000 --days 4 --profile schema.yaml --out logs"
    subprocess.run([Path(sys.executable).with_name("clickrank"), *synth.split()], check=True)


def run_here():
    summary = run(config=config_as_of("day_2"), extend=extend)
    assert (summary.status, summary.exit_code, summary.version) == ("released", 0, 1), summary.reasons
    assert summary.rows == {"train": 8000, "eval": 4000, "bad": 0}
    assert summary.metrics["auc"] > 0.7 and set(OUTPUTS) <= set(summary.steps)
    assert Path("audit.txt").read_text() == "8000 4000 4000"
    assert run(config_as_of("day_2")).status == "unchanged"


def run_with_a_runner_of_our_choice():
    pipeline = build_pipeline(config=config_as_of("day_3"), extend=extend)
    assert isinstance(pipeline, Pipeline)
    Path("audit.txt").unlink()
    LocalDagRunner().run(pipeline)
    assert Path("audit.txt").read_text().endswith(" 4000 4000")
    assert Path("work/serving/clickrank/2/saved_model.pb").is_file()


def hear_of_a_wrong_config():
    try:
        load_config(sets=["training.sede=1"])
    except ClickrankError as error:
        assert "training.sede" in str(error)
    else:
        raise AssertionError("A misspelt key was accepted.")


def start_dynamic_tables_in_code():
    # The manual gave the spec's class no import path, so it is taken from the function that wants one.
    spec = typing.get_type_hints(plan_parts)["spec"](
        dense_width=0,
        tables=[{"name": "items", "kind": "dynamic"}],
        features=[{"name": "items", "table": "items", "start": 0}],
    )
    part = plan_parts(load_config("config.yaml", preset="dynamic", sets=SMALL), spec, None)[
        "dynamic_embeddings"
    ]
    shapes = []
    DynamicEmbeddings(part, initializers={"items": lambda shape: shapes.append(shape) or np.ones(shape)})
    assert list(map(tuple, shapes)) == [(8191, 4)]


if __name__ == "__main__":
    generate_logs()
    hear_of_a_wrong_config()
    start_dynamic_tables_in_code()
    run_here()
    run_with_a_runner_of_our_choice()
