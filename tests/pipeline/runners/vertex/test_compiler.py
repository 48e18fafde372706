import copy
import json
import socket
from pathlib import Path

import kfp.components
import pytest
import yaml
from google.protobuf import json_format
from kfp.pipeline_spec import pipeline_spec_pb2

from clickrank.config import load_config
from clickrank.config.packed import unpacked
from pipeline.runners.vertex.compiler import compile_spec
from pipeline.runners.vertex.lint import faults

EXAMPLE = str(Path(__file__).parents[4] / "examples" / "vertex.yaml")
STEPS = {"ExampleGen", "DataChecks", "Transform", "Trainer", "Evaluator", "Pusher"}


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def refuse(*address, **_):
        pytest.fail(f"compile opened a connection: {address}")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)


@pytest.fixture
def spec():
    return compile_spec(load_config(EXAMPLE))


def container(spec, step):
    return spec["deploymentSpec"]["executors"][spec["components"][step]["executorLabel"]]["container"]


def constants(spec, step):
    sources = spec["root"]["dag"]["tasks"][step]["inputs"]["parameters"].values()
    return [source["runtimeValue"]["constant"] for source in sources if "runtimeValue" in source]


@pytest.mark.parametrize("name", ["pipeline.yaml", "pipeline.json"])
def test_the_example_compiles_as_it_is_and_kfp_loads_it(cli, tmp_path, name):
    out = tmp_path / "new" / name
    assert cli("compile", EXAMPLE, "--out", out) == (0, f"{out}\n", "")

    inputs = kfp.components.load_component_from_file(str(out)).component_spec.inputs
    defaults = {key: (value.default, value.optional) for key, value in inputs.items()}
    assert defaults == {
        "data": ("gs://my-bucket/logs", True),
        "as_of": ("", True),
        "gate_override": ("", True),
    }
    written = (json.loads if name.endswith("json") else yaml.safe_load)(out.read_text())
    parsed = json_format.ParseDict(written, pipeline_spec_pb2.PipelineSpec())
    json_format.ParseDict(written["deploymentSpec"], pipeline_spec_pb2.PipelineDeploymentConfig())
    assert (parsed.schema_version, set(parsed.root.dag.tasks)) == ("2.1.0", STEPS)
    assert parsed.default_pipeline_root == "gs://my-bucket/clickrank/ctr/pipeline"


def test_with_no_config_it_writes_a_spec_and_says_what_is_missing(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, out, err = cli("compile", "--out", "pipeline.yaml", "--json")
    keys = [warning.split(":")[0] for warning in json.loads(out)["warnings"]]
    assert (code, keys, err.count("warning: ")) == (
        0,
        ["vertex.project", "vertex.image", "workdir", "data.path"],
        4,
    )
    assert kfp.components.load_component_from_file("pipeline.yaml").name == "clickrank"
    assert [path.name for path in tmp_path.iterdir()] == ["pipeline.yaml"]


def test_an_image_named_by_a_tag_is_a_warning(cli, tmp_path):
    code, _, err = cli(
        "compile", EXAMPLE, "--out", tmp_path / "p.yaml", "--set", "vertex.training.image=tpu:1"
    )
    assert code == 0 and "vertex.training.image: tpu:1 is not pinned by digest" in err


def test_each_step_has_resources_retries_and_no_cache(spec):
    tasks = spec["root"]["dag"]["tasks"]
    found = {
        step: (container(spec, step)["resources"]["memoryLimit"], tasks[step]["retryPolicy"]["maxRetryCount"])
        for step in STEPS
    }
    assert found == dict.fromkeys(STEPS, (16, 2)) | {"Trainer": (32, 1)}
    assert {container(spec, step)["resources"]["cpuLimit"] for step in STEPS} == {4}
    assert [task["cachingOptions"] for task in tasks.values()] == [{"enableCache": False}] * 6


def test_an_added_component_keeps_its_own_resources(tmp_path):
    (tmp_path / "own.py").write_text(
        "from kfp.pipeline_spec.pipeline_spec_pb2 import PipelineDeploymentConfig as Deployment\n"
        "from tfx.components import StatisticsGen\n"
        "def add(steps):\n"
        "    gpu = {'type': 'NVIDIA_L4', 'count': 1}\n"
        "    own = Deployment.PipelineContainerSpec.ResourceSpec(cpu_limit=32, accelerator=gpu)\n"
        "    return [StatisticsGen(steps['ExampleGen'].outputs['examples']).with_platform_config(own)]\n"
    )
    spec = compile_spec(load_config(EXAMPLE, sets=[f"code.components=[{tmp_path}/own.py:add]"]))
    assert container(spec, "StatisticsGen")["resources"] == {
        "accelerator": {"type": "NVIDIA_L4", "count": "1"},
        "cpuLimit": 32,
        "resourceCpuLimit": "32",
        "memoryLimit": 16,
        "resourceMemoryLimit": "16G",
    }


def test_the_same_config_gives_the_same_spec(spec):
    assert compile_spec(load_config(EXAMPLE)) == spec


def test_a_users_text_is_no_placeholder_and_the_webhooks_address_is_left_out():
    text = "{{$.pipeline_job_name}}/$(HOME)/$$/\\$"
    sets = [f"window.marker={json.dumps(text)}", "release.webhook=https://example.com/hunter2"]
    spec = compile_spec(load_config(EXAMPLE, sets=sets))
    (settings,) = (constant for constant in constants(spec, "ExampleGen") if "webhook" in unpacked(constant))
    assert "hunter2" not in unpacked(settings) + json.dumps(spec)
    assert "$" not in settings and json.loads(unpacked(settings))["window"]["marker"] == text


def test_a_job_can_clear_the_day_and_the_override_it_was_compiled_with():
    spec = compile_spec(load_config(EXAMPLE, as_of="2026-03-01", sets=["gate.override=A new site."]))
    assert [json.dumps(spec).count(text) for text in ("2026-03-01", "A new site.")] == [1, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "gate.override={{$.pipeline_root}}"], "gate.override: Vertex AI would read '{{$'"),
        (["--data", "gs://bucket/$(HOME)"], "data.path: Vertex AI would read '$('"),
        (["--set", "training.strategy=mirrored"], "training.strategy: must be tpu"),
        (["--set", "vertex.training=null"], "training.strategy: must be one_device or mirrored"),
        (
            [
                "--set",
                "vertex.training={machine_type: a2, tpu_topology: null, accelerator_type: NVIDIA_A100}",
            ],
            "NVIDIA_TESLA_A100",
        ),
        (["--set", "serving.second.version=previous"], "serving.second: an endpoint's container has no"),
        (["--set", "serving.token_file=token"], "serving.token_file: on an endpoint"),
        (["--set", "serving={tls_certificate: a, tls_key: b}"], "serving.tls_certificate: on an endpoint"),
        (["--set", "serving.request_log.path=requests"], "can reach only a gs:// URI"),
        (
            ["--set", "serving.request_log.path=gs://b/requests", "--set", "vertex.service_account=null"],
            "Set vertex.service_account",
        ),
        (["--set", "serving.feedback.journal=/journal"], "replicas share no disk"),
        (["--out", "."], "--out: must name a file"),
    ],
)
def test_mistakes_write_no_spec(cli, tmp_path, arguments, message):
    code, _, err = cli("compile", EXAMPLE, "--out", tmp_path / "p.yaml", *arguments)
    assert (code, list(tmp_path.iterdir())) == (2, []) and message in err


