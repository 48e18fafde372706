"""SavedModels from any URI."""

import functools
import threading
from typing import Any

import tensorflow as tf

from clickrank import storage
from clickrank.errors import ClickrankError

_loading = threading.Lock()


def load(folder: str) -> Any:
    try:
        with storage.downloaded(folder) as local:
            return tf.saved_model.load(local)
    except Exception as error:  # A damaged file gives any kind of error.
        # An op's error starts with the stack that made the op, and ends with the cause and the node.
        lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [type(error).__name__]
        cause = " ".join(lines[-2:]) if isinstance(error, tf.errors.OpError) else lines[0]
        raise ClickrankError(f"{folder} cannot be loaded: {cause[:300]}") from error


def load_shared(folder: str) -> Any:
    """Loads once for all threads of a Beam worker."""
    with _loading:
        return _load_version(folder, storage.stat(storage.join(folder, "saved_model.pb")).stamp)


@functools.lru_cache(maxsize=2)
def _load_version(folder: str, _stamp: str) -> Any:
    return load(folder)


def release_shared() -> None:
    _load_version.cache_clear()
