"""DataChecks: stops the run before any training if a new day is unlike the days before it."""

import json

from tfx.types import standard_artifacts

from clickrank import storage
from clickrank.judging.data_checks import check_day
from clickrank.runs.summary import StepResult
from components.step import Step, StepComponent
from components.tfdv_files import write_anomalies


class DataChecksStep(Step):
    NAME = "DataChecks"
    INPUTS = {"examples": standard_artifacts.Examples}
    OUTPUTS = {"anomalies": standard_artifacts.ExampleAnomalies}

    def work(self) -> StepResult:
        plan, config = self.plan, self.config
        limits = (
            config.checks if plan.has_days else config.checks.model_copy(update={"max_volume_ratio": None})
        )
        days = [plan.parsed(segment.key) for segment in self.splits.segments]
        checks = [
            check
            for at, segment in enumerate(self.splits.segments)
            if at and segment.role != "seen"
            for check in check_day(segment.name, days[at], days[:at], config.data, limits)
        ]
        failed = [check for check in checks if not check.passed]
        anomalies = self.outputs["anomalies"]
        anomalies.split_names = json.dumps(["window"])
        write_anomalies(failed, storage.join(anomalies.uri, "Split-window", "SchemaDiff.pb"))
        messages, remark = [c.message for c in failed], f"{len(checks) - len(failed)} of {len(checks)} passed"
        if failed and plan.has_days:
            return StepResult(status="held", reasons=messages, data_checks=checks, remark=remark)
        # A log without days only gets notes: one sorted by time differs between its two ends by nature.
        return StepResult(notes=messages, data_checks=checks, remark=remark)


class DataChecks(StepComponent, step=DataChecksStep):
    pass
