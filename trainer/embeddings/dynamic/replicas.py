"""Dynamic tables under a distribution strategy.

A hash table cannot be mirrored. Each worker keeps one whole copy in host memory, and steps it with the keys
and gradients of the global batch, so all copies admit, train and evict alike.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import tensorflow as tf

Result = TypeVar("Result")


def on_the_host(build: Callable[[], Result]) -> Result:
    """Builds plain variables even in a strategy's scope, which can be left only by leaving its thread."""

    def on_cpu() -> Result:
        with tf.device("CPU:0"):
            return build()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(on_cpu).result()


def with_global_batch(function: Callable[[Any], Result], share: Any) -> Result:
    """Called in each replica with its rows. Calls `function` once a worker, with the rows of all replicas."""
    context = tf.distribute.get_replica_context()
    if context.num_replicas_in_sync == 1:
        return function(share)

    def gathered(strategy: tf.distribute.Strategy, shares: Any) -> Result:
        return function(tf.nest.map_structure(lambda rows: strategy.gather(rows, axis=0), shares))

    return context.merge_call(gathered, (share,))


def own_share(rows: tf.Tensor) -> tf.Tensor:
    """This replica's rows of the global batch, which training shares out equally."""
    context = tf.distribute.get_replica_context()
    if context.num_replicas_in_sync == 1:
        return rows
    shares = tf.reshape(rows, [context.num_replicas_in_sync, -1, rows.shape[1]])
    return shares[context.replica_id_in_sync_group]
