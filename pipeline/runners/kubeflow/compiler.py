"""The DAG as a spec for open-source KFP: the one for Vertex AI, in the terms that KFP's launcher knows."""

import json
import re
from collections.abc import Iterator
from typing import Any

from google.protobuf import json_format

from clickrank import extras, storage
from clickrank.config import Config
from clickrank.config.kubeflow import KubeflowConfig
from clickrank.errors import ConfigError
from pipeline.runners.kubeflow import task as entry

_NO_IMAGE = "clickrank:latest"
_RUN_UUID = "{{$.pipeline_job_uuid}}"
_PLAIN_ARTIFACT = {"artifactType": {"schemaTitle": "system.Artifact", "schemaVersion": "0.0.1"}}


def gaps(config: Config) -> Iterator[str]:
    """Warnings for `compile`, errors for `submit` and `schedule apply`."""
    if not (config.kubeflow and config.kubeflow.image):
        yield "kubeflow.image: must name the image built from the Dockerfile."
    for key, path in {"workdir": config.workdir, "data.path": config.data.path}.items():
        if not (path and storage.scheme(path)):
            yield f"{key}: must be an s3:// or gs:// URI, for the steps' sake; received {path or 'none'}."


def compile_documents(config: Config) -> list[dict[str, Any]]:
    """The PipelineSpec and, if there are secrets, the PlatformSpec that names them."""
    from pipeline.runners.vertex.compiler import compile_spec  # TFX takes seconds to import.

    settings = config.kubeflow or KubeflowConfig()
    given = compile_spec(config.model_copy(update={"vertex": None, "kubeflow": None}), settings.steps)
    tasks, components, executors = {}, {}, {}
    for name, task in given["root"]["dag"]["tasks"].items():
        own, component = _dns_name(name), given["components"][name]
        container = given["deploymentSpec"]["executors"][component["executorLabel"]]["container"]
        executors[f"exec-{own}"] = {"container": _container(name, container, component, config, settings)}
        components[f"comp-{own}"] = _component(component) | {"executorLabel": f"exec-{own}"}
        tasks[own] = _task(task) | {"componentRef": {"name": f"comp-{own}"}, "taskInfo": {"name": own}}
    spec = {key: value for key, value in given.items() if key != "defaultPipelineRoot"}
    spec |= {"components": components, "deploymentSpec": {"executors": executors}}
    spec["root"] = given["root"] | {"dag": {"tasks": tasks}}
    return [spec, *([_secrets(settings, list(executors))] if settings.secrets else [])]


def _dns_name(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", re.sub(r"(?<=[a-z])(?=[A-Z])", "-", name).lower()).strip("-")


def _container(
    name: str, container: dict[str, Any], component: dict[str, Any], config: Config, settings: KubeflowConfig
) -> dict[str, Any]:
    """KFP hands a task no TFX types, so they travel in an argument."""
    outputs = component.get("outputDefinitions", {}).get("artifacts", {})
    about = entry.TfxTask(
        name=name,
        workdir=config.workdir,
        arguments=[text for text in container["args"] if text != "{{$}}"],
        outputs={key: output["artifactType"] for key, output in outputs.items()},
    )
    for key, value in settings.env.items():
        if re.search(r"SECRET|PASSWORD|TOKEN", key) or re.search(r"\{\{\$|\$[($]", value):
            raise ConfigError(f"kubeflow.env.{key}: must be plain text, and no secret. Use kubeflow.secrets.")
    return container | {
        "image": settings.image or _NO_IMAGE,
        # `kfp.local` runs a command as a subprocess only if that names KFP's own entry point.
        "command": ["python3", "-m", entry.__name__, "--in-place-of=kfp.dsl.executor_main"],
        "args": ["--task", about.model_dump_json().replace("$", r"\u0024"), "--executor_input", "{{$}}"],
        "env": container["env"] + [{"name": key, "value": value} for key, value in settings.env.items()],
    }


def _component(component: dict[str, Any]) -> dict[str, Any]:
    plain = json.loads(json.dumps(component))
    for side in ("inputDefinitions", "outputDefinitions"):
        for key in plain.get(side, {}).get("artifacts", {}):
            plain[side]["artifacts"][key] = json.loads(json.dumps(_PLAIN_ARTIFACT))
    parameters = plain.setdefault("inputDefinitions", {}).setdefault("parameters", {})
    parameters[entry.RUN_PARAMETER] = {"parameterType": "STRING"}
    return plain


def _task(task: dict[str, Any]) -> dict[str, Any]:
    inputs = task.setdefault("inputs", {})
    for source in inputs.get("artifacts", {}).values():
        source["taskOutputArtifact"]["producerTask"] = _dns_name(source["taskOutputArtifact"]["producerTask"])
    parameters = inputs.setdefault("parameters", {})
    for key in {entry.RUN_PARAMETER, *({"run_id"} & set(parameters))}:
        parameters[key] = {"runtimeValue": {"constant": _RUN_UUID}}
    if "dependentTasks" in task:
        task["dependentTasks"] = list(map(_dns_name, task["dependentTasks"]))
    return task


def _secrets(settings: KubeflowConfig, executors: list[str]) -> dict[str, Any]:
    extras.require("kubeflow", "kubeflow.secrets")
    from kfp.kubernetes import kubernetes_executor_config_pb2 as kubernetes

    message = kubernetes.KubernetesExecutorConfig()
    for variable, reference in settings.secrets.items():
        name, _, key = reference.partition("/")
        secret = message.secret_as_env.add(
            secret_name=name, key_to_env=[{"secret_key": key, "env_var": variable}]
        )
        secret.secret_name_parameter.runtime_value.constant.string_value = name
    by_executor = {name: json_format.MessageToDict(message) for name in executors}
    return {"platforms": {"kubernetes": {"deploymentSpec": {"executors": by_executor}}}}
