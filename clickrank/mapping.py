"""How work on many files is spread. A runner supplies a `Map`: on Beam, or in this thread."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

T = TypeVar("T")


class Stage(NamedTuple):
    """Calls `work(item, *arguments)` for each item, for the files that it writes."""

    work: Callable[..., Any]
    items: Sequence[Any]
    arguments: tuple[Any, ...] = ()


class Map(Protocol):
    def __call__(
        self, work: Callable[..., T], items: Sequence[Any], *arguments: Any, after: Sequence[Stage] = ()
    ) -> list[T]:
        """The results of `work(item, *arguments)`, in the items' order, once the stages `after` are done.

        `work` is a function at the top of a module. An item names a file range or a partition, and neither it
        nor a result holds rows. A runner may repeat any item, so `work` must write the same files each time.
        """


def inline(
    work: Callable[..., T], items: Sequence[Any], *arguments: Any, after: Sequence[Stage] = ()
) -> list[T]:
    """The `Map` that works in this thread."""
    for stage in after:
        inline(stage.work, stage.items, *stage.arguments)
    return [work(item, *arguments) for item in items]


@dataclass(frozen=True)
class Threads:
    """The `Map` that works in threads of this process. It spares the 0.2 s that a Beam pipeline takes."""

    count: int

    def __call__(
        self, work: Callable[..., T], items: Sequence[Any], *arguments: Any, after: Sequence[Stage] = ()
    ) -> list[T]:
        for stage in after:
            self(stage.work, stage.items, *stage.arguments)
        with ThreadPoolExecutor(self.count) as pool:
            return list(pool.map(lambda item: work(item, *arguments), items))
