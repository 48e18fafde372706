"""How work in this process tells a front end where it stands. Without a listener it costs nothing."""

import contextlib
from collections.abc import Iterator


class Listener:
    """Hears nothing; a front end overrides what it shows. Calls may come from any thread."""

    def step_started(self, name: str) -> None: ...

    def step_ended(self, name: str, seconds: float, note: str) -> None: ...

    def advanced(self, done: int, total: int | None, text: str) -> None: ...

    def message(self, text: str) -> None: ...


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
