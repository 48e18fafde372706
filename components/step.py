"""What every step does around its own work: find the plan, keep the run's summary, end the run."""

import abc
import json
import logging
import time
from typing import Any

from tfx.dsl.components.base.base_component import BaseComponent
from tfx.dsl.components.base.base_executor import BaseExecutor
from tfx.types import Artifact, Channel

from clickrank import progress, storage
from clickrank.config import Config
from clickrank.config.load import remember
from clickrank.errors import ClickrankError
from clickrank.runs import lifecycle
from clickrank.runs.plan import RunPlan
from clickrank.runs.summary import RunSummary
from clickrank.storage.workdir import Workdir
from transforms.loaded import release_shared

PLAN_FILE = "plan.json"

_log = logging.getLogger(__name__)


class Step(BaseExecutor):
    """Once a run is held or found unchanged, its later steps do nothing and leave their outputs empty."""

    NAME: str

    def Do(
        self,
        input_dict: dict[str, list[Artifact]],
        output_dict: dict[str, list[Artifact]],
        exec_properties: dict[str, Any],
    ) -> None:
        self.inputs = {key: artifacts[0] for key, artifacts in input_dict.items()}
        self.outputs = {key: artifacts[0] for key, artifacts in output_dict.items()}
        config, run_id = self.identify(exec_properties)
        self.summary: RunSummary = lifecycle.open_summary(config, run_id)
        if self.summary.failed_step == self.NAME:  # A cloud task's retry.
            lifecycle.decide(self.summary, "running")
            self.summary.failed_step, self.summary.seconds = None, 0
        if self.summary.status != "running" or lifecycle.was_stopped(run_id):
            return
        progress.current().step_started(self.NAME)
        started, note, fault = time.monotonic(), "", None
        try:
            self.summary.save(Workdir(config.workdir).summary(run_id))
            note = self.work()
            if self._vouches_for_config():
                remember(config)
        except Exception as error:
            _log.exception("%s stopped", self.NAME)
            if self.summary.status == "released":
                lifecycle.note_after_verdict(self.summary, error)
            else:
                lifecycle.blame(self.summary, self.NAME, error)
            fault = error
        release_shared()
        self.summary.steps[self.NAME] = seconds = round(time.monotonic() - started, 2)
        progress.current().step_ended(self.NAME, seconds, note or self.summary.status)
        self._store_summary(config)
        if fault and self.summary.status == "failed":
            raise fault

    def _vouches_for_config(self) -> bool:
        """The remembered config says where the live model is served, so a held or failed run leaves it be."""
        first_step, nothing_live = not self.summary.steps, self.summary.baseline_version is None
        return self.summary.status in ("released", "unchanged") or (first_step and nothing_live)

    def _store_summary(self, config: Config) -> None:
        summary = self.summary
        uri = Workdir(config.workdir).summary(summary.run_id)
        if summary.status != "released" and lifecycle.was_stopped(summary.run_id):
            return
        if summary.status == "running":
            summary.save(uri)
        elif not lifecycle.conclude(summary, config):
            # Later steps learn from the summary that the run is held, so without it none may start.
            raise ClickrankError(f"{uri} cannot be written. Is the disk full?")

    def identify(self, properties: dict[str, Any]) -> tuple[Config, str]:
        self.plan = RunPlan.load(storage.join(self.inputs["examples"].uri, PLAN_FILE))
        return self.plan.config, self.plan.run_id

    @abc.abstractmethod
    def work(self) -> str:
        """Does the step, and returns a few words on what came of it."""

    def stored(self, key: str) -> str:
        """The folder in the store behind an input artifact."""
        return storage.join(self.plan.workdir.store, self.inputs[key].get_string_custom_property("store"))

    def expose(self, key: str, folder: str, below: str = "") -> None:
        """Makes a folder of the store the content of an output artifact."""
        artifact = self.outputs[key]
        artifact.set_string_custom_property("store", folder.removeprefix(self.plan.workdir.store + "/"))
        self.link(
            {storage.join(folder, n): storage.join(artifact.uri, below, n) for n in storage.walk(folder)}
        )

    def link(self, targets: dict[str, str]) -> None:
        # A local run on a bucket keeps TFX's own records in a scratch folder, which no data need reach.
        near = {a: b for a, b in targets.items() if storage.scheme(a) == storage.scheme(b)}
        storage.copy_files(near, link=True)


class StepComponent(BaseComponent):
    """Takes its spec's inputs and parameters as keywords, and makes a channel for each output."""

    def __init__(self, **arguments: Any) -> None:
        outputs = {key: Channel(type=output.type) for key, output in self.SPEC_CLASS.OUTPUTS.items()}
        super().__init__(self.SPEC_CLASS(**arguments, **outputs))


def mark_as_parquet(examples: Artifact, splits: list[str]) -> None:
    examples.split_names = json.dumps(splits)
    examples.set_string_custom_property("file_format", "parquet")
    examples.set_string_custom_property("payload_format", "FORMAT_PARQUET")
