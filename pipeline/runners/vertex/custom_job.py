"""Training as a Vertex AI CustomJob: on GPUs, on several workers or on a TPU."""

from clickrank.config import Config
from pipeline.runners.vertex.project import services


def runs_remotely(config: Config) -> bool:
    return services(config).training is not None


def run_training(config: Config, job_uri: str, run_id: str) -> None:
    """Blocks until `python -m trainer --job job_uri` has succeeded on the machines of `vertex.training`."""
    from pipeline.runners.vertex.remote_training import RemoteTraining  # Google's SDK is slow to import.

    RemoteTraining(config, job_uri, run_id).run()
