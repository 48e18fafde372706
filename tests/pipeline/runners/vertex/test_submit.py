import json
from datetime import UTC, datetime

import google.auth
import pytest
from google.cloud import aiplatform_v1 as sdk

from clickrank.config import load_config, secrets
from clickrank.runs.summary import RunSummary
from clickrank.storage.workdir import Workdir
from tests.cloud.fixtures import ACCOUNT, KEY, NETWORK, WORKDIR

LINK = "https://console.cloud.google.com/vertex-ai/locations/us-central1/pipelines/runs/{}?project=my-project"


def course(vertex, end, step_state, **summary):
    """The job runs ExampleGen and Trainer, one change a poll, and leaves `summary` in the work folder."""
    moments = [
        ("RUNNING", "PENDING"),
        ("RUNNING", "PENDING"),
        ("SUCCEEDED", "RUNNING"),
        ("SUCCEEDED", step_state),
    ]

    def on_poll(job):
        first, second = moments.pop(0)
        name = job.name.split("/")[-1]
        error = {"message": "The replica ran out of memory."} if second == "FAILED" else None
        job.state = "PIPELINE_STATE_RUNNING" if moments else f"PIPELINE_STATE_{end}"
        job.job_detail.task_details = [
            {"task_id": 1, "task_name": name, "state": "RUNNING"},
            {"parent_task_id": 1, "task_name": "ExampleGen", "state": first},
            {"parent_task_id": 1, "task_name": "Trainer", "state": second, "error": error},
        ]
        if summary and not moments:
            RunSummary(run_id=name, started=datetime.now(UTC), **summary).save(Workdir(WORKDIR).summary(name))

    vertex.on_poll = on_poll


def test_submit_creates_the_job_and_prints_its_link(cli, config_file, vertex, bucket):
    code, out, _ = cli("submit", config_file, "--as-of", "2026-03-01", "--set", "gate.override=A new site.")

    ((name, job),) = vertex.pipeline_jobs.items()
    assert (code, out) == (0, LINK.format(name) + "\n")
    assert name.startswith("ads-ctr-")
    assert (job.service_account, job.network, job.encryption_spec.kms_key_name) == (ACCOUNT, NETWORK, KEY)
    assert dict(job.labels) == {"team": "ads", "clickrank-model": "ads-ctr"}
    assert job.runtime_config.gcs_output_directory == f"{WORKDIR}/pipeline"
    parameters = job.pipeline_spec["root"]["inputDefinitions"]["parameters"]
    values = {key: parameter["defaultValue"] for key, parameter in parameters.items()}
    assert values == {"data": "gs://bucket/logs", "as_of": "2026-03-01", "gate_override": "A new site."}
    assert (vertex.calls, bucket.calls) == (["create_pipeline_job"], [])


def test_the_steps_find_a_webhooks_address_in_the_bucket_and_not_in_the_job(cli, config_file, vertex, bucket):
    sets = [f"release.webhook={(address := 'http://127.0.0.1/hunter2')}"]
    assert cli("submit", config_file, "--set", *sets)[0] == 0
    assert "hunter2" not in str(vertex.pipeline_jobs)
    in_a_step = load_config(str(config_file), sets=sets)
    secrets.addresses.clear()
    assert secrets.webhook_address(in_a_step) == address


def test_a_dry_run_prints_the_request_that_would_be_sent(cli, config_file, vertex):
    code, out, _ = cli("submit", config_file, "--job-id", "trial", "--dry-run")
    assert (code, vertex.calls) == (0, [])
    cli("submit", config_file, "--job-id", "trial")
    printed, sent = sdk.CreatePipelineJobRequest.from_json(out), vertex.pipeline_jobs["trial"]
    printed.pipeline_job.name, printed.pipeline_job.state = sent.name, sent.state
    assert (printed.pipeline_job_id, printed.pipeline_job) == ("trial", sent)


@pytest.mark.parametrize("code", [429, 503])
def test_retries_never_create_two_jobs(cli, config_file, vertex, code):
    vertex.fail("create_pipeline_job", code, times=1)
    vertex.fail("create_pipeline_job", code, times=1, after=True)
    result, out, _ = cli("submit", config_file, "--json")
    assert (result, vertex.calls.count("create_pipeline_job")) == (0, 3)
    assert list(vertex.pipeline_jobs) == [json.loads(out)["job"]]


def test_a_repeat_with_the_same_id_starts_no_other_job(cli, config_file, vertex):
    results = [cli("submit", config_file, "--job-id", "nightly-7") for _ in range(2)]
    assert [code for code, _, _ in results] == [0, 0] and list(vertex.pipeline_jobs) == ["nightly-7"]
    assert "exists" in results[1][2] and "exists" not in results[0][2]
    code, _, err = cli("submit", config_file, "--job-id", "nightly-7", "--set", "name=other")
    assert code == 2 and "another pipeline" in err


