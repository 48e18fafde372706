"""The layout of a work folder. Nothing stored in it names its own place, so it can be moved."""

import contextlib
import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass

from clickrank import storage
from clickrank.errors import InputError
from clickrank.storage.upgrades.work_folder import saved_without_heading

CONFIG_HEADING = b"# Written by clickrank, which replaces this file with the settings of each release.\n"
_EXPERIMENTS = "clickrank-experiments"
"""No user's folder has this name, and it may be there before the first run."""
_OWN_NAMES = (
    _EXPERIMENTS,
    "clickrank-secrets",
    *("config.yaml", "ledger", "releases", "serving", "store", "runs", "pipeline", "scoring", "dataflow"),
    *("metadata.sqlite", "metadata.sqlite.damaged", "metadata.sqlite-journal", "run.lock", "releases.lock"),
)
_SIGN_OF_USE = re.compile(
    r"(.*)/(run\.lock|ledger/\d{6}\.json|runs/[^/]+/summary\.json|clickrank-experiments/.+)"
)


@dataclass(frozen=True)
class Workdir:
    root: str

    @property
    def config(self) -> str:
        return storage.join(self.root, "config.yaml")

    @property
    def ledger(self) -> str:
        return storage.join(self.root, "ledger")

    @property
    def recorded_settings(self) -> str:
        """What `adopt` and `rollback` have changed."""
        return storage.join(self.ledger, "settings")

    @property
    def secrets(self) -> str:
        """Readable by its owner alone."""
        return storage.join(self.root, "clickrank-secrets")

    @property
    def archives(self) -> str:
        """Each released model, with what a warm start needs."""
        return storage.join(self.root, "releases")

    @property
    def store(self) -> str:
        """Results kept by the fingerprint of their inputs: days, counts, transforms, training."""
        return storage.join(self.root, "store")

    @property
    def scratch(self) -> str:
        """What a step and its workers pass each other, in folders with random names."""
        return storage.join(self.store, "scratch")

    @contextlib.contextmanager
    def scratch_folder(self) -> Iterator[str]:
        """A folder below `scratch`, removed afterwards. `prune` removes one that a kill has left."""
        folder = storage.join(self.scratch, uuid.uuid4().hex)
        try:
            yield folder
        finally:
            storage.remove(folder)

    @property
    def pipeline_root(self) -> str:
        return storage.join(self.root, "pipeline")

    @property
    def metadata(self) -> str:
        return storage.join(self.root, "metadata.sqlite")

    @property
    def runs(self) -> str:
        return storage.join(self.root, "runs")

    @property
    def experiments(self) -> str:
        return storage.join(self.root, _EXPERIMENTS)

    def run(self, run_id: str) -> str:
        return storage.join(self.runs, run_id)

    def report(self, run_id: str) -> str:
        return storage.join(self.run(run_id), "report.html")

    def summary(self, run_id: str) -> str:
        return storage.join(self.run(run_id), "summary.json")

    def log(self, run_id: str) -> str:
        return storage.join(self.run(run_id), "run.log")

    def require_own(self) -> None:
        """Refuses a folder that clickrank has not used yet, if it holds a name that clickrank would write."""
        names = storage.children(self.root)
        if "run.lock" in names or ("config.yaml" in names and self.may_replace_config()):
            return
        if any(re.fullmatch(r"\d{6}\.json", name) for name in storage.children(self.ledger)):
            return
        if any(self._is_a_run(name) for name in storage.children(self.runs)):
            return
        paths = {
            name: storage.join(self.root, name) for name in names if name in set(_OWN_NAMES) - {_EXPERIMENTS}
        }
        if taken := [name for name, path in paths.items() if storage.is_file(path) or storage.children(path)]:
            raise InputError(
                f"{self.root} is no work folder, and holds {', '.join(taken)}, which clickrank would use for "
                f"its own files. Choose another --workdir, such as a new folder inside it."
            )

    def may_replace_config(self) -> bool:
        """Whether `config.yaml` is absent, empty or written by clickrank."""
        text = storage.read_bytes(self.config) if storage.is_file(self.config) else b""
        return CONFIG_HEADING.startswith(text) or is_saved_config(text)

    def tfx_artifacts(self) -> list[str]:
        """The folders below `pipeline` that a runner made: for each TFX component, or for cloud jobs."""
        folders = (storage.join(self.pipeline_root, name) for name in storage.children(self.pipeline_root))
        signs = re.compile(r"(^|/)(\.system|ExampleGen_-?\d+)$")
        return [
            folder
            for folder in folders
            for names in [storage.children(folder)]
            if any(map(signs.search, names))
            or (folder.rpartition("/")[2].isdecimal() and any(map(signs.search, _below(folder, names))))
        ]

    def _is_a_run(self, name: str) -> bool:
        if re.fullmatch(r"\d{8}-\d{6}-[0-9a-f]{6}", name):
            return True
        return storage.is_file(self.summary(name)) and b'"run_id"' in storage.read_bytes(self.summary(name))


def is_saved_config(text: bytes) -> bool:
    """Whether clickrank wrote this config for a work folder."""
    return text.startswith(CONFIG_HEADING) or saved_without_heading(text)


def _below(folder: str, names: list[str]) -> list[str]:
    return [child for name in names[:1] for child in storage.children(storage.join(folder, name))]


def outside_work_folders(files: list[str]) -> list[str]:
    """`files`, less what clickrank keeps in any work folder among them."""
    roots = {match[1] for match in map(_SIGN_OF_USE.fullmatch, files) if match}
    own = tuple(f"{root}/{name}/" for root in roots for name in _OWN_NAMES)
    return [uri for uri in files if not f"{uri}/".startswith(own)]
