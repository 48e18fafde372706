"""A released model, kept apart from the store and the serving folder, with what a warm start needs."""

from dataclasses import dataclass

from clickrank import storage
from clickrank.runs.training_job import STATE_DIR, TrainingJob, WarmStart
from clickrank.storage import store


@dataclass(frozen=True)
class Archive:
    folder: str

    @property
    def model(self) -> str:
        return storage.join(self.folder, "model")

    @property
    def state(self) -> str:
        return storage.join(self._resume, STATE_DIR)

    @property
    def _resume(self) -> str:
        return storage.join(self.folder, "resume")

    def fill(self, model_dir: str, job: TrainingJob) -> None:
        """Takes copies, not links, so that damage to the store cannot reach a release."""
        if not store.reuse_or_clear(self._resume):
            storage.copy_tree(job.features_dir, storage.join(self._resume, "features"))
            storage.copy_tree(storage.join(job.output_dir, STATE_DIR), self.state)
            job.save(storage.join(self._resume, "job.json"))
            store.seal(self._resume)
        if not store.reuse_or_clear(self.model):
            storage.copy_tree(model_dir, self.model)

    def has_model(self) -> bool:
        return store.is_whole(self.model)

    def can_continue(self) -> bool:
        return store.is_whole(self._resume)

    def job(self) -> TrainingJob:
        return TrainingJob.load(storage.join(self._resume, "job.json"))

    def warm_start(self) -> WarmStart:
        return WarmStart(
            config=self.job().config,
            features_dir=storage.join(self._resume, "features"),
            state_dir=self.state,
        )
