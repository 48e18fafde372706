"""Transform: the step `transform`, with its graph and rows as TFX's artifacts."""

import json

from tfx.types import standard_artifacts

from clickrank import storage
from clickrank.runs.dataset import Dataset
from clickrank_steps.env import Env
from clickrank_steps.transform import Features, transform
from components.step import PLAN, Step, StepComponent
from components.stock_transform import write_for_stock_components


class TransformStep(Step):
    NAME, RESULT = "Transform", "transform_graph"
    INPUTS = {
        **PLAN,
        "examples": standard_artifacts.Examples,
        "anomalies": standard_artifacts.ExampleAnomalies,
    }
    OUTPUTS = {
        "transform_graph": standard_artifacts.TransformGraph,
        "transformed_examples": standard_artifacts.Examples,
    }

    def call(self, dataset: Dataset, env: Env) -> Features:
        features = transform(dataset, env)
        folder, examples = features.folder(env.workdir), self.outputs["transformed_examples"]
        if self.is_read & set(self.OUTPUTS):
            write_for_stock_components(dataset, folder, self.outputs, env.map)
        else:
            self.expose("transform_graph", storage.join(folder, "graph"))
            self.expose("transformed_examples", storage.join(folder, "rows"), below="Split-train")
            examples.split_names = json.dumps(["train"])
        return features


class Transform(StepComponent, step=TransformStep):
    pass
