"""Shows a run's steps on stderr: a progress bar on a terminal, and one line for each step anywhere."""

import sys

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from clickrank.progress import Listener, log


class StepDisplay(Listener):
    def __init__(self) -> None:
        self.step: str | None = None
        self._console = Console(file=sys.stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not sys.stderr.isatty(),
        )
        self._task = self._bar.add_task("Starting", total=None)
        self._bar.start()

    def close(self) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def step_started(self, name: str) -> None:
        self.step = name
        log.info("%s started", name)
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(name, total=None)

    def step_ended(self, name: str, seconds: float, note: str) -> None:
        self.step = None
        self.message(f"{name:<11}{seconds:7.1f} s  {note}")

    def advanced(self, done: int, total: int | None, text: str) -> None:
        self._bar.update(self._task, completed=done, total=total, description=f"{self.step}: {text}")

    def message(self, text: str) -> None:
        super().message(text)
        self._console.print(text)