@pytest.mark.parametrize(
    ("code", "message", "remedy"),
    [
        (401, "credentials", "gcloud auth application-default login"),
        (403, "Permission 'aiplatform.pipelineJobs.create' denied.", "roles/aiplatform.user"),
        (
            403,
            "Vertex AI API has not been used in project 1 before or it is disabled.",
            "gcloud services enable",
        ),
        (
            400,
            f"You do not have permission to act as service_account: {ACCOUNT}.",
            "roles/iam.serviceAccountUser",
        ),
        (429, "Quota exceeded for concurrent pipeline jobs.", "more quota in us-central1"),
        (503, "The service is currently unavailable.", "try again"),
    ],
)
def test_a_refusal_says_what_to_do(cli, config_file, vertex, code, message, remedy):
    vertex.fail("create_pipeline_job", code, message)
    result, out, err = cli("submit", config_file)
    assert (result, out) == (1, "")
    assert message in err and remedy in err and "Traceback" not in err


def test_missing_credentials_say_how_to_log_in(cli, config_file, monkeypatch):
    def no_credentials(*_, **__):
        raise google.auth.exceptions.DefaultCredentialsError("Your default credentials were not found.")

    monkeypatch.setattr(google.auth, "default", no_credentials)
    monkeypatch.setattr("pipeline.runners.vertex.api.AnonymousCredentials", lambda: None)
    code, _, err = cli("submit", config_file)
    assert code == 1 and "gcloud auth application-default login" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "vertex.image=registry.example/clickrank:latest"], "not pinned by digest"),
        (["--set", "vertex.project=null"], "vertex.project"),
        (["--workdir", "work"], "workdir: must be a gs:// URI"),
        (["--data", "logs"], "data.path: must be a gs:// URI"),
        (["--set", "release.serving_dir=models"], "release.serving_dir: must be a gs:// URI"),
        (["--job-id", "7_Days"], "--job-id"),
    ],
)
def test_what_cannot_run_in_the_cloud_is_not_sent(cli, config_file, vertex, arguments, message):
    code, _, err = cli("submit", config_file, *arguments)
    assert (code, vertex.calls) == (2, []) and message in err


def test_a_tag_can_be_allowed(cli, config_file):
    sets = ["--set", "vertex.image=registry.example/clickrank:1", "--set", "vertex.allow_unpinned_image=true"]
    assert cli("submit", config_file, *sets)[0] == 0


@pytest.mark.parametrize(
    ("end", "summary", "code"),
    [
        ("SUCCEEDED", {"status": "released", "version": 4}, 0),
        ("SUCCEEDED", {"status": "held", "exit_code": 3, "reasons": ["AUC fell."]}, 3),
    ],
)
def test_wait_follows_the_steps_and_exits_as_run_would(cli, config_file, vertex, end, summary, code):
    course(vertex, end, end, **summary)
    vertex.fail("get_pipeline_job", 503, times=2)
    result, out, err = cli("submit", config_file, "--wait", "--json")
    assert (result, json.loads(out)["status"]) == (code, summary["status"])
    assert [line for line in err.splitlines() if line.startswith(("ExampleGen:", "Trainer:"))] == [
        "ExampleGen: running",
        "Trainer: pending",
        "ExampleGen: succeeded",
        "Trainer: running",
        "Trainer: succeeded",
    ]


def test_wait_passes_on_a_steps_own_error(cli, config_file, vertex):
    reason = "gs://bucket/logs/day_3:7: 38 fields, expected 40."
    course(vertex, "FAILED", "FAILED", status="failed", exit_code=2, failed_step="Trainer", reasons=[reason])
    code, _, err = cli("submit", config_file, "--wait")
    assert code == 2 and reason in err


@pytest.mark.parametrize(
    ("end", "summary", "message"),
    [
        ("FAILED", {"status": "running"}, "Trainer failed: The replica ran out of memory."),
        ("FAILED", {}, "Trainer failed: The replica ran out of memory."),
        ("CANCELLED", {"status": "running"}, "was cancelled"),
        ("SUCCEEDED", {}, "summary.json does not say how"),
    ],
)
def test_a_job_that_left_no_account_is_a_failure(cli, config_file, vertex, end, summary, message):
    course(vertex, end, end, **summary)
    code, _, err = cli("submit", config_file, "--wait", "--job-id", "trial")
    assert code == 1 and message in err and f"Its logs: {LINK.format('trial')}" in err
