"""Pusher: archives a blessed model and makes it live through the ledger."""

import posixpath

from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types import ComponentSpec, standard_artifacts
from tfx.types.component_spec import ChannelParameter

from clickrank import storage
from clickrank.errors import ClickrankError, HeldError
from clickrank.releases.record import Release
from clickrank.runs import lifecycle
from clickrank.runs.training_job import TrainingJob
from clickrank.storage import store
from components.ledger import open_ledger
from components.step import Step, StepComponent
from components.trainer import JOB_FILE


class Executor(Step):
    NAME = "Pusher"

    def work(self) -> str:
        plan, summary = self.plan, self.summary
        if not storage.is_file(storage.join(self.inputs["blessing"].uri, "BLESSED")):
            raise HeldError("The model has no blessing from the Evaluator.")
        release = Release(
            version=0,
            created=summary.started,
            run_id=plan.run_id,
            archive=plan.run_id,
            fingerprint=plan.fingerprints["run"],
            previous=plan.baseline.version if plan.baseline else None,
            reason=summary.override,
            metrics=summary.metrics,
            rows=summary.rows,
            train_days=[source.day for source in plan.sources[:-1] if source.day],
            eval_day=plan.sources[-1].day,
            trained_on=plan.trained_on(),
        )
        ledger, model_dir = open_ledger(plan.config), self.stored("model")
        job = TrainingJob.load(storage.join(posixpath.dirname(model_dir), JOB_FILE))
        ledger.archive(release).fill(model_dir, job)
        for source in (model_dir, job.output_dir, posixpath.dirname(job.features_dir)):
            if not store.is_whole(source):
                raise ClickrankError(f"{source} was damaged during the run. Run the same command again.")
        if lifecycle.was_stopped(plan.run_id):
            return "stopped"
        summary.version = version = ledger.push(release).version
        lifecycle.decide(summary, "released")
        pushed = self.outputs["pushed_model"]
        pushed.set_int_custom_property("pushed", 1)
        pushed.set_string_custom_property("pushed_version", str(version))
        pushed.set_string_custom_property("pushed_destination", ledger.serving.path(version))
        return f"version {version}"


class PusherSpec(ComponentSpec):
    PARAMETERS: dict[str, object] = {}
    INPUTS = {
        "examples": ChannelParameter(type=standard_artifacts.Examples),
        "model": ChannelParameter(type=standard_artifacts.Model),
        "blessing": ChannelParameter(type=standard_artifacts.ModelBlessing),
    }
    OUTPUTS = {"pushed_model": ChannelParameter(type=standard_artifacts.PushedModel)}


class Pusher(StepComponent):
    SPEC_CLASS = PusherSpec
    EXECUTOR_SPEC = ExecutorClassSpec(Executor)
