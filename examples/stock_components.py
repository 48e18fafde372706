"""Stock TFX components behind ours. In the config: `code: {components: [stock_components.py:components]}`."""

from tfx.components import BulkInferrer, ExampleValidator, SchemaGen, StatisticsGen
from tfx.dsl.components.base.base_node import BaseNode
from tfx.proto.bulk_inferrer_pb2 import DataSpec, ModelSpec

from components.tf_examples import tf_examples


def components(steps: dict[str, BaseNode]) -> list[BaseNode]:
    statistics = StatisticsGen(steps["ExampleGen"].outputs["examples"])
    schema = SchemaGen(steps["ExampleGen"].outputs["statistics"])
    validator = ExampleValidator(
        steps["ExampleGen"].outputs["statistics"], steps["ExampleGen"].outputs["schema"]
    )
    records = tf_examples(steps)  # BulkInferrer cannot read Parquet.
    inferrer = BulkInferrer(
        records.outputs["examples"],
        steps["Trainer"].outputs["model"],
        data_spec=DataSpec(example_splits=["eval"]),
        model_spec=ModelSpec(model_signature_name=["serving_examples"]),
    )
    return [statistics, schema, validator, records, inferrer]
