"""The layout of a work folder. Nothing stored in it names its own place, so it can be moved."""

from dataclasses import dataclass

from clickrank import storage


@dataclass(frozen=True)
class Workdir:
    root: str

    @property
    def ledger(self) -> str:
        return storage.join(self.root, "ledger")

    @property
    def archives(self) -> str:
        """Each released model, with what a warm start needs."""
        return storage.join(self.root, "releases")

    @property
    def store(self) -> str:
        """Results kept by the fingerprint of their inputs: days, counts, transforms, training."""
        return storage.join(self.root, "store")

    @property
    def pipeline_root(self) -> str:
        return storage.join(self.root, "pipeline")

    @property
    def metadata(self) -> str:
        return storage.join(self.root, "metadata.sqlite")

    @property
    def runs(self) -> str:
        return storage.join(self.root, "runs")

    def run(self, run_id: str) -> str:
        return storage.join(self.runs, run_id)

    def report(self, run_id: str) -> str:
        return storage.join(self.run(run_id), "report.html")

    def summary(self, run_id: str) -> str:
        return storage.join(self.run(run_id), "summary.json")

    def log(self, run_id: str) -> str:
        return storage.join(self.run(run_id), "run.log")