def test_the_spec_never_replaces_the_config(cli, tmp_path):
    (config := tmp_path / "ctr.yaml").write_text("name: ctr")
    assert (cli("compile", config, "--out", config)[0], config.read_text()) == (2, "name: ctr")


@pytest.mark.parametrize("name", ["pipeline.yaml", "pipeline.json"])
def test_the_spec_replaces_a_spec_and_other_files_only_with_force(cli, tmp_path, name):
    (out := tmp_path / name).write_text(mine := "components:\n  comp-mine: {}\n")
    assert (cli("compile", EXAMPLE, "--out", out)[0], out.read_text()) == (2, mine)
    assert cli("compile", EXAMPLE, "--out", out, "--force")[0] == 0 and out.read_text() != mine
    assert cli("compile", EXAMPLE, "--out", out)[0] == 0


def first_input(spec):
    return next(iter(spec["root"]["dag"]["tasks"]["Pusher"]["inputs"]["artifacts"].values()))[
        "taskOutputArtifact"
    ]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda spec: spec["pipelineInfo"].update(name="Ads_CTR"), "is no pipeline name"),
        (lambda spec: spec["root"]["inputDefinitions"]["parameters"].update({"a b": {}}), "is no name"),
        (lambda spec: spec["root"]["inputDefinitions"]["parameters"].pop("as_of"), "the parameter as_of"),
        (lambda spec: spec["components"].pop("Pusher"), "no component Pusher"),
        (lambda spec: spec["deploymentSpec"]["executors"].pop("Pusher_executor"), "no executor"),
        (lambda spec: first_input(spec).update(producerTask="Trainer_task"), "the task Trainer_task"),
        (lambda spec: first_input(spec).update(outputArtifactKey="lost"), "the output lost"),
        (lambda spec: spec["root"]["dag"]["tasks"]["Pusher"]["inputs"]["artifacts"].popitem(), "not given"),
        (lambda spec: spec["root"]["dag"]["tasks"]["Pusher"].update(dependentTasks=["X"]), "no task X"),
        (
            lambda spec: spec["root"]["dag"]["tasks"]["ExampleGen"].update(dependentTasks=["Pusher"]),
            "each other",
        ),
        (lambda spec: container(spec, "Pusher")["args"].append("--name={{$.x}}"), "as a placeholder"),
    ],
)
def test_the_lint_finds_each_kind_of_fault(spec, damage, message):
    damage(damaged := copy.deepcopy(spec))
    (found,) = faults(damaged)
    assert message in found
