"""The work of one Beam stage, which reaches the workers through a file.

In the job's graph, Beam would compress it with bzip2, and unpack it again for each worker and each pass.
"""

import functools
import hashlib
import pickle
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from apache_beam.internal.cloudpickle import cloudpickle

import clickrank
from clickrank import storage
from clickrank.errors import ClickrankError
from clickrank.runs import keys

_RUN_ON_WORKERS = (
    "clickrank",
    "clickrank_app/joining",
    "clickrank_app/scoring",
    "components",
    "clickrank_steps",
    "transforms",
)
_loading = threading.Lock()


@dataclass(frozen=True)
class WorkList:
    items: list[Any]
    work: Callable[..., Any]
    arguments: tuple[Any, ...]

    def run(self, number: int) -> Any:
        return self.work(self.items[number], *self.arguments)


@dataclass(frozen=True)
class StoredList:
    """A `WorkList` in a file. It is a pickle, so a worker loads only the very bytes that `digest` names."""

    uri: str
    digest: str
    build: str

    @classmethod
    def save(cls, work_list: WorkList, folder: str) -> Self:
        content = cloudpickle.dumps(work_list)
        digest = hashlib.sha256(content).hexdigest()
        storage.write_bytes(uri := storage.join(folder, digest[:24]), content)
        return cls(uri, digest, build())

    def run(self, number: int) -> Any:
        with _loading:
            work_list = _load(self)
        return work_list.run(number)


@functools.cache
def build() -> str:
    """clickrank's version, with a digest of the source and libraries that a worker's results depend on."""
    files = sorted(file for name in _RUN_ON_WORKERS for file in (keys.ROOT / name).rglob("*.py"))
    source = b"".join(file.read_bytes() for file in files) + keys.all_code().encode()
    return f"{clickrank.__version__} (build {hashlib.sha256(source).hexdigest()[:8]})"


def other_build(who: str, found: str, wanted: str) -> ClickrankError:
    return ClickrankError(
        f"{who} has clickrank {found}, and this run has {wanted}.\n"
        "Install the same release and pinned libraries everywhere, and start the workers again."
    )


def require_build(wanted: str) -> None:
    """For a worker to call before it loads any work."""
    if build() != wanted:
        raise other_build("A worker", build(), wanted)


@functools.lru_cache(maxsize=4)
def _load(stored: StoredList) -> WorkList:
    require_build(stored.build)
    try:
        content = storage.read_bytes(stored.uri)
    except OSError as error:
        raise ClickrankError(
            f"A worker cannot read the work folder: {error}.\nPut it in a bucket or on a shared disk, and "
            "give the workers the same endpoint and credentials as this run."
        ) from None
    if hashlib.sha256(content).hexdigest() != stored.digest:
        raise ClickrankError(f"{stored.uri} was changed during the run. Run the same command again.")
    return pickle.loads(content)
