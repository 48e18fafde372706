"""DataChecks: stops the run before any training if a new day is unlike the days before it."""

import json

from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types import ComponentSpec, standard_artifacts
from tfx.types.component_spec import ChannelParameter

from clickrank import storage
from clickrank.judging.data_checks import check_day
from clickrank.runs import lifecycle
from components.step import Step, StepComponent
from components.tfdv_files import write_anomalies


class Executor(Step):
    NAME = "DataChecks"

    def work(self) -> str:
        plan, config = self.plan, self.plan.config
        limits = (
            config.checks if plan.has_days else config.checks.model_copy(update={"max_volume_ratio": None})
        )
        days = [plan.day(segment) for segment in plan.segments]
        checks = [
            check
            for at, segment in enumerate(plan.segments)
            if at and segment.role != "seen"
            for check in check_day(segment.name, days[at], days[:at], config.data, limits)
        ]
        failed = [check for check in checks if not check.passed]
        self.summary.data_checks = checks
        anomalies = self.outputs["anomalies"]
        anomalies.split_names = json.dumps(["window"])
        write_anomalies(failed, storage.join(anomalies.uri, "Split-window", "SchemaDiff.pb"))
        if (
            not plan.has_days
        ):  # Its two ends are no days: a log sorted by time differs between them by nature.
            self.summary.notes += [check.message for check in failed]
        elif failed:
            lifecycle.decide(self.summary, "held", [check.message for check in failed])
        return f"{len(checks) - len(failed)} of {len(checks)} passed"


class DataChecksSpec(ComponentSpec):
    PARAMETERS: dict[str, object] = {}
    INPUTS = {"examples": ChannelParameter(type=standard_artifacts.Examples)}
    OUTPUTS = {"anomalies": ChannelParameter(type=standard_artifacts.ExampleAnomalies)}


class DataChecks(StepComponent):
    SPEC_CLASS = DataChecksSpec
    EXECUTOR_SPEC = ExecutorClassSpec(Executor)
