"""The ledger's hook for a Vertex AI endpoint."""

from clickrank.config import Config
from clickrank.releases.ledger import Deploy
from clickrank.releases.record import Release
from pipeline.runners.vertex.project import services


def deployer(config: Config) -> Deploy | None:
    """None if releases go to the serving folder alone."""

    def deploy(release: Release, model_dir: str) -> None:
        from pipeline.runners.vertex.deployment import Deployment  # Google's SDK is slow to import.

        Deployment(config).deploy(release, model_dir)

    return deploy if services(config).endpoint else None
