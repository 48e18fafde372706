"""Moves a Vertex AI endpoint's traffic to a release.

The version is deployed without traffic, and one update then moves the traffic. So a deployment that fails,
or ends after we stopped waiting, leaves the old model serving, as the ledger says.
"""

import contextlib
import re
from typing import Any

from google.api_core import exceptions as api_errors
from google.cloud import aiplatform_v1 as sdk

from clickrank import progress
from clickrank.config import Config
from clickrank.errors import InputError
from clickrank.releases.record import Release
from clickrank.storage.store import digest
from pipeline.runners.vertex import api
from pipeline.runners.vertex.model_registry import ModelRegistry
from pipeline.runners.vertex.project import Project


class Deployment:
    def __init__(self, config: Config) -> None:
        self._project = Project(config)
        assert self._project.settings.endpoint
        self._settings = self._project.settings.endpoint
        self._seconds = self._settings.timeout_minutes * 60
        self._id = self._settings.id or self._project.name
        self._name = f"{self._project.parent}/endpoints/{self._id}"
        self._registry = ModelRegistry(config, self._seconds)
        self._endpoints = api.connect(sdk.EndpointServiceClient, self._project)

    def deploy(self, release: Release, model_dir: str) -> None:
        """Safe to repeat. A rollback takes all the traffic, whatever the canary's share."""
        self._serve(release, model_dir, None if release.restores else self._settings.canary_percent)

    def promote(self, release: Release, model_dir: str) -> None:
        """Gives a release all the traffic."""
        self._serve(release, model_dir, None)

    def _serve(self, release: Release, model_dir: str, canary: int | None) -> None:
        with api.explained(self._project, f"deploy version {release.version} to the endpoint {self._id}"):
            self._create_endpoint()
            version = self._registry.version(release, model_dir)
            deployed = self._deploy_idle(version, release.origin)
            before = self._endpoint()
            split = self._split(before, deployed.id, canary)
            self._move_traffic(split)
        progress.current().message(
            f"Version {release.version} has {split[deployed.id]}% of the traffic of "
            + self._project.console(f"endpoints/{self._id}")
        )
        # The traffic has moved, so from here on a fault must not tell the ledger that it has not.
        try:
            with api.explained(self._project, "tidy the endpoint"):
                self._undeploy_old(dict(before.traffic_split))
                self._registry.make_default(version)
        except api.VertexError as error:
            progress.current().message(f"warning: {error}\nThe next release tries again.")

    def _endpoint(self) -> Any:
        return api.call(self._endpoints.get_endpoint, name=self._name)

    def _create_endpoint(self) -> None:
        if api.find(self._endpoints.get_endpoint, self._name):
            return
        if self._id.isdecimal():
            raise InputError(f"vertex.endpoint.id: there is no endpoint {self._name}.")
        endpoint = {"display_name": self._id, "labels": self._project.labels, **self._project.encryption}
        request = {"parent": self._project.parent, "endpoint": endpoint, "endpoint_id": self._id}
        try:
            api.finish(api.call(self._endpoints.create_endpoint, **request), self._seconds)
        except api_errors.Conflict:  # An earlier attempt made it.
            api.wait_for(
                lambda: api.find(self._endpoints.get_endpoint, self._name), self._name, self._seconds
            )

    def _deploy_idle(self, version: str, number: int) -> Any:
        def existing() -> Any:
            models = self._endpoint().deployed_models
            return next((model for model in models if _short(model) == version.rsplit("/", 1)[1]), None)

        if deployed := existing():
            return deployed
        progress.current().message(f"Deploying {version}. Vertex AI often needs 10 to 30 minutes.")
        model = {
            # With an id of our own, a repeated request cannot deploy the version twice.
            "id": str(10**8 + int(digest(version), 16) % 10**9),
            "model": version,
            "display_name": f"{self._project.name} release {number}",
            "service_account": self._project.settings.service_account,
            "dedicated_resources": {
                "machine_spec": {"machine_type": self._settings.machine_type},
                "min_replica_count": self._settings.min_replicas,
                "max_replica_count": self._settings.max_replicas or self._settings.min_replicas,
            },
        }
        try:
            operation = api.call(self._endpoints.deploy_model, endpoint=self._name, deployed_model=model)
        except api_errors.Conflict:
            return api.wait_for(existing, f"the deployment of {version}", self._seconds)
        return api.finish(operation, self._seconds).deployed_model

    def _split(self, endpoint: Any, target: str, canary: int | None) -> dict[str, int]:
        """Beside a canary, the newest other release that has traffic takes the rest."""
        shares = dict(endpoint.traffic_split)
        others = [model for model in endpoint.deployed_models if model.id != target and shares.get(model.id)]
        if not (canary and others):
            return {target: 100}
        stable = max(others, key=lambda model: (self._number(model) or 0, shares[model.id]))
        return {target: canary, stable.id: 100 - canary}

    def _move_traffic(self, split: dict[str, int]) -> None:
        endpoint = {"name": self._name, "traffic_split": split}
        try:
            api.call(
                self._endpoints.update_endpoint, endpoint=endpoint, update_mask={"paths": ["traffic_split"]}
            )
        except api_errors.GoogleAPIError:  # The update may have been made, and only its answer lost.
            if {key: share for key, share in self._endpoint().traffic_split.items() if share} != split:
                raise

    def _undeploy_old(self, shares_before: dict[str, int]) -> None:
        """What served last is kept first: after a rollback, the highest number is the model that was bad."""
        endpoint = self._endpoint()
        ours = [model for model in endpoint.deployed_models if self._number(model)]
        idle = [model for model in ours if not endpoint.traffic_split.get(model.id)]
        idle.sort(key=lambda model: (bool(shares_before.get(model.id)), self._number(model)), reverse=True)
        for model in idle[self._settings.keep_deployed :]:
            with contextlib.suppress(api_errors.NotFound):
                request = {"endpoint": self._name, "deployed_model_id": model.id}
                api.finish(api.call(self._endpoints.undeploy_model, **request), self._seconds)

    def _number(self, model: Any) -> int | None:
        """The release that a deployed model serves; None for a model that someone else deployed."""
        match = re.fullmatch(rf"{self._project.name} release (\d+)", model.display_name)
        return int(match[1]) if match else None


def _short(model: Any) -> str:
    """`MODEL@VERSION`. The service writes the project's number where we wrote its id."""
    return f"{model.model.rsplit('/', 1)[-1].partition('@')[0]}@{model.model_version_id}"
