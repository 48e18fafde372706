"""What every Google Cloud resource of one model shares: its place, name, labels and key."""

from typing import Any

from clickrank import storage
from clickrank.config import Config
from clickrank.config.vertex import VertexConfig
from clickrank.errors import ConfigError

MODEL_LABEL = "clickrank-model"


def services(config: Config) -> VertexConfig:
    """The cloud services that a run uses.

    None of them can reach a local work folder, so a run in one uses none. That also makes it safe to try
    a production config on a laptop: its ledger never moves the endpoint's traffic.
    """
    return config.vertex if config.vertex and storage.can(config.workdir).reach_from_cloud else VertexConfig()


def cloud_name(config: Config) -> str:
    """The model's name in the alphabet that Google's ids and labels share."""
    return config.name.lower().replace("_", "-").rstrip("-")


class Project:
    def __init__(self, config: Config) -> None:
        if not (config.vertex and config.vertex.project):
            raise ConfigError("vertex.project: must be set to the id of a Google Cloud project.")
        self.settings = config.vertex
        self.name = cloud_name(config)
        self.parent = f"projects/{config.vertex.project}/locations/{config.vertex.region}"
        self.labels = config.vertex.labels | {MODEL_LABEL: self.name}

    @property
    def encryption(self) -> dict[str, Any]:
        """The field that asks for the user's key, in any resource."""
        key = self.settings.encryption_key
        return {"encryption_spec": {"kms_key_name": key}} if key else {}

    def console(self, page: str) -> str:
        return (
            f"https://console.cloud.google.com/vertex-ai/locations/{self.settings.region}/{page}"
            f"?project={self.settings.project}"
        )
