"""TensorFlow Serving's layout: a folder of numbered SavedModels, each whole or absent."""

import contextlib
import errno
import os
import uuid
from collections.abc import Callable
from dataclasses import dataclass

from clickrank import storage
from clickrank.errors import ClickrankError, InputError
from clickrank.storage import store
from clickrank.storage.local import flush

_GRAPH = "saved_model.pb"
_CHECKSUMS = "variables/variables.index"


def is_copy(folder: str, model_dir: str | None) -> bool:
    """Whether `folder` holds nothing but a copy of the archived `model_dir`. Either may be damaged or gone.

    A sealed folder is a model of clickrank's. Its seal tells which, or else the index of its weights. In any
    other folder, each file must start as the archive's does.
    """

    def agree(name: str) -> bool:
        if not (model_dir and storage.is_file(storage.join(model_dir, name))):
            return store.SEAL in names
        with (
            storage.open_read(storage.join(folder, name)) as a,
            storage.open_read(storage.join(model_dir, name)) as b,
        ):
            shorter, longer = sorted((a.read(1 << 20), b.read(1 << 20)), key=len)
        return longer.startswith(shorter)

    try:
        if model_dir and (sealed := store.checksums(folder)) and sealed == store.checksums(model_dir):
            return True
        names = storage.walk(folder).keys()
        return not storage.is_file(folder) and all(
            map(agree, names & {_CHECKSUMS} if store.SEAL in names else names)
        )
    except FileNotFoundError:  # A broken link, or a folder that is being withdrawn.
        return False


@dataclass(frozen=True)
class ServingFolder:
    """Sees, replaces and removes only the versions that `is_ours`."""

    root: str
    is_ours: Callable[[int], bool]

    def path(self, version: int) -> str:
        return storage.join(self.root, str(version))

    def has(self, version: int) -> bool:
        return storage.is_file(storage.join(self.path(version), _GRAPH)) and self.is_ours(version)

    def is_whole(self, version: int) -> bool:
        return store.is_whole(self.path(version)) and self.is_ours(version)

    def versions(self) -> list[int]:
        return sorted(int(name) for name in self._numbered() if not self._is_foreign(name))

    def refuse_foreign(self, lowest: int) -> None:
        """Raises `InputError` for an entry that is not ours, and is numbered `lowest` or higher."""
        remedy = "Move it away, or give this work folder its own release.serving_dir."
        if storage.is_file(self.root):
            raise InputError(f"{self.root} is a file, and the serving folder belongs there. {remedy}")
        for name in self._numbered():
            if int(name) >= lowest and self._is_foreign(name):
                raise InputError(
                    f"{storage.join(self.root, name)} is not in this work folder's ledger. {remedy}"
                )

    def _numbered(self) -> list[str]:
        return [name for name in storage.children(self.root) if name.isdecimal()]

    def _is_foreign(self, name: str) -> bool:
        return name != str(int(name)) or not self.is_ours(int(name))

    def publish(self, model_dir: str, version: int) -> None:
        target = self.path(version)
        self.refuse_foreign(version)
        if not storage.can(target).rename:
            # An object store has no rename. TensorFlow Serving sees the folder once one file is whole, and
            # gives up on it after five minutes. So the largest file goes first, and the graph last.
            sizes = storage.walk(model_dir)
            names = sorted(sizes.keys() - {_GRAPH}, key=sizes.__getitem__, reverse=True)
            for group in (names[:1], names[1:], [_GRAPH]):
                storage.copy_files({storage.join(model_dir, n): storage.join(target, n) for n in group})
            return
        draft = self._draft()
        try:
            storage.copy_tree(model_dir, draft)
            if not store.is_whole(draft):
                raise ClickrankError(f"{model_dir} changed while it was copied. Run the command again.")
            for folder, _, names in os.walk(draft):
                for name in (*names, "."):
                    flush(os.path.join(folder, name))
            os.makedirs(self.root, exist_ok=True)
            if os.path.exists(target) and not self.is_whole(version):
                self.withdraw(version)
            try:
                os.rename(draft, target)
            except OSError:
                if not self.is_whole(version):  # Otherwise a peer has published it.
                    raise
            flush(self.root)
        finally:
            storage.remove(draft)

    def withdraw(self, version: int) -> None:
        if not self.is_ours(version):
            return
        target = self.path(version)
        if not storage.can(target).rename:
            storage.remove(storage.join(target, _GRAPH))
        else:
            target = self._draft()
            with contextlib.suppress(FileNotFoundError):
                os.rename(self.path(version), target)
        storage.remove(target)

    def drafts(self) -> list[str]:
        """What killed pushes have left behind."""
        if not storage.can(self.root).rename:
            return []
        parent, prefix = self._draft_place()
        return [os.path.join(parent, name) for name in storage.children(parent) if name.startswith(prefix)]

    def _draft(self) -> str:
        parent, prefix = self._draft_place()
        return os.path.join(parent, prefix + uuid.uuid4().hex)

    def _draft_place(self) -> tuple[str, str]:
        """Beside the folder if a rename can come from there, so that it never holds a partial model."""
        root = os.path.realpath(self.root)
        parent, name = os.path.split(root)
        beside = not _is_mount(root) and (os.access(parent, os.W_OK) or not os.path.exists(parent))
        return (parent if beside else root), f".{name}.draft-"


def _is_mount(folder: str) -> bool:
    """`ismount` misses a bind mount within one file system, such as a container's volume.

    A rename out of one is refused before its source is even looked for.
    """
    absent = uuid.uuid4().hex
    try:
        os.rename(os.path.join(folder, absent), os.path.join(os.path.dirname(folder), absent))
    except OSError as error:
        if error.errno == errno.EXDEV:
            return True
    return os.path.ismount(folder)
