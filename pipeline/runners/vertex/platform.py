"""Sends a run's work to the services that the `vertex` section names. Google's SDK loads only when used."""

from clickrank import storage
from clickrank.errors import HeldError
from clickrank.releases.ledger import Deploy
from clickrank.releases.record import Release
from clickrank.runs.training_job import HELD_FILE, TrainingJob
from clickrank.schema.feature_spec import load_spec
from components.platform import Platform
from pipeline.runners.vertex.chip_memory import require_fit
from pipeline.runners.vertex.dataflow import dataflow_args
from pipeline.runners.vertex.project import services
from pipeline.runners.vertex.readiness import check_hardware


class VertexPlatform(Platform):
    def runner_args(self) -> list[str]:
        return dataflow_args(self.config) or super().runner_args()

    def train(self, job_uri: str, run_id: str) -> None:
        if not (machines := services(self.config).training):
            return super().train(job_uri, run_id)
        from pipeline.runners.vertex.remote_training import RemoteTraining

        check_hardware(self.config)  # `clickrank run` comes here with no `compile` before it.
        job = TrainingJob.load(job_uri)
        if machines.on_tpu or machines.gpus:
            require_fit(self.config, {table.name: table.rows for table in load_spec(job.features_dir).tables})
        RemoteTraining(self.config, job_uri, run_id).run()
        if storage.is_file(held := storage.join(job.output_dir, HELD_FILE)):
            raise HeldError(storage.read_bytes(held).decode())
        return None

    def deployer(self) -> Deploy | None:
        def deploy(release: Release, model_dir: str) -> None:
            from pipeline.runners.vertex.deployment import Deployment

            Deployment(self.config).deploy(release, model_dir)

        return deploy if services(self.config).endpoint else None
