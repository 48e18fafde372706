# ruff: noqa: F811
import json

import google.auth
import pytest

from clickrank_app.installation import diagnosis
from clickrank_app.installation.cloud import diagnose_cloud
from clickrank_app.installation.google_cloud import check_project
from tests.cloud.fixtures import ACCOUNT, IMAGE, bucket, cli, cloud_config, config_file  # noqa: F401
from tests.cloud.project_server import ProjectServer


def bound(*roles):
    return [{"role": f"roles/{role}", "members": [f"serviceAccount:{ACCOUNT}"]} for role in roles]


@pytest.fixture
def vertex(bucket):
    """A project that is set up as docs/vertex-ai.md says, without Dataflow."""
    with ProjectServer() as server:
        server.services = {"aiplatform", "storage", "artifactregistry"}
        server.images = {IMAGE.rpartition("/")[2]}
        server.permissions = {"aiplatform.pipelineJobs.create", "iam.serviceAccounts.actAs"}
        server.project_bindings = bound("aiplatform.user", "artifactregistry.reader")
        server.account_bindings = bound("iam.serviceAccountUser")
        bucket.bindings = bound("storage.objectAdmin", "storage.legacyBucketReader")
        yield server


@pytest.fixture
def problems(cloud_config):
    def find(*sets):
        found = [finding for finding in diagnose_cloud(cloud_config(*sets)) if finding.status != "ok"]
        return {finding.name: f"{finding.status}: {finding.detail}\n{finding.remedy}" for finding in found}

    return find


def test_a_ready_project_passes_and_is_left_as_it_was(cli, config_file, bucket, monkeypatch):
    monkeypatch.setattr(diagnosis, "diagnose", lambda: iter([]))
    code, out, _ = cli("doctor", config_file, "--json")
    names = ("config", "apis", "region", "bucket", "access", "roles", "image", "storage")
    found = {(check["name"], check["status"]) for check in json.loads(out)["checks"]}
    assert (code, found, bucket.objects) == (0, {(name, "ok") for name in names}, {})
    code, out, _ = cli("doctor", config_file, "--set", "vertex.dataflow={}")
    assert code == 1 and "gcloud services enable dataflow.googleapis.com compute.googleapis.com" in out


@pytest.mark.parametrize(
    ("setting", "name", "expected"),
    [
        ("vertex.image=clickrank:latest", "config", "not pinned by digest"),
        ("vertex.region=us-centrl1", "region", "fault: Vertex AI has no region"),
        ("data.path=gs://other/logs", "bucket", "gcloud storage buckets create gs://other"),
        (f"vertex.image={IMAGE[:-2]}00", "image", "docker push us-central1-docker.pkg.dev/my-project/"),
        ("data.query='{start} {end}'", "roles", f"serviceAccount:{ACCOUNT} --role roles/bigquery.jobUser"),
    ],
)
def test_each_gap_comes_with_what_mends_it(problems, setting, name, expected):
    assert expected in problems("vertex.encryption_key=null", setting)[name]


def test_missing_rights_are_named_and_a_refused_question_stops_no_other(problems, vertex, bucket):
    vertex.permissions.remove("iam.serviceAccounts.actAs")
    vertex.fail("service", 403)
    bucket.bindings = []
    bucket.fail("upload", 403)
    found = problems()
    assert set(found) == {"apis", "access", "roles", "storage"}
    assert found["apis"].startswith("warning: not checked")
    assert f"service-accounts add-iam-policy-binding {ACCOUNT} --member user:" in found["access"]
    assert "buckets add-iam-policy-binding gs://bucket" in found["roles"]


def test_without_credentials_it_says_how_to_log_in(cloud_config, monkeypatch):
    def none_found(*_):
        raise google.auth.exceptions.DefaultCredentialsError("No credentials.")

    monkeypatch.setattr(google.auth, "default", none_found)
    [finding] = check_project(cloud_config("vertex.api_endpoint=null"))
    assert finding.status == "fault" and "application-default login" in finding.remedy
