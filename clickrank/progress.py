"""How work in this process tells a front end where it stands. Without a listener it costs nothing."""

import contextlib
import logging
import sys
import threading
from collections.abc import Iterator

log = logging.getLogger("clickrank")
log.setLevel(logging.INFO)


class Listener:
    """Only logs messages; a front end overrides what it shows. Calls may come from any thread."""

    def step_started(self, name: str) -> None: ...

    def step_ended(self, name: str, seconds: float, note: str) -> None: ...

    def advanced(self, done: int, total: int | None, text: str) -> None: ...

    def message(self, text: str) -> None:
        log.info("%s", text)


class Printer(Listener):
    def message(self, text: str) -> None:
        print(text, file=sys.stderr)


_listeners = [Listener()]


def current() -> Listener:
    return _listeners[-1]


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


class _Meter:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._done, self._total, self._text = 0, 0, ""

    def begin(self, total: int, text: str) -> None:
        self._done, self._total, self._text = 0, total, text
        self.add(0)

    def add(self, amount: int) -> None:
        with self._lock:
            self._done += amount
            current().advanced(self._done, self._total, self._text)


meter = _Meter()
"""Adds up the work of a Beam stage's threads. Workers in other processes go uncounted."""
