"""Runs a KFP spec as Vertex AI would: each task's own command, in a new process and an empty folder.

Tasks share nothing but what the ExecutorInput and ExecutorOutput carry. There is no metadata store.
"""

import graphlib
import os
import re
import runpy
import subprocess
import sys
import tempfile

from google.protobuf import json_format
from kfp.pipeline_spec import pipeline_spec_pb2 as kfp

from tests.faults.launcher import forks


def run_spec(spec_dict, job_name, root, cold=None, **parameters):
    """`root` is a local folder for the tasks' artifacts. Returns each task's output artifacts.

    The task that `cold` names starts a new interpreter. The others are forked with the frameworks imported.
    """
    spec = json_format.ParseDict(spec_dict, kfp.PipelineSpec())
    executors = json_format.ParseDict(spec_dict["deploymentSpec"], kfp.PipelineDeploymentConfig()).executors
    declared = spec.root.input_definitions.parameters
    assert parameters.keys() <= set(declared)
    values = {name: declared[name].default_value.string_value for name in declared} | parameters
    tasks, outputs = spec.root.dag.tasks, {}
    for name in graphlib.TopologicalSorter(
        {name: tasks[name].dependent_tasks for name in tasks}
    ).static_order():
        component, folder = spec.components[tasks[name].component_ref.name], root / job_name / name
        given = _executor_input(tasks[name], component, folder, job_name, values, outputs)
        _run_container(executors[component.executor_label].container, given, folder, name == cold)
        outputs[name] = _collect(given)
    return outputs


def _executor_input(task, component, folder, job_name, values, outputs):
    given = kfp.ExecutorInput()
    for name, source in task.inputs.parameters.items():
        value = given.inputs.parameter_values[name]
        if source.component_input_parameter:
            value.string_value = values[source.component_input_parameter]
        else:
            value.CopyFrom(source.runtime_value.constant)
        if value.HasField("string_value"):
            value.string_value = value.string_value.replace("{{$.pipeline_job_name}}", job_name)
            assert "{{$" not in value.string_value, "a placeholder that the service does not know"
    for name, source in task.inputs.artifacts.items():
        made = source.task_output_artifact
        given.inputs.artifacts[name].artifacts.append(outputs[made.producer_task][made.output_artifact_key])
    for name, output in component.output_definitions.artifacts.items():
        given.outputs.artifacts[name].artifacts.add(
            name=f"projects/1/locations/l/metadataStores/default/artifacts/{job_name}-{folder.name}-{name}",
            type=output.artifact_type,
            uri=str(folder / name),
            metadata=output.metadata,
        )
    given.outputs.output_file = str(folder / "executor_output.json")
    return given


def _run_container(container, given, folder, is_cold):
    executor_input = json_format.MessageToJson(given, indent=None)
    arguments = [text.replace("{{$}}", executor_input) for text in (*container.command, *container.args)]
    assert not any(re.search(r"\$[($]", text) for text in arguments), "the container would expand this"
    home = folder.with_name(folder.name + "-container")
    home.mkdir(parents=True)
    environment = {key: value for key, value in os.environ.items() if key != "TF_USE_LEGACY_KERAS"}
    environment |= {variable.name: variable.value for variable in container.env}
    environment |= {"PATH": os.path.dirname(sys.executable) + os.pathsep + os.defpath, "TMPDIR": str(home)}
    if is_cold:
        ended = subprocess.run(
            arguments, cwd=home, env=environment, capture_output=True, text=True, timeout=900
        )
        assert ended.returncode == 0, f"{folder.name} failed:\n{ended.stderr[-6000:]}"
        return
    context = forks()
    process = context.Process(target=_run_module, args=(arguments, str(home), environment))
    process.start()
    process.join(900)
    assert process.exitcode == 0, f"{folder.name} failed:\n{(home / 'stderr').read_text()[-6000:]}"


def _run_module(arguments, home, environment):
    python, flag, module, *rest = arguments
    assert (python, flag) == ("python", "-m")
    os.chdir(home)
    os.environ.clear()
    os.environ.update(environment)
    os.dup2(os.open("stderr", os.O_WRONLY | os.O_CREAT), 2)
    sys.argv, tempfile.tempdir = [module, *rest], None
    runpy.run_module(module, run_name="__main__")


def _collect(given):
    """The service merges what a task says of its artifacts into those that it handed out."""
    with open(given.outputs.output_file) as stream:
        said = json_format.Parse(stream.read(), kfp.ExecutorOutput())
    artifacts = {name: listed.artifacts[0] for name, listed in given.outputs.artifacts.items()}
    for name, listed in said.artifacts.items():
        artifacts[name].MergeFrom(listed.artifacts[0])
    return artifacts
