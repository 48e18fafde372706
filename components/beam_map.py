"""The `Map` that runs on Beam."""

import contextlib
import hmac
import pickle
import secrets
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import apache_beam as beam

from clickrank import storage
from clickrank.errors import ClickrankError
from clickrank.mapping import Stage
from clickrank.storage.workdir import Workdir
from components.beam_options import for_each, is_local, run_beam

T = TypeVar("T")


@dataclass(frozen=True)
class BeamMap:
    args: list[str]
    workdir: Workdir

    def __call__(
        self, work: Callable[..., T], items: Sequence[Any], *arguments: Any, after: Sequence[Stage] = ()
    ) -> list[T]:
        """All stages run in one pipeline, which on Dataflow is one job."""
        if not items:
            return []
        # The results come back as a pickle in a file, so it is signed with a key that is never stored there.
        key, done = secrets.token_bytes(32), None
        with self._results_folder() as folder:
            uri = storage.join(folder, "results")
            with run_beam(self.args) as pipeline:
                for at, (earlier, own, given) in enumerate(stage for stage in after if stage.items):
                    done = for_each(pipeline, f"{at} {earlier.__name__}", own, earlier, *given, after=done)
                results = for_each(
                    pipeline, work.__name__, list(enumerate(items)), _numbered, work, arguments, after=done
                )
                _ = results | "Gather" >> beam.GroupByKey() | "Write" >> beam.Map(_write, uri, key)
            signed = storage.read_bytes(uri)
        if not hmac.compare_digest(signed[:32], hmac.digest(key, signed[32:], "sha256")):
            raise ClickrankError(f"{uri} was changed during the run. Run the same command again.")
        numbered = dict(map(pickle.loads, pickle.loads(signed[32:])))
        return [numbered[number] for number in range(len(items))]

    def _results_folder(self) -> contextlib.AbstractContextManager[str]:
        return (
            tempfile.TemporaryDirectory(prefix="clickrank-")
            if is_local(self.args)
            else self.workdir.scratch_folder()
        )


def _numbered(
    item: tuple[int, Any], work: Callable[..., Any], arguments: tuple[Any, ...]
) -> tuple[int, bytes]:
    return 0, pickle.dumps((item[0], work(item[1], *arguments)))


def _write(gathered: tuple[int, Iterable[bytes]], uri: str, key: bytes) -> None:
    content = pickle.dumps(list(gathered[1]))
    storage.write_bytes(uri, hmac.digest(key, content, "sha256") + content)
