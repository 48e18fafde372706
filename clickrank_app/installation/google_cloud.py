"""Reads a Google Cloud project's APIs, region, buckets, roles and images. It changes nothing there."""

import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import google.auth
import requests
from google.auth.exceptions import GoogleAuthError
from google.auth.transport.requests import AuthorizedSession

from clickrank.config import Config
from clickrank_app.installation.diagnosis import Diagnosis

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_IMAGE = re.compile(r"([\w-]+)-docker\.pkg\.dev/([^/]+)/([^/]+)/([^@:]+)(?::[^@]+)?(@.+)")


class _Unknown(Exception):
    """A service refused to answer a question."""


def check_project(config: Config) -> Iterator[Diagnosis]:
    try:
        project = _Project(config)
        for name in ("apis", "region", "bucket", "access", "roles", "image"):
            try:
                yield from getattr(project, name)()
            except _Unknown as error:
                yield Diagnosis(name, "warning", f"not checked: {error}")
    except GoogleAuthError as error:
        yield Diagnosis("credentials", "fault", str(error), "Run: gcloud auth application-default login")
    except requests.RequestException as error:
        yield Diagnosis("network", "fault", str(error), "Check the network and any proxy, and try again.")


class _Project:
    def __init__(self, config: Config) -> None:
        assert config.vertex
        self._config, self._vertex, self._id = config, config.vertex, config.vertex.project
        self._account = config.vertex.service_account
        self._work_bucket = config.workdir.split("/")[2]
        self._buckets = sorted({self._work_bucket, str(config.data.path).split("/")[2]})
        endpoint = config.vertex.api_endpoint or ""
        self._emulator = endpoint if endpoint.startswith("http://") else None
        self._session: Any = None if self._emulator else AuthorizedSession(google.auth.default([_SCOPE])[0])

    def apis(self) -> Iterator[Diagnosis]:
        needed = ["aiplatform", "storage", "artifactregistry"]
        needed += ["dataflow", "compute"] * bool(self._vertex.dataflow)
        needed += ["bigquery", "bigquerystorage"] * bool(self._config.data.query)
        off = [
            service
            for service in (f"{name}.googleapis.com" for name in needed)
            if self._ask("serviceusage", f"v1/projects/{self._id}/services/{service}").get("state")
            != "ENABLED"
        ]
        if off:
            remedy = f"Run: gcloud services enable {' '.join(off)} --project {self._id}"
            yield Diagnosis("apis", "fault", f"not enabled: {', '.join(off)}", remedy)
        else:
            yield Diagnosis("apis", "ok", ", ".join(needed))

    def region(self) -> Iterator[Diagnosis]:
        region = self._vertex.region
        if self._ask(f"{region}-aiplatform", f"v1/projects/{self._id}/locations/{region}"):
            yield Diagnosis("region", "ok", region)
        else:
            remedy = "Set vertex.region to one of https://cloud.google.com/vertex-ai/docs/general/locations"
            yield Diagnosis("region", "fault", f"Vertex AI has no region {region}", remedy)

    def bucket(self) -> Iterator[Diagnosis]:
        region = self._vertex.region
        for name in self._buckets:
            create = f"gcloud storage buckets create gs://{name} --project {self._id} --location {region}"
            if not (found := self._ask("storage", f"storage/v1/b/{name}")):
                yield Diagnosis("bucket", "fault", f"there is no gs://{name}", f"Run: {create}")
            elif (place := found["location"].lower()) != region:
                remedy = f"Reads from another location can cost money. Use a bucket in {region}."
                yield Diagnosis("bucket", "warning", f"gs://{name} is in {place}", remedy)
            else:
                yield Diagnosis("bucket", "ok", f"gs://{name} is in {region}")

    def access(self) -> Iterator[Diagnosis]:
        """The caller's own permissions, which Google works out exactly."""
        needs = [("cloudresourcemanager", "", "aiplatform.pipelineJobs.create", "aiplatform.user")]
        if self._account:
            account = f"/serviceAccounts/{self._account}"
            needs.append(("iam", account, "iam.serviceAccounts.actAs", "iam.serviceAccountUser"))
        for service, resource, permission, role in needs:
            path = f"v1/projects/{self._id}{resource}:testIamPermissions"
            if self._ask(service, path, {"permissions": [permission]}).get("permissions"):
                yield Diagnosis("access", "ok", f"you have {permission}")
            else:
                remedy = self._grant(service, "user:$(gcloud config get account)", role)
                yield Diagnosis("access", "fault", f"you lack {permission}", remedy)

    def roles(self) -> Iterator[Diagnosis]:
        """The service account's own bindings. A role may also come from a group or a folder, unseen."""
        if not self._account:
            raise _Unknown("vertex.service_account is not set, so the steps run as Compute Engine's account")
        in_project = ["aiplatform.user", "artifactregistry.reader"]
        in_project += ["dataflow.developer", "dataflow.worker"] * bool(self._vertex.dataflow)
        in_project += ["bigquery.jobUser", "bigquery.readSessionUser"] * bool(self._config.data.query)
        everywhere = self._bound("cloudresourcemanager", f"v1/projects/{self._id}:getIamPolicy", {})
        own = self._bound("iam", f"v1/projects/{self._id}/serviceAccounts/{self._account}:getIamPolicy", {})
        on_bucket = self._bound("storage", f"storage/v1/b/{self._work_bucket}/iam")
        starts_jobs = self._vertex.dataflow or self._vertex.training or self._vertex.endpoint
        lacking = [
            (service, role)
            for service, bound, roles in (
                ("cloudresourcemanager", everywhere, in_project),
                ("storage", on_bucket, ["storage.objectAdmin", "storage.legacyBucketReader"]),
                ("iam", own, ["iam.serviceAccountUser"] * bool(starts_jobs)),
            )
            for role in roles
            if f"roles/{role}" not in bound | everywhere
        ]
        if lacking:
            grants = [
                self._grant(service, f"serviceAccount:{self._account}", role) for service, role in lacking
            ]
            detail = f"{self._account} is not bound to {', '.join(role for _, role in lacking)}"
            yield Diagnosis("roles", "warning", detail, "\n".join(grants))
        else:
            yield Diagnosis("roles", "ok", f"{self._account} has each role that a run needs")

    def image(self) -> Iterator[Diagnosis]:
        training = self._vertex.training.image if self._vertex.training else None
        for image in filter(None, (self._vertex.image, training)):
            if not (parts := _IMAGE.fullmatch(image)):
                yield Diagnosis("image", "warning", f"not checked: {image} is no digest in Artifact Registry")
                continue
            place, project, repository, name, digest = parts.groups()
            folder = f"v1/projects/{project}/locations/{place}/repositories/{repository}/dockerImages"
            if self._ask("artifactregistry", f"{folder}/{quote(name, safe='')}{digest}"):
                yield Diagnosis("image", "ok", image)
            else:
                remedy = f"Run: docker push {image.partition('@')[0]}\nThen name the digest that it prints."
                yield Diagnosis("image", "fault", f"there is no {image}", remedy)

    def _bound(self, service: str, path: str, body: dict[str, Any] | None = None) -> set[str]:
        bindings = self._ask(service, path, body).get("bindings", [])
        return {entry["role"] for entry in bindings if f"serviceAccount:{self._account}" in entry["members"]}

    def _grant(self, service: str, member: str, role: str) -> str:
        command = {
            "cloudresourcemanager": f"projects add-iam-policy-binding {self._id}",
            "storage": f"storage buckets add-iam-policy-binding gs://{self._work_bucket}",
            "iam": f"iam service-accounts add-iam-policy-binding {self._account}",
        }[service]
        return f"Run: gcloud {command} --member {member} --role roles/{role}"

    def _ask(self, service: str, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        """The answer of a GET, or with `body` of a POST. Empty if there is no such resource."""
        emulator = (service == "storage" and os.environ.get("STORAGE_EMULATOR_HOST")) or self._emulator
        url = f"{emulator or f'https://{service}.googleapis.com'}/{path}"
        session = requests if emulator else self._session  # Credentials never travel over plain HTTP.
        answer = session.request("GET" if body is None else "POST", url, json=body, timeout=60)
        if answer.status_code == 404:
            return {}
        if not answer.ok:
            raise _Unknown(f"{service} answered {answer.status_code}: {' '.join(answer.text.split()):.300}")
        return answer.json()
