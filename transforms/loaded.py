"""SavedModels from any URI."""

import gc
import threading
import weakref
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.eager.context import eager_mode

from clickrank import storage
from clickrank.errors import ClickrankError
from clickrank.storage import store

LARGE_BYTES = 1 << 30
_MOST_SHARED = 4
_loading = threading.RLock()
_shared: dict[tuple[str, object, str], Any] = {}
"""The least recently used comes first."""


def load(folder: str) -> Any:
    try:
        with storage.downloaded(folder) as local:
            if changed := store.changed_files(local):
                raise ValueError(f"{changed[0]} is damaged: its checksum has changed since the export")
            model = tf.saved_model.load(local)
    except Exception as error:  # A damaged file gives any kind of error.
        # An op's error starts with the stack that made the op, and ends with the cause and the node.
        lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [type(error).__name__]
        cause = " ".join(lines[-2:]) if isinstance(error, tf.errors.OpError) else lines[0]
        raise ClickrankError(f"{folder} cannot be loaded: {cause[:300]}") from error
    # TensorFlow keeps a lookup table until the process ends, so a server would keep every day's vocabulary.
    parts = tf.train.TrackableView(model).descendants()
    tables = [
        part.resource_handle
        for part in parts
        if isinstance(part, tf.saved_model.experimental.TrackableResource)
    ]
    weakref.finalize(model, _destroy, tables).atexit = False
    return model


def _destroy(tables: list[tf.Tensor]) -> None:
    with eager_mode():  # The collector may run while a graph is being built. `tf.init_scope` may stay in it.
        for table in tables:
            tf.raw_ops.DestroyResourceOp(resource=table)


def is_large(folder: str) -> bool:
    """Whether a worker should hold no other model beside this one."""
    return sum(storage.walk(folder).values()) > LARGE_BYTES


def load_shared(folder: str, make: Callable[[str], Any] = load, *, alone_if_large: bool = False) -> Any:
    """`make(folder)`, once for all threads of a worker. `alone_if_large` first drops the others."""
    key = folder, make, storage.stat(storage.join(folder, "saved_model.pb")).stamp
    with _loading:
        if key not in _shared and alone_if_large and is_large(folder):
            _shared.clear()
            gc.collect()  # A loaded model's parts refer to each other.
        _shared[key] = _shared.pop(key) if key in _shared else make(folder)
        if len(_shared) > _MOST_SHARED:
            del _shared[next(iter(_shared))]
        return _shared[key]


def release_shared(below: str = "") -> None:
    """Drops those in a folder, or all."""
    with _loading:
        for key in [key for key in _shared if key[0].startswith(below)]:
            del _shared[key]
