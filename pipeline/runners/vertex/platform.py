"""Sends a run's work to the services that the `vertex` section names. Google's SDK loads only when used."""

from clickrank.releases.ledger import Deploy
from clickrank.releases.record import Release
from clickrank.runs.training_job import TrainingJob
from clickrank.schema.feature_spec import load_spec
from components.platform import Platform
from pipeline.runners.vertex.chip_memory import require_fit
from pipeline.runners.vertex.dataflow import dataflow_args
from pipeline.runners.vertex.project import services


class VertexPlatform(Platform):
    def runner_args(self) -> list[str]:
        return dataflow_args(self.config) or super().runner_args()

    def train(self, job_uri: str, run_id: str) -> None:
        if not services(self.config).training:
            return super().train(job_uri, run_id)
        from pipeline.runners.vertex.remote_training import RemoteTraining

        if (machines := services(self.config).training) and (machines.on_tpu or machines.gpus):
            tables = load_spec(TrainingJob.load(job_uri).features_dir).tables
            require_fit(self.config, {table.name: table.rows for table in tables})
        return RemoteTraining(self.config, job_uri, run_id).run()

    def deployer(self) -> Deploy | None:
        def deploy(release: Release, model_dir: str) -> None:
            from pipeline.runners.vertex.deployment import Deployment

            Deployment(self.config).deploy(release, model_dir)

        return deploy if services(self.config).endpoint else None
