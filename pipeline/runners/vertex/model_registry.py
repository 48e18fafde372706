"""Releases as versions of one model in Vertex AI's registry."""

import time
from typing import Any

import requests
from google.api_core import exceptions as api_errors
from google.cloud import aiplatform_v1 as sdk

from clickrank.config import Config
from clickrank.releases.record import Release
from clickrank.storage.store import digest
from pipeline.runners.vertex import api
from pipeline.runners.vertex.container import container_spec
from pipeline.runners.vertex.project import Project


class ModelRegistry:
    def __init__(self, config: Config, seconds: float) -> None:
        self._config, self._seconds = config, seconds
        self._project = Project(config)
        self._name = f"{self._project.parent}/models/{self._project.name}"
        self._models = api.connect(sdk.ModelServiceClient, self._project)

    def version(self, release: Release, model_dir: str) -> str:
        """The resource name of the release's model, which is uploaded if it is not there."""
        number = release.origin
        container = container_spec(self._config, number, release.columns)
        # A new work folder's numbers start again, and a version's arguments can never change.
        alias = f"release-{number}-{digest(model_dir, container['args'])[:8]}"

        def uploaded() -> Any:
            return api.find(self._models.get_model, f"{self._name}@{alias}")

        def start() -> Any:
            try:
                return self._start_upload(number, alias, model_dir, container)
            except (api_errors.ServerError, requests.RequestException):
                # It may be under way, and a version shows only when it is done. A second one would be idle.
                for _ in range(4):
                    time.sleep(api.POLL_SECONDS)
                    if model := uploaded():
                        return model
                raise
            except api_errors.Conflict:  # The model's first version is under way.
                return api.wait_for(uploaded, f"the upload of {model_dir}", self._seconds)

        upload = api.create_once(uploaded, start)
        if isinstance(upload, sdk.Model):
            return f"{self._name}@{upload.version_id}"
        return f"{self._name}@{api.finish(upload, self._seconds).model_version_id}"

    def make_default(self, version: str) -> None:
        api.call(self._models.merge_version_aliases, name=version, version_aliases=["default"])

    def _start_upload(self, number: int, alias: str, model_dir: str, container: dict[str, Any]) -> Any:
        model = {
            "display_name": self._config.name,
            "version_aliases": [alias],
            "version_description": f"clickrank release {number}",
            "artifact_uri": model_dir,
            "labels": self._project.labels,
            "container_spec": container | {"image_uri": self._project.settings.image},
            **self._project.encryption,
        }
        exists = api.find(self._models.get_model, self._name)
        place = {"parent_model": self._name} if exists else {"model_id": self._project.name}
        return api.send(self._models.upload_model, parent=self._project.parent, model=model, **place)
