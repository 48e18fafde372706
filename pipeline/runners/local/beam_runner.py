"""TFX's BeamDagRunner, kept on this machine."""

from apache_beam.options.pipeline_options import StandardOptions
from tfx.orchestration.beam.beam_dag_runner import BeamDagRunner
from tfx.orchestration.pipeline import Pipeline


def execute(pipeline: Pipeline) -> None:
    # The runner makes a bare `beam.Pipeline()`, which takes no options, and whose default downloads Prism.
    usual, StandardOptions.DEFAULT_RUNNER = StandardOptions.DEFAULT_RUNNER, "FnApiRunner"
    try:
        BeamDagRunner().run(pipeline)
    finally:
        StandardOptions.DEFAULT_RUNNER = usual
