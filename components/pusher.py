"""Pusher: archives a blessed model and makes it live through the ledger."""

import operator
import posixpath

from tfx.types import standard_artifacts

from clickrank import storage
from clickrank.config.remembered import remember
from clickrank.errors import ClickrankError, HeldError
from clickrank.runs import lifecycle
from clickrank.runs.gating import new_release
from clickrank.runs.release_profile import store_release_profile
from clickrank.runs.summary import StepResult
from clickrank.runs.training_job import STATE_DIR, TrainingJob
from clickrank.storage import store
from components.step import PLAN, Step, StepComponent
from components.trainer import JOB_FILE
from transforms.scorer import Scorer

VETOES = [f"veto_{at}" for at in range(8)]
"""The inputs for the blessings of added components."""


class PusherStep(Step):
    NAME = "Pusher"
    INPUTS = {
        **PLAN,
        "examples": standard_artifacts.Examples,
        "model": standard_artifacts.Model,
        "blessing": standard_artifacts.ModelBlessing,
    }
    OUTPUTS = {"pushed_model": standard_artifacts.PushedModel}
    OPTIONAL_INPUTS = dict.fromkeys(VETOES, standard_artifacts.ModelBlessing)
    PARAMETERS = ("veto_names",)

    def work(self) -> StepResult:
        plan, summary = self.plan, self.summary()
        if not storage.is_file(storage.join(self.inputs["blessing"].uri, "BLESSED")):
            raise HeldError("The model has no blessing from the Evaluator.")
        if (vetoes := self._vetoes()) and not self.config.gate.override:
            raise HeldError(
                "\n".join([*vetoes, "To release it all the same, run again with --override REASON."])
            )
        release = new_release(self.splits, summary)
        ledger, model_dir = self.platform.ledger(), self.stored("model")
        job = TrainingJob.load(storage.join(posixpath.dirname(model_dir), JOB_FILE))
        ledger.archive(release).fill(
            model_dir, job.features_dir, storage.join(job.output_dir, STATE_DIR), job.config
        )
        for source in (model_dir, job.output_dir, posixpath.dirname(job.features_dir)):
            if not store.is_whole(source):
                raise ClickrankError(f"{source} was damaged during the run. Run the same command again.")
        store_release_profile(self.splits, ledger.archive(release), Scorer(model_dir, shared=True).score)
        if lifecycle.was_stopped(plan.workdir, plan.run_id):
            raise ClickrankError("The run was stopped.")
        version = ledger.push(release).version
        pushed = self.outputs["pushed_model"]
        pushed.set_int_custom_property("pushed", 1)
        pushed.set_string_custom_property("pushed_version", str(version))
        pushed.set_string_custom_property("pushed_destination", ledger.serving.path(version))
        result = StepResult(
            status="released",
            version=version,
            trained_through=release.last_training_day,
            remark=f"version {version}",
        )
        try:
            remember(self.config)
        except OSError as error:
            return result.model_copy(update={"exit_code": 1, "notes": [f"After the verdict: {error}"]})
        return result

    def _vetoes(self) -> list[str]:
        """From the blessings of added components. One that says nothing does not bless."""
        names = (self.parameters.get("veto_names") or "").split()
        reason = operator.methodcaller("get_string_custom_property", "reason")
        return [
            f"The component {name} did not bless the model. {reason(blessing)}".strip()
            for name, key in zip(names, VETOES, strict=False)
            if not (blessing := self.inputs[key]).get_int_custom_property("blessed")
        ]


class Pusher(StepComponent, step=PusherStep):
    pass
