"""What every step does around its own work: take its inputs, and store its result."""

import abc
import json
import logging
import time
from typing import Any

from tfx.dsl.components.base.base_component import BaseComponent
from tfx.dsl.components.base.base_executor import BaseExecutor
from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types import Artifact, Channel, ComponentSpec
from tfx.types.component_spec import ChannelParameter, ExecutionParameter
from tfx.types.experimental import simple_artifacts

from clickrank import progress, storage
from clickrank.config import Config
from clickrank.runs import lifecycle
from clickrank.runs.splits import Splits
from clickrank.runs.summary import RunSummary, StepResult
from components.beam_options import for_each, run_beam
from components.platform import load_platform
from transforms.graph.tfx_layout import write_as_lists
from transforms.loaded import release_shared

SPLITS_FILE = "splits.json"
PLAN: dict[str, type[Artifact]] = {"plan": simple_artifacts.File}
"""The input with the run's plan, and the roles of its rows."""
READ_OUTPUTS = "read_outputs"
"""The parameter that names the outputs which added components read."""
BY_STOCK = ":stock"
"""There, an output is named again with this ending if one of TFX's own components reads it."""
_GO_ON = "go_on"
_log = logging.getLogger(__name__)


class Step(BaseExecutor):
    """A step whose result ends the run does not mark its outputs, and the steps behind it then do nothing."""

    NAME: str
    INPUTS: dict[str, type[Artifact]] = {}
    OUTPUTS: dict[str, type[Artifact]]
    PARAMETERS: tuple[str, ...] = ()
    """Its optional text parameters."""

    def Do(
        self,
        input_dict: dict[str, list[Artifact]],
        output_dict: dict[str, list[Artifact]],
        exec_properties: dict[str, Any],
    ) -> None:
        self.inputs = {key: artifacts[0] for key, artifacts in input_dict.items() if artifacts}
        self.outputs = {key: artifacts[0] for key, artifacts in output_dict.items()}
        if not all(self.inputs[key].get_int_custom_property(_GO_ON) for key in self.INPUTS):
            return
        self.parameters = exec_properties
        self.is_read = set((exec_properties.get(READ_OUTPUTS) or "").split())
        self.config, self.run_id = self.identify(exec_properties)
        self.platform = load_platform(exec_properties["platform"], self.config)
        progress.current().step_started(self.NAME)
        started, fault = time.monotonic(), None
        try:
            result = self.work()
        except Exception as error:
            _log.exception("%s stopped", self.NAME)
            result, fault = lifecycle.failure(error), error
        if result.status != "running" or self.NAME == "Trainer":  # The last to use the transform graph.
            release_shared()
        seconds = round(time.monotonic() - started, 2)
        remark = (result.remark or result.status) + " (reused)" * result.reused
        progress.current().step_ended(self.NAME, seconds, remark)
        if result is not lifecycle.ALREADY_ENDED:
            lifecycle.record(
                self.config, self.run_id, result.model_copy(update={"step": self.NAME, "seconds": seconds})
            )
        for artifact in self.outputs.values():
            artifact.set_int_custom_property(_GO_ON, int(result.status == "running"))
        if fault and result.status == "failed":
            raise fault

    def identify(self, properties: dict[str, Any]) -> tuple[Config, str]:
        """The run's config and id."""
        self.splits = Splits.load(storage.join(self.inputs["plan"].uri, SPLITS_FILE))
        self.plan = self.splits.plan
        return self.plan.config, self.plan.run_id

    @abc.abstractmethod
    def work(self) -> StepResult: ...

    def summary(self) -> RunSummary:
        """The results of the steps before this one, for a step that reports on them."""
        return lifecycle.open_summary(self.plan.workdir, self.run_id)

    def stored(self, key: str) -> str:
        """The folder in the store behind an input artifact."""
        return storage.join(self.plan.workdir.store, self.inputs[key].get_string_custom_property("store"))

    def point_at(self, key: str, folder: str) -> None:
        """Tells our later steps which folder of the store stands behind an output artifact."""
        self.outputs[key].set_string_custom_property(
            "store", folder.removeprefix(self.plan.workdir.store + "/")
        )

    def expose(self, key: str, folder: str, below: str = "") -> None:
        """Makes a folder of the store the content of an output artifact."""
        self.point_at(key, folder)
        if self._is_filled(key):
            uri = storage.join(self.outputs[key].uri, below)
            storage.copy_tree(folder, uri.rstrip("/"), link=True)

    def publish_splits(self, splits: Splits, plan_key: str, examples_key: str) -> None:
        """Fills the plan's artifact, and an Examples artifact."""
        splits.save(storage.join(self.outputs[plan_key].uri, SPLITS_FILE))
        examples, found = self.outputs[examples_key], splits.files_by_split()
        mark_as_parquet(examples, list(found))
        targets = {
            uri: storage.join(examples.uri, f"Split-{name}", f"part-{at:06d}.parquet")
            for name, files in found.items()
            for at, uri in enumerate(files)
        }
        if examples_key + BY_STOCK in self.is_read:
            with run_beam(self.platform.beam_args()) as pipeline:
                for_each(pipeline, "As lists", list(targets.items()), write_as_lists, self.config.data)
        elif self._is_filled(examples_key):
            storage.copy_files(targets, link=True)

    def _is_filled(self, key: str) -> bool:
        """A link costs nothing. A copy is made only for an added component, since ours read the store."""
        return key in self.is_read or all(
            storage.can(uri).link for uri in (self.config.workdir, self.outputs[key].uri)
        )


class StepComponent(BaseComponent):
    """The TFX component of a step. It takes the step's inputs and parameters, and `platform`, as keywords."""

    def __init_subclass__(cls, step: Any) -> None:
        parameters = {
            name: ExecutionParameter(type=str, optional=True)
            for name in ("platform", READ_OUTPUTS, *step.PARAMETERS)
        }
        inputs, outputs = (
            {key: ChannelParameter(type=kind) for key, kind in kinds.items()}
            for kinds in (step.INPUTS, step.OUTPUTS)
        )
        optional = getattr(step, "OPTIONAL_INPUTS", {})
        inputs |= {key: ChannelParameter(type=kind, optional=True) for key, kind in optional.items()}
        fields = {"PARAMETERS": parameters, "INPUTS": inputs, "OUTPUTS": outputs}
        cls.SPEC_CLASS = type(f"{step.NAME}Spec", (ComponentSpec,), fields)
        cls.EXECUTOR_SPEC = ExecutorClassSpec(step)

    def __init__(self, **arguments: Any) -> None:
        outputs = {key: Channel(type=output.type) for key, output in self.SPEC_CLASS.OUTPUTS.items()}
        super().__init__(self.SPEC_CLASS(**arguments, **outputs))


def read_splits(plan: Artifact) -> Splits | None:
    """The content of a plan's artifact. None if the run had ended before it."""
    ended = not plan.get_int_custom_property(_GO_ON)
    return None if ended else Splits.load(storage.join(plan.uri, SPLITS_FILE))


def mark_as_parquet(examples: Artifact, splits: list[str]) -> None:
    examples.split_names = json.dumps(splits)
    examples.set_string_custom_property("file_format", "FILE_FORMAT_PARQUET")
    examples.set_string_custom_property("payload_format", "FORMAT_PARQUET")
