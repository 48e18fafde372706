"""Stops a run promptly and quietly on Ctrl-C or SIGTERM."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator

import psutil

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_GRACE_SECONDS = 20


@contextlib.contextmanager
def on_interruption(last_words: Callable[[str], None]) -> Iterator[None]:
    """On a signal: ends the child processes, calls `last_words` with the signal's name, and exits.

    Nothing is unwound, since Beam's and TensorFlow's threads would hold that up or print tracebacks. All
    that a run writes is safe against a kill at any moment anyway. A thread of its own hears the signal,
    because Python runs a handler only when the main thread comes back from native code.
    """
    reader, writer = os.pipe()
    os.set_blocking(writer, False)

    def wait() -> None:
        while heard := os.read(reader, 1):
            if heard[0] in _SIGNALS:
                try:
                    name = signal.Signals(heard[0]).name
                    speaker = threading.Thread(target=_speak, args=(last_words, name))
                    speaker.start()
                    _kill_children()
                    speaker.join(_GRACE_SECONDS)
                    _kill_children()  # The run has gone on meanwhile, and may have started more.
                finally:
                    os._exit(128 + heard[0])

    handlers = {number: signal.signal(number, lambda *_: None) for number in _SIGNALS}
    before = signal.set_wakeup_fd(writer)
    listener = threading.Thread(target=wait, daemon=True)
    listener.start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(before)
        os.close(writer)
        listener.join()
        os.close(reader)
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _speak(last_words: Callable[[str], None], signal_name: str) -> None:
    with contextlib.suppress(Exception):  # The terminal or the disk may be gone, and no traceback would help.
        last_words(signal_name)


def _kill_children() -> None:
    """Stops each one first, so that it cannot start another that would then be missed."""
    stopped: set[psutil.Process] = set()
    while found := set(psutil.Process().children(recursive=True)) - stopped:
        for child in found:
            with contextlib.suppress(psutil.Error):
                child.suspend()
        stopped |= found
    for child in stopped:
        with contextlib.suppress(psutil.Error):
            child.kill()
