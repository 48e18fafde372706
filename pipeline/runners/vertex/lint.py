"""Finds what Vertex AI would refuse in a KFP spec, or would find only in the middle of a run."""

import graphlib
import json
import re
from collections.abc import Iterator
from typing import Any

JOB_NAME = "{{$.pipeline_job_name}}"
_EXECUTOR_INPUT = "{{$}}"


def faults(spec: dict[str, Any]) -> list[str]:
    """Bad names, dangling references and stray placeholders."""
    tasks = spec["root"]["dag"]["tasks"]
    found = list(_names(spec))
    for name, task in tasks.items():
        found += [f"task {name}: {fault}" for fault in _references(spec, task)]
    try:
        graphlib.TopologicalSorter(
            {name: task.get("dependentTasks", []) for name, task in tasks.items()}
        ).prepare()
    except graphlib.CycleError as error:
        found.append(f"tasks wait for each other: {' -> '.join(error.args[1])}")
    text = json.dumps(spec).replace(f'"{JOB_NAME}"', "").replace(f'"{_EXECUTOR_INPUT}"', "")
    return found + [
        f"{stray} would be read as a placeholder" for stray in re.findall(r'\{\{\$[^"]{0,40}', text)
    ]


def _names(spec: dict[str, Any]) -> Iterator[str]:
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,127}", spec["pipelineInfo"]["name"]):
        yield f"{spec['pipelineInfo']['name']!r} is no pipeline name: use lower-case letters, digits and -"
    for name in (*spec["root"]["dag"]["tasks"], *_declared(spec["root"], "input", "parameters")):
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,127}", name):
            yield f"{name!r} is no name for a task or a parameter: use letters, digits, _ and -"


def _references(spec: dict[str, Any], task: dict[str, Any]) -> Iterator[str]:
    component = _component(spec, task)
    if component is None:
        yield f"there is no component {task['componentRef']['name']}"
        return
    if component.get("executorLabel") not in spec["deploymentSpec"]["executors"]:
        yield f"there is no executor {component.get('executorLabel')}"
    for name in task.get("dependentTasks", []):
        if name not in spec["root"]["dag"]["tasks"]:
            yield f"there is no task {name} to wait for"
    for kind in ("parameters", "artifacts"):
        given, declared = task.get("inputs", {}).get(kind, {}), _declared(component, "input", kind)
        for name in sorted(given.keys() ^ declared.keys()):
            yield f"the input {name} is {'not declared' if name in given else 'not given'}"
        for name, source in given.items():
            if fault := _source(spec, kind, source):
                yield f"the input {name} {fault}"


def _source(spec: dict[str, Any], kind: str, source: dict[str, Any]) -> str | None:
    parameter = source.get("componentInputParameter")
    if parameter and parameter not in _declared(spec["root"], "input", "parameters"):
        return f"names the parameter {parameter}, which the pipeline lacks"
    if output := source.get("taskOutputArtifact") or source.get("taskOutputParameter"):
        producer = spec["root"]["dag"]["tasks"].get(output["producerTask"])
        key = output.get("outputArtifactKey") or output.get("outputParameterKey")
        if producer is None:
            return f"names the task {output['producerTask']}, which the pipeline lacks"
        if key not in _declared(_component(spec, producer) or {}, "output", kind):
            return f"names the output {key}, which {output['producerTask']} lacks"
    return None


def _component(spec: dict[str, Any], task: dict[str, Any]) -> dict[str, Any] | None:
    return spec["components"].get(task["componentRef"]["name"])


def _declared(component: dict[str, Any], side: str, kind: str) -> dict[str, Any]:
    return component.get(f"{side}Definitions", {}).get(kind, {})
