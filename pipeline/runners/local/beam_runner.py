"""TFX's BeamDagRunner, kept on this machine."""

from unittest import mock

from apache_beam.options.pipeline_options import StandardOptions
from tfx.orchestration.beam.beam_dag_runner import BeamDagRunner
from tfx.orchestration.pipeline import Pipeline


def execute(pipeline: Pipeline) -> None:
    # The runner makes a bare `beam.Pipeline()`, whose default runner downloads Prism.
    with mock.patch.object(StandardOptions, "DEFAULT_RUNNER", "FnApiRunner"):
        BeamDagRunner().run(pipeline)
