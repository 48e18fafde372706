"""Keeps the frameworks' chatter off the terminal."""

import contextlib
import gc
import io
import logging
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any, NoReturn, TextIO

from clickrank.allocator import keep_freed_memory


@contextlib.contextmanager
def framework_noise_to(log_path: str | None, verbose: bool = False) -> Iterator[None]:
    """Sends native output, Python's logging and its warnings to a file, or nowhere.

    `sys.stdout` and `sys.stderr` still reach the user. With `verbose`, the noise goes to stderr.
    """
    before = sys.stdout, sys.stderr
    for stream in before:
        stream.flush()
    out, err = _duplicate(1), _duplicate(2)
    with _appending(log_path or os.devnull) as log:
        os.dup2(err.fileno() if verbose else log.fileno(), 1)
        os.dup2(1, 2)
        sys.stdout, sys.stderr = out, err
        handlers = [logging.StreamHandler(stream) for stream in ([log, err] if verbose else [log])]
        for handler in handlers:
            handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
            logging.root.addHandler(handler)
        logging.captureWarnings(True)
        logging.raiseExceptions = False  # A full disk must not bury the real error.
        hooks = threading.excepthook, sys.unraisablehook
        threading.excepthook = sys.unraisablehook = _log_uncaught
        try:
            yield
        finally:
            threading.excepthook, sys.unraisablehook = hooks
            for handler in handlers:
                logging.root.removeHandler(handler)
            for stream in (*before, out, err):
                with contextlib.suppress(OSError):
                    stream.flush()
            os.dup2(out.fileno(), 1)
            os.dup2(err.fileno(), 2)
            sys.stdout, sys.stderr = before


@contextlib.contextmanager
def loading_frameworks() -> Iterator[None]:
    """For the block that imports them: they print as they load, and keep the `sys.stderr` that they find.

    The collector rests meanwhile, and later skips what was loaded. That saves a tenth of the start-up.
    """
    keep_freed_memory()
    gc.disable()
    streams: Any = sys.__stdout__, sys.__stderr__
    try:
        with contextlib.redirect_stdout(streams[0]), contextlib.redirect_stderr(streams[1]):
            yield
    finally:
        gc.freeze()
        gc.enable()


def leave(exit_code: int) -> NoReturn:
    """Ends the process at once. The frameworks take seconds to unload, and print as they do."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(exit_code)


def _log_uncaught(fault: Any) -> None:
    """For threads and finalizers, whose tracebacks Python would print to `sys.stderr`."""
    details = fault.exc_type, fault.exc_value, fault.exc_traceback
    logging.getLogger(__name__).error("A fault in the background", exc_info=details)


@contextlib.contextmanager
def _appending(path: str) -> Iterator[TextIO]:
    """Unbuffered, so that a full disk leaves nothing to fail on when the log is closed."""
    with io.TextIOWrapper(io.FileIO(path, "a"), "utf-8", "replace", write_through=True) as log:
        yield log


def _duplicate(descriptor: int) -> TextIO:
    return os.fdopen(os.dup(descriptor), "w", buffering=1, errors="backslashreplace")
