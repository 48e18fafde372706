"""KFP's own client, against a stand-in for the API server on loopback."""

import json

import pytest
from google.protobuf import json_format
from kfp.pipeline_spec import pipeline_spec_pb2

from clickrank.config import load_config
from clickrank.errors import ClickrankError, ConfigError
from pipeline.runners.kubeflow.client import Kubeflow
from pipeline.runners.kubeflow.compiler import compile_documents, gaps
from tests.cloud.kubeflow_server import KubeflowServer


def config_of(*sets):
    settings = (
        "kubeflow={image: 'c:1', cron: '30 4 * * *', secrets: {AWS_SECRET_ACCESS_KEY: minio/secretkey}}"
    )
    return load_config(data="s3://b/logs", workdir="s3://b/work", sets=[settings, *sets])


@pytest.fixture(scope="module")
def documents():
    return compile_documents(config_of())


@pytest.fixture
def server():
    with KubeflowServer() as running:
        yield running


def test_the_spec_has_plain_types_and_secrets_by_reference(documents):
    spec, platform = documents
    json_format.ParseDict(spec, pipeline_spec_pb2.PipelineSpec())
    json_format.ParseDict(platform, pipeline_spec_pb2.PlatformSpec())
    assert spec["schemaVersion"] == "2.1.0" and all(name.startswith("comp-") for name in spec["components"])
    assert "instanceSchema" not in json.dumps(spec["components"]) and "job_name" not in json.dumps(spec)
    [secret] = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]["exec-trainer"][
        "secretAsEnv"
    ]
    assert (secret["secretName"], secret["keyToEnv"]) == (
        "minio",
        [{"secretKey": "secretkey", "envVar": "AWS_SECRET_ACCESS_KEY"}],
    )


def test_what_cannot_run_is_named():
    assert [gap.partition(":")[0] for gap in gaps(load_config(data="logs"))] == [
        "kubeflow.image",
        "workdir",
        "data.path",
    ]
    with pytest.raises(ConfigError, match=r"Use kubeflow\.secrets"):
        compile_documents(config_of("kubeflow.env.AWS_SECRET_ACCESS_KEY=abc"))


def test_a_named_run_is_submitted_once_and_a_lost_one_is_a_failure(documents, server, tmp_path):
    client = Kubeflow(
        config_of(f"kubeflow.host={server.url}", "window.as_of=2026-03-02", f"workdir={tmp_path}")
    )
    assert [client.submit(documents, "monday") for _ in range(2)] == [("r0", True), ("r0", False)]
    assert server.runs[0]["runtime_config"]["parameters"]["as_of"] == "2026-03-02"
    assert "secretAsEnv" in json.dumps(server.runs[0]["pipeline_spec"]["platform_spec"])
    summary = client.follow("r0", print)
    assert (summary.status, summary.exit_code) == ("failed", 1) and "#/runs/details/r0" in summary.reasons[0]


def test_a_model_has_one_schedule_which_stays_paused(documents, server):
    def client(*sets):
        return Kubeflow(config_of(f"kubeflow.host={server.url}", *sets))

    assert [client().apply(documents)[0] for _ in range(2)] == ["created", "unchanged"]
    [job] = server.jobs.values()
    assert (job["trigger"]["cron_schedule"]["cron"], int(job["max_concurrency"])) == ("0 30 4 * * *", 1)
    client().pause()
    change, schedule = client("kubeflow.cron='0 5 * * *'").apply(documents)
    assert (change, schedule.state, client().every_model()) == ("replaced", "paused", [schedule])
    assert client().resume()[0].state == "active" and client().delete() and not server.jobs
    server.fail("list_jobs", 403)
    with pytest.raises(ClickrankError, match=r"(?s)refused.*KFP_TOKEN"):
        client().every_model()


@pytest.mark.parametrize(
    ("line", "sent"),
    [
        ("30 4 * * 7", "0 30 4 * * 0"),
        ("30 4 * * 5-7", "0 30 4 * * 0,5,6"),
        ("*/15 22-1 * * fri-mon", "0 */15 0,1,22,23 * * 0,1,5,6"),
        ("0 0 * * 1-7", "0 0 0 * * 0-6"),
    ],
)
def test_a_cron_line_is_sent_in_kubeflows_dialect(documents, server, line, sent):
    Kubeflow(config_of(f"kubeflow.host={server.url}", f"kubeflow.cron='{line}'")).apply(documents)
    assert [job["trigger"]["cron_schedule"]["cron"] for job in server.jobs.values()] == [sent]
