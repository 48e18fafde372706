"""Makes a TFX component of a step: it loads the step's arguments, calls it, and fills the artifacts."""

from collections.abc import Callable
from typing import Any, ClassVar

from tfx.dsl.components.base.base_component import BaseComponent
from tfx.dsl.components.base.base_executor import BaseExecutor
from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types import Artifact, Channel, ComponentSpec
from tfx.types.component_spec import ChannelParameter, ExecutionParameter
from tfx.types.experimental import simple_artifacts

from clickrank import storage
from clickrank.config import Config
from clickrank.runs.dataset import Dataset
from clickrank.runs.summary import StepResult
from clickrank.storage.documents import Document
from clickrank_steps.env import Env, Stop
from clickrank_steps.run import Performer
from components.platform import load_platform
from transforms.loaded import release_shared

RESULT_FILE = "clickrank.json"
"""A step's result lies in one of its artifacts under this name. A step that ends the run leaves none."""
PLAN: dict[str, type[Artifact]] = {"plan": simple_artifacts.File}
READ_OUTPUTS = "read_outputs"
"""The parameter that names the outputs which added components read."""
BY_STOCK = ":stock"
"""There, an output is named again with this ending if one of TFX's own components reads it."""


class Step(BaseExecutor):
    """Once a step has ended the run, those behind it find no arguments, and do nothing."""

    NAME: ClassVar[str]
    INPUTS: dict[str, type[Artifact]] = {}
    OUTPUTS: dict[str, type[Artifact]]
    PARAMETERS: tuple[str, ...] = ()
    """Its optional text parameters."""
    ARGUMENTS: dict[str, type[Document]] = {"plan": Dataset}
    """The inputs that hold the step's arguments, in their order. An absent optional input gives None."""
    RESULT: str | None
    """The output that holds its result, if a later step takes that."""
    call: Callable[..., Document]
    """Gets the step's arguments and the `Env`. It calls the step, and fills the artifacts from its result."""

    def Do(
        self,
        input_dict: dict[str, list[Artifact]],
        output_dict: dict[str, list[Artifact]],
        exec_properties: dict[str, Any],
    ) -> None:
        self.inputs = {key: artifacts[0] for key, artifacts in input_dict.items() if artifacts}
        self.outputs = {key: artifacts[0] for key, artifacts in output_dict.items()}
        self.parameters, self.is_read = (
            exec_properties,
            set((exec_properties.get(READ_OUTPUTS) or "").split()),
        )
        results = {
            key: read_result(self.inputs[key], kind)
            for key, kind in self.ARGUMENTS.items()
            if key in self.inputs
        }
        if not all(results.values()):
            return
        arguments = [results.get(key) for key in self.ARGUMENTS]
        self.config, run_id = self.identify(*arguments)
        self.platform = load_platform(exec_properties["platform"], self.config)
        try:
            Performer(self.config, self.platform.env(run_id))(self.NAME, self._perform, arguments)
        except Stop:
            release_shared()

    def identify(self, *arguments: Any) -> tuple[Config, str]:
        """The run's config and id."""
        plan = getattr(arguments[0], "plan", arguments[0])
        return plan.config, plan.run_id

    def describe(self, found: StepResult, env: Env) -> None:
        """Fills the artifacts that show what the step has found, which it does also when it ends the run."""

    def expose(self, key: str, folder: str, below: str = "") -> None:
        """Makes a folder of the store the content of an output artifact."""
        if self.is_filled(key):
            storage.copy_tree(folder, storage.join(self.outputs[key].uri, below).rstrip("/"), link=True)

    def is_filled(self, key: str) -> bool:
        """A link costs nothing. A copy is made only for an added component: the steps read the store."""
        return key in self.is_read or all(
            storage.can(uri).link for uri in (self.config.workdir, self.outputs[key].uri)
        )

    def _perform(self, arguments: list[Any], env: Env) -> None:
        try:
            result = self.call(*arguments, env)
        except Stop as stop:
            self.describe(StepResult(**(env.findings | {"status": stop.status})), env)
            raise
        self.describe(StepResult(**env.findings), env)
        if self.RESULT:
            result.save(storage.join(self.outputs[self.RESULT].uri, RESULT_FILE))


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


def read_result(artifact: Artifact, kind: type[Document]) -> Any:
    """None if the run had ended before the artifact was filled."""
    uri = storage.join(artifact.uri, RESULT_FILE)
    return kind.load(uri) if storage.is_file(uri) else None
