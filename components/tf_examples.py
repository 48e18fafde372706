"""A step that writes a run's rows as tf.Example, for the stock components that cannot read Parquet."""

import tempfile
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import tensorflow as tf
from tfx.dsl.components.base.base_executor import BaseExecutor
from tfx.dsl.components.base.base_node import BaseNode
from tfx.types import Artifact, standard_artifacts
from tfx_bsl.coders.example_coder import RecordBatchToExamplesEncoder

from clickrank import storage
from clickrank.config import Config
from clickrank.logs.periods.pieces import Piece
from clickrank.runs.dataset import Dataset
from components.examples import plan_files
from components.platform import load_platform
from components.step import PLAN, StepComponent, read_result
from components.tfdv_files import write_schema
from transforms.graph.tfx_layout import parsed_as_lists

BATCH_ROWS = 4096


class TfExamplesExecutor(BaseExecutor):
    NAME, INPUTS, PARAMETERS = "TfExamples", PLAN, ()
    OUTPUTS = {"examples": standard_artifacts.Examples, "schema": standard_artifacts.Schema}

    def Do(
        self,
        input_dict: dict[str, list[Artifact]],
        output_dict: dict[str, list[Artifact]],
        exec_properties: dict[str, Any],
    ) -> None:
        if not (dataset := read_result(input_dict["plan"][0], Dataset)):
            return
        config = dataset.plan.config
        write_schema(
            config.data, storage.join(output_dict["schema"][0].uri, "schema.pbtxt"), as_tf_example=True
        )
        files = plan_tf_examples(dataset, output_dict["examples"][0])
        load_platform(exec_properties["platform"], config).map()(_convert, files, config)


class TfExamples(StepComponent, step=TfExamplesExecutor):
    pass


def tf_examples(steps: dict[str, BaseNode]) -> BaseNode:
    """A component with the outputs `examples` and `schema`: the rows as DataChecks has split them.

    Each is a tf.Example that the export's `serving_examples` signature takes, with its labels.
    """
    checks = steps["DataChecks"]
    return TfExamples(plan=checks.outputs["checked_plan"], platform=checks.exec_properties["platform"])


def plan_tf_examples(dataset: Dataset, examples: Artifact) -> list[tuple[Piece, str]]:
    """Marks the artifact as tf.Examples, and gives each piece of the rows with its file there."""
    examples.set_string_custom_property("file_format", "tfrecords_gzip")
    examples.set_string_custom_property("payload_format", "FORMAT_TF_EXAMPLE")
    return plan_files(dataset, examples, ".gz")


def write_tf_examples(batches: Iterable[pa.RecordBatch], uri: str) -> None:
    """Each column of a batch is a list of int64, float32 or bytes."""
    with tempfile.TemporaryDirectory(prefix="clickrank-") as folder:
        with tf.io.TFRecordWriter(f"{folder}/part", "GZIP") as writer:
            for batch in batches:
                for record in RecordBatchToExamplesEncoder().encode(batch):
                    writer.write(record)
        storage.copy(f"{folder}/part", uri)


def _convert(item: tuple[Piece, str], config: Config) -> None:
    columns = [column for column in config.data.all_columns if column.kind != "ignore"]
    batches = item[0].read().to_batches(BATCH_ROWS)
    write_tf_examples((parsed_as_lists(rows, columns) for rows in batches), item[1])
