"""A temporary work folder that starts with the real one's store, and so needs none of its locks."""

import contextlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass

from clickrank import storage
from clickrank.config import Config
from clickrank.storage import store
from clickrank.storage.locks import BusyError, exclusive
from clickrank.storage.workdir import Workdir

_PREFIX = "clickrank-scratch-"
_SECONDS_TO_LOCK = 60


@dataclass(frozen=True)
class Scratch:
    folder: str
    real: Workdir

    def config(self, config: Config) -> Config:
        """The config in this folder, with no webhook, cloud or override."""
        return config.model_copy(
            update={
                "workdir": self.folder,
                "vertex": None,
                "beam": config.beam.model_copy(update={"dask": None}),
                "release": config.release.model_copy(update={"serving_dir": None, "webhook": None}),
                "gate": config.gate.model_copy(update={"override": None}),
            }
        )

    def below(self, name: str) -> "Scratch":
        """Another work folder, which goes when this one does."""
        return Scratch(storage.join(self.folder, name), self.real)

    def link_store(self, *sections: str) -> None:
        """Hard-links the sealed entries of these sections of the real store, and its records of files.

        No file of an entry is ever written in place. One that `prune` takes meanwhile leaves a broken seal
        here, and is made again.
        """
        if not storage.contains(self.real.store, self.folder):
            return
        entries = [os.path.join(self.real.store, name) for name in ("files", "side_tables")]
        for section in sections:
            for folder, below, names in os.walk(os.path.join(self.real.store, section)):
                if store.SEAL in names:
                    entries.append(folder)
                    below.clear()
        for entry in entries:
            target = os.path.join(Workdir(self.folder).store, os.path.relpath(entry, self.real.store))
            with contextlib.suppress(OSError):
                shutil.copytree(entry, target, copy_function=os.link)

    def copy_verdicts(self) -> None:
        """Takes over which periods are quarantined."""
        ledgers = (self.real.ledger, Workdir(self.folder).ledger)
        source, target = (storage.join(ledger, "periods") for ledger in ledgers)
        names = [name for name in storage.children(source) if name.endswith(".json")]
        storage.copy_files({storage.join(source, name): storage.join(target, name) for name in names})


@contextlib.contextmanager
def open_scratch(workdir: str) -> Iterator[Scratch]:
    """Inside the work folder's store, where links can reach. Without one, in the temporary folder."""
    real = Workdir(workdir)
    inside = storage.can(workdir).link and storage.children(real.runs) and os.access(real.store, os.W_OK)
    if inside:
        _remove_abandoned(real.store)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, dir=real.store if inside else None) as folder,
        exclusive(folder),
    ):
        yield Scratch(folder, real)


def with_window(config: Config, **changes: object) -> Config:
    return config.model_copy(update={"window": config.window.model_copy(update=changes)})


def _remove_abandoned(parent: str) -> None:
    """Those of killed commands. One that is at work holds its folder's lock."""
    for name in filter(re.compile(_PREFIX + r"\w{8}").fullmatch, storage.children(parent)):
        folder = storage.join(parent, name)
        with contextlib.suppress(BusyError, OSError):
            if time.time() - os.path.getmtime(folder) > _SECONDS_TO_LOCK:
                with exclusive(folder):
                    storage.remove(folder)
