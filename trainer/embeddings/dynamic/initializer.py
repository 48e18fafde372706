"""Where a new row starts."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tf_keras as keras

from clickrank.config.dynamic import DynamicTable
from clickrank.errors import ConfigError

Initializer = float | Callable[[tuple[int, int]], Any]
"""A number, or a Keras initializer or other callable that is given a shape (rows, width)."""

POOL_ROWS = 8191


def configured(settings: DynamicTable, stddev: float, seed: int) -> Initializer:
    """The initializer that the settings name; by default, that of a static table with this deviation."""
    name, args = settings.initializer, dict(settings.initializer_args)
    if name is None:
        name, args = "truncated_normal", {"stddev": stddev}
    if not isinstance(name, str):
        return name
    seeded = {} if name in ("zeros", "ones") else {"seed": seed % (1 << 31)}
    return keras.initializers.get({"class_name": name, "config": args | seeded})


def start_pool(initializer: Initializer, width: int, table: str) -> np.ndarray:
    """The float32 [POOL_ROWS, width] rows from which an id's key picks its start.

    Drawing them once lets any Python callable serve inside a traced step, and gives an id the same start
    whenever it arrives, so a resumed run repeats an unbroken one.
    """
    shape = (POOL_ROWS, width)
    rows = np.asarray(initializer(shape) if callable(initializer) else initializer, np.float32)
    if rows.shape not in ((), (width,), (1, width), shape):
        raise ConfigError(
            f"dynamic table {table!r}: an initializer must give a number, one row of width {width}, or the "
            f"shape that it is asked for, {shape}; received shape {rows.shape}."
        )
    if not np.isfinite(rows).all():
        raise ConfigError(f"dynamic table {table!r}: the initializer must give finite float32 numbers.")
    return np.broadcast_to(rows, shape)
