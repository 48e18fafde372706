"""Pusher: the step `release`, once the added components have blessed the model too."""

import operator

from tfx.types import standard_artifacts

from clickrank.releases.record import Release
from clickrank.runs.dataset import Dataset
from clickrank.runs.gating import Approval
from clickrank_steps.env import Env
from clickrank_steps.release import release
from clickrank_steps.train import Candidate
from components.step import PLAN, Step, StepComponent
from transforms.loaded import release_shared

VETOES = [f"veto_{at}" for at in range(8)]
"""The inputs for the blessings of added components."""


class PusherStep(Step):
    NAME, RESULT = "Pusher", None
    INPUTS = {
        **PLAN,
        "examples": standard_artifacts.Examples,
        "model": standard_artifacts.Model,
        "blessing": standard_artifacts.ModelBlessing,
    }
    OUTPUTS = {"pushed_model": standard_artifacts.PushedModel}
    OPTIONAL_INPUTS = dict.fromkeys(VETOES, standard_artifacts.ModelBlessing)
    PARAMETERS = ("veto_names",)
    ARGUMENTS = {"plan": Dataset, "model": Candidate, "blessing": Approval}

    def call(self, dataset: Dataset, candidate: Candidate, approval: Approval, env: Env) -> Release:
        record = release(dataset, candidate, approval.model_copy(update={"vetoes": self._vetoes()}), env)
        pushed = self.outputs["pushed_model"]
        pushed.set_int_custom_property("pushed", 1)
        pushed.set_string_custom_property("pushed_version", str(record.version))
        pushed.set_string_custom_property("pushed_destination", env.ledger.serving.path(record.version))
        release_shared()
        return record

    def _vetoes(self) -> list[str]:
        """A component that says nothing does not bless."""
        names = (self.parameters.get("veto_names") or "").split()
        reason = operator.methodcaller("get_string_custom_property", "reason")
        return [
            f"The component {name} did not bless the model. {reason(blessing)}".strip()
            for name, key in zip(names, VETOES, strict=False)
            if not (blessing := self.inputs[key]).get_int_custom_property("blessed")
        ]


class Pusher(StepComponent, step=PusherStep):
    pass
