"""DataChecks: the step `review`, with the failed checks as TFX's anomalies."""

import json

from tfx.types import standard_artifacts

from clickrank import storage
from clickrank.runs.dataset import Dataset
from clickrank.runs.plan import RunPlan
from clickrank.runs.summary import StepResult
from clickrank_steps.env import Env
from clickrank_steps.review import review
from components.examples import fill_examples
from components.step import PLAN, Step, StepComponent
from components.tfdv_files import write_anomalies


class DataChecksStep(Step):
    NAME, RESULT = "DataChecks", "checked_plan"
    INPUTS = {**PLAN, "examples": standard_artifacts.Examples}
    OUTPUTS = {
        "anomalies": standard_artifacts.ExampleAnomalies,
        "checked_examples": standard_artifacts.Examples,
        "checked_plan": PLAN["plan"],
    }
    ARGUMENTS = {"plan": RunPlan}

    def call(self, plan: RunPlan, env: Env) -> Dataset:
        dataset = review(plan, env)
        if "checked_examples" in self.is_read:  # With holdouts it is a copy of the rows, which no step needs.
            fill_examples(self, "checked_examples", dataset, env.map)
        return dataset

    def describe(self, found: StepResult, env: Env) -> None:
        anomalies = self.outputs["anomalies"]
        anomalies.split_names = json.dumps(["window"])
        failed = [check for check in found.data_checks if not check.passed]
        write_anomalies(failed, storage.join(anomalies.uri, "Split-window", "SchemaDiff.pb"))


class DataChecks(StepComponent, step=DataChecksStep):
    pass
