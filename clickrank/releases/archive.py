"""A released model, kept apart from the store and the serving folder, with what a warm start needs."""

from dataclasses import dataclass

from clickrank import storage
from clickrank.config import Config
from clickrank.storage import store
from clickrank.storage.documents import Document

SKETCH_FILE = "trained.sketch"


class _Recipe(Document):
    config: Config


@dataclass(frozen=True)
class Archive:
    folder: str

    @property
    def model(self) -> str:
        return storage.join(self.folder, "model")

    @property
    def state(self) -> str:
        return storage.join(self._resume, "state")

    @property
    def features(self) -> str:
        return storage.join(self._resume, "features")

    @property
    def sketch(self) -> str:
        """Of the rows that a model of a log without periods trained on."""
        return storage.join(self.features, SKETCH_FILE)

    @property
    def _resume(self) -> str:
        return storage.join(self.folder, "resume")

    def fill(self, model_dir: str, features_dir: str, state_dir: str, config: Config) -> None:
        """Takes copies, not links, so that damage to the store cannot reach a release."""
        if not store.can_reuse(self._resume):
            storage.copy_tree(features_dir, self.features)
            storage.copy_tree(state_dir, self.state)
            _Recipe(config=config).save(storage.join(self._resume, "job.json"))
            store.seal(self._resume, travels=True)
        if not store.can_reuse(self.model):
            storage.copy_tree(model_dir, self.model)

    def has_model(self) -> bool:
        return store.is_whole(self.model)

    def can_continue(self) -> bool:
        return store.is_whole(self._resume)

    def config(self) -> Config:
        """The config that the model was trained with."""
        return _Recipe.load(storage.join(self._resume, "job.json")).config
