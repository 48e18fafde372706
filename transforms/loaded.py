"""SavedModels from any URI."""

import functools
import gc
import threading
import weakref
from typing import Any

import tensorflow as tf
from tensorflow.python.eager.context import eager_mode

from clickrank import storage
from clickrank.errors import ClickrankError
from clickrank.storage import store

LARGE_BYTES = 1 << 30
_loading = threading.Lock()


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


def load_shared(folder: str, *, alone_if_large: bool = False) -> Any:
    """Loads once for all threads of a Beam worker. `alone_if_large` first drops the models that it holds."""
    with _loading:
        return _load_version(
            folder, storage.stat(storage.join(folder, "saved_model.pb")).stamp, alone_if_large
        )


@functools.lru_cache(maxsize=4)
def _load_version(folder: str, _stamp: str, alone_if_large: bool) -> Any:
    if alone_if_large and is_large(folder):
        release_shared()
        gc.collect()  # A loaded model's parts refer to each other.
    return load(folder)


def release_shared() -> None:
    _load_version.cache_clear()
