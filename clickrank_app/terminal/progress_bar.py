"""A progress bar for a command that makes one pass. It shows only on a terminal."""

import contextlib
from collections.abc import Iterator

from rich.console import Console
from rich.progress import Progress

from clickrank import progress


class _Bar(progress.Listener):
    def __init__(self, bar: Progress, title: str) -> None:
        self._bar, self._task = bar, bar.add_task(title, total=None)

    def advanced(self, done: int, total: int | None, text: str) -> None:
        self._bar.update(self._task, completed=done, total=total)


@contextlib.contextmanager
def progress_bar(title: str) -> Iterator[None]:
    console = Console(stderr=True)
    if not console.is_terminal:
        yield
        return
    with (
        Progress(console=console, transient=True, redirect_stdout=False) as bar,
        progress.listening(_Bar(bar, title)),
    ):
        yield
