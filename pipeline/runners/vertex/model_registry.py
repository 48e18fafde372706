"""Releases as versions of one model in Vertex AI's registry."""

import time
from typing import Any

import requests
from google.api_core import exceptions as api_errors
from google.cloud import aiplatform_v1 as sdk

from clickrank.config import Config
from clickrank.storage.store import digest
from pipeline.runners.vertex import api
from pipeline.runners.vertex.project import Project


class ModelRegistry:
    def __init__(self, config: Config, seconds: float) -> None:
        self._config, self._seconds = config, seconds
        self._project = Project(config)
        self._name = f"{self._project.parent}/models/{self._project.name}"
        self._models = api.connect(sdk.ModelServiceClient, self._project)

    def version(self, number: int, model_dir: str) -> str:
        """The resource name of the release first made as `number`, which is uploaded if it is not there."""
        # The digest keeps a new work folder, whose numbers start again, from finding an old one's models.
        alias = f"release-{number}-{digest(model_dir)[:8]}"

        def uploaded() -> Any:
            return api.find(self._models.get_model, f"{self._name}@{alias}")

        def start() -> Any:
            try:
                return self._start_upload(number, alias, model_dir)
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

    def _start_upload(self, number: int, alias: str, model_dir: str) -> Any:
        model = {
            "display_name": self._config.name,
            "version_aliases": [alias],
            "version_description": f"clickrank release {number}",
            "artifact_uri": model_dir,
            "labels": self._project.labels,
            "container_spec": {
                "image_uri": self._project.settings.image,
                "command": ["clickrank", "serve"],
                "args": self._server_args(number),
                "ports": [{"container_port": 8080}],
                "predict_route": "/predict",
                "health_route": "/health",
            },
            **self._project.encryption,
        }
        exists = api.find(self._models.get_model, self._name)
        place = {"parent_model": self._name} if exists else {"model_id": self._project.name}
        return api.send(self._models.upload_model, parent=self._project.parent, model=model, **place)

    def _server_args(self, number: int) -> list[str]:
        serving = self._config.serving.model_dump_json(exclude_defaults=True)
        return [
            "--model-version",
            str(number),
            "--set",
            f'name="{self._config.name}"',
            "--set",
            f"serving={serving}",
        ]
