"""ExampleGen: the step `ingest`, with TFX's examples, statistics and schema of the window."""

import json
from typing import Any

from tfx.types import standard_artifacts

from clickrank import storage
from clickrank.config import Config
from clickrank.config.load import validate
from clickrank.config.packed import unpacked
from clickrank.config.remembered import in_force
from clickrank.runs import lifecycle
from clickrank.runs.plan import RunPlan
from clickrank.runs.roles import assign_roles, without_holdouts
from clickrank_steps.env import Env
from clickrank_steps.ingest import ingest
from components.examples import by_split, fill_examples
from components.exports import export_periods
from components.step import PLAN, Step, StepComponent
from components.tfdv_files import write_schema, write_statistics


class ExampleGenStep(Step):
    NAME, RESULT = "ExampleGen", "plan"
    OUTPUTS = {
        **PLAN,
        "examples": standard_artifacts.Examples,
        "statistics": standard_artifacts.ExampleStatistics,
        "schema": standard_artifacts.Schema,
    }
    PARAMETERS = ("config", "run_id", "data", "as_of", "override")
    ARGUMENTS = {}

    def identify(self, *_arguments: Any) -> tuple[Config, str]:
        settings = json.loads(unpacked(self.parameters["config"]))
        given = {"data": ("data", "path"), "as_of": ("window", "as_of"), "override": ("gate", "override")}
        for name, (section, key) in given.items():
            settings[section][key] = self.parameters.get(name) or settings[section][key]
        return in_force(validate(settings)), self.parameters["run_id"]

    def call(self, env: Env) -> RunPlan:
        lifecycle.start(self.config, env.run_id)
        export_periods(self.config, self.platform.stock_beam_args())
        plan = ingest(self.config, env)
        # The artifacts show the window before the checks have seen it. DataChecks' own have the final splits.
        unrefused = [p.day for p in plan.periods if p.log.rows and p.day not in plan.refused]
        has_splits = not plan.split.trains_later and len(unrefused) > plan.split.has_periods
        preview = assign_roles(plan, unrefused, env.map) if has_splits else without_holdouts(plan, unrefused)
        fill_examples(self, "examples", preview, env.map)
        statistics, splits = self.outputs["statistics"], by_split(preview)
        statistics.split_names = json.dumps(list(splits))
        for name, rows in splits.items():
            write_statistics(rows, storage.join(statistics.uri, f"Split-{name}", "FeatureStats.pb"))
        write_schema(plan.config.data, storage.join(self.outputs["schema"].uri, "schema.pbtxt"))
        return plan


class ExampleGen(StepComponent, step=ExampleGenStep):
    pass
