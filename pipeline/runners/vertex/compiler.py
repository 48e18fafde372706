"""The DAG as a KFP v2 spec: TFX's compiler, and then what that compiler leaves out."""

import re
from collections.abc import Mapping
from typing import Any, get_args

from tfx.orchestration.data_types import RuntimeParameter
from tfx.orchestration.kubeflow.v2.kubeflow_v2_dag_runner import (
    KubeflowV2DagRunner,
    KubeflowV2DagRunnerConfig,
)

from clickrank import storage
from clickrank.config import Config
from clickrank.config.packed import packed, require_fits
from clickrank.config.vertex import StepConfig, StepName, VertexConfig
from clickrank.errors import ClickrankError, ConfigError
from clickrank.storage.workdir import Workdir
from pipeline.dag import RunParameters, build_pipeline
from pipeline.runners import own_task
from pipeline.runners.vertex.lint import JOB_NAME, faults
from pipeline.runners.vertex.project import cloud_name

_NO_IMAGE = "clickrank:latest"
_RUN_ID = "run-id-placeholder"
_PARAMETERS = {
    "data": ("data.path", "The logs: a folder of periods, a glob or a file, in a bucket."),
    "as_of": ("window.as_of", "The day that evaluates. Empty for the newest complete one."),
    "gate_override": ("gate.override", "A reason to release whatever the gate says. Empty for none."),
}


def compile_spec(config: Config, steps: Mapping[Any, StepConfig] | None = None) -> dict[str, Any]:
    """The PipelineSpec, as JSON values. Reads no file and opens no connection.

    `steps` takes the place of `vertex.steps`.
    """
    vertex = config.vertex or VertexConfig()
    require_fits(config.model_dump_json())
    data, as_of, override = (RuntimeParameter(name, ptype=str) for name in _PARAMETERS)
    parameters = RunParameters(run_id=_RUN_ID, data=data, as_of=as_of, override=override)
    # The spec does not hold this root. Given a local one, TFX would make a folder for its database.
    pipeline = build_pipeline(_for_every_run(config), parameters, records="gs://unused")
    pipeline.pipeline_info.pipeline_name = cloud_name(config)
    runner = KubeflowV2DagRunner(
        KubeflowV2DagRunnerConfig(default_image=vertex.image or _NO_IMAGE, use_pipeline_spec_2_1=True)
    )
    spec = runner.run(pipeline, write_out=False)["pipelineSpec"]
    if storage.can(config.workdir).reach_from_cloud:
        spec["defaultPipelineRoot"] = Workdir(_as_text("workdir", config.workdir)).pipeline_root
    _restore_defaults(spec, config)
    for name, task in spec["root"]["dag"]["tasks"].items():
        container = spec["deploymentSpec"]["executors"][spec["components"][name]["executorLabel"]][
            "container"
        ]
        _complete(task, container, (steps or vertex.steps).get(name, StepConfig()))
        if name not in get_args(StepName):
            code = packed(config.code.model_dump_json(), always=True)
            container["env"].append({"name": own_task.CODE_VARIABLE, "value": code})
            container["command"] = [
                own_task.__name__ if x == own_task.TFX_ENTRY else x for x in container["command"]
            ]
    if found := faults(spec):
        raise ClickrankError("The compiled spec would not run:\n" + "\n".join(found))
    return spec


def _for_every_run(config: Config) -> Config:
    """Less the day and the override, so that a job can clear them, and the times, which change no run."""
    sections = {
        "window": config.window.model_copy(update={"as_of": None}),
        "gate": config.gate.model_copy(update={"override": None}),
        "vertex": config.vertex and config.vertex.model_copy(update={"schedule": None}),
        "origins": config.origins.unset([("window", "as_of"), ("gate", "override"), ("vertex", "schedule")]),
    }
    return config.model_copy(update=sections)


def _restore_defaults(spec: dict[str, Any], config: Config) -> None:
    """TFX drops a RuntimeParameter's default."""
    defaults = (config.data.path, config.window.as_of, config.gate.override)
    for (name, (key, description)), default in zip(_PARAMETERS.items(), defaults, strict=True):
        spec["root"]["inputDefinitions"]["parameters"][name].update(
            defaultValue=_as_text(key, default or ""), isOptional=True, description=description
        )


def _complete(task: dict[str, Any], container: dict[str, Any], step: StepConfig) -> None:
    # Every step reads the ledger or the store, which Vertex AI's cache key does not cover. The steps
    # skip finished work by themselves.
    task["cachingOptions"] = {"enableCache": False}
    if step.retries:
        task["retryPolicy"] = {
            "maxRetryCount": step.retries,
            "backoffDuration": "60s",
            "backoffFactor": 2.0,
            "backoffMaxDuration": "900s",
        }
    container["resources"] = _resources(container.get("resources", {}), step)
    container["env"] = [{"name": "TF_USE_LEGACY_KERAS", "value": "1"}]
    for parameter in task.get("inputs", {}).get("parameters", {}).values():
        value = parameter.get("runtimeValue", {})
        constant = value.get("constant")
        if constant == _RUN_ID:
            value["constant"] = JOB_NAME
        elif isinstance(constant, str) and constant.startswith("{"):
            # The same JSON, but with nothing that KFP ({{$...}}) or the container ($(...)) would expand.
            value["constant"] = constant.replace("$", r"\u0024")


def _resources(own: dict[str, Any], step: StepConfig) -> dict[str, Any]:
    """An added component keeps its `with_platform_config`. KFP has an old and a new field for each limit."""
    resources = dict(own)
    if "resourceCpuLimit" not in own:
        resources["resourceCpuLimit"] = f"{resources.setdefault('cpuLimit', float(step.cpu)):g}"
    if "resourceMemoryLimit" not in own:
        resources["resourceMemoryLimit"] = f"{resources.setdefault('memoryLimit', float(step.memory_gb)):g}G"
    return resources


def _as_text(key: str, value: str) -> str:
    if found := re.search(r"\{\{\$|\$[($]", value):
        raise ConfigError(f"{key}: Vertex AI would read {found[0]!r} as a placeholder; received {value!r}.")
    return value
