"""The entry point of a task on open-source KFP. It translates for TFX's own, which expects Vertex AI.

KFP's launcher copies each artifact whole. So TFX's artifacts stay in the work folder, and each of KFP's is a
small JSON file that describes one.
"""

import argparse
import contextlib
import importlib
import json
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel

from clickrank import storage
from clickrank.config.vertex import StepName
from clickrank.storage.store import digest
from clickrank.storage.workdir import Workdir
from pipeline.runners import own_task

RUN_PARAMETER = "kubeflow_run"
_INVOCATION = "--json_serialized_invocation_args"


class TfxTask(BaseModel):
    name: str
    workdir: str
    arguments: list[str]
    """Of TFX's entry point, less the value of the executor input."""
    outputs: dict[str, dict[str, Any]]
    """The type of each."""


def find_run(workdir: Workdir, kubeflow_run: str) -> str | None:
    """The id that a KFP run has in the work folder, once it has begun."""
    return next((name for name in storage.children(workdir.runs) if name.endswith(_mark(kubeflow_run))), None)


def run_task(task: TfxTask, given: dict[str, Any]) -> None:
    """`given` is KFP's ExecutorInput."""
    workdir, values = Workdir(task.workdir), dict(given["inputs"]["parameterValues"])
    kubeflow_run = values.pop(RUN_PARAMETER)
    if "run_id" in values and task.name == "ExampleGen":  # Unlike KFP's, this id sorts by time.
        values["run_id"] = (
            find_run(workdir, kubeflow_run) or f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{_mark(kubeflow_run)}"
        )
    home = storage.join(workdir.pipeline_root, _mark(kubeflow_run), f"{task.name}_0")
    storage.remove(home)  # What an earlier attempt has left.
    inputs = {
        key: json.loads(_path(found).read_text())
        for key, found in given["inputs"].get("artifacts", {}).items()
    }
    outputs = {
        key: {"name": f"{task.name}/{key}", "type": kind, "uri": storage.join(home, key)}
        for key, kind in task.outputs.items()
    }
    for key, said in _execute(task, values, inputs, outputs).items():
        (path := _path(given["outputs"]["artifacts"][key])).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(outputs[key] | {"metadata": said.get("metadata", {})}))
    (result := Path(given["outputs"]["outputFile"])).parent.mkdir(parents=True, exist_ok=True)
    made = {
        key: {
            "artifacts": [{"uri": given["outputs"]["artifacts"][key]["artifacts"][0]["uri"], "metadata": {}}]
        }
        for key in task.outputs
    }
    result.write_text(json.dumps({"artifacts": made}))


def _execute(
    task: TfxTask, values: dict[str, Any], inputs: dict[str, Any], outputs: dict[str, Any]
) -> dict[str, Any]:
    """What the executor says of each output. Added components, which may know no bucket, get folders."""
    with contextlib.ExitStack() as stack:

        def listed(artifacts: dict[str, Any], made_local: Any) -> dict[str, Any]:
            if task.name not in get_args(StepName):
                artifacts = {
                    k: a | {"uri": stack.enter_context(made_local(a["uri"]))} for k, a in artifacts.items()
                }
            return {key: {"artifacts": [artifact]} for key, artifact in artifacts.items()}

        result = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="clickrank-")), "output.json")
        invocation = {
            "inputs": {"parameterValues": values, "artifacts": listed(inputs, storage.downloaded)},
            "outputs": {"artifacts": listed(outputs, storage.uploaded), "outputFile": str(result)},
        }
        at = task.arguments.index(_INVOCATION) + 1
        own_task.load_components()
        tfx_entry = importlib.import_module(own_task.TFX_ENTRY)
        tfx_entry.main(
            tfx_entry._parse_flags([*task.arguments[:at], json.dumps(invocation), *task.arguments[at:]])
        )
        said = json.loads(result.read_text()).get("artifacts", {})
    return {key: found["artifacts"][0] for key, found in said.items()}


def _mark(kubeflow_run: str) -> str:
    return digest(kubeflow_run)[:12]


def _path(listed: dict[str, Any]) -> Path:
    """Where the launcher has an artifact on this machine."""
    from kfp.dsl import Artifact

    return Path(Artifact(uri=listed["artifacts"][0]["uri"]).path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--in-place-of", "--task", "--executor_input"):
        parser.add_argument(option, required=True)
    arguments = parser.parse_args()
    run_task(TfxTask.model_validate_json(arguments.task), json.loads(arguments.executor_input))
