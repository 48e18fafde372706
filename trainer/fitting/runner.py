"""Runs many steps in one TensorFlow call, on any strategy."""

from collections.abc import Callable

import tensorflow as tf

from clickrank.schema.batch import Batch
from trainer.fitting.batches import Feed
from trainer.fitting.strategies import Cluster


class Runner:
    """Args:
    feed_of: Gives the input of the worker with this number.
    prepare: Runs on the host, on each batch.
    step: Runs on each replica, and gives a scalar.
    """

    def __init__(
        self,
        cluster: Cluster,
        feed_of: Callable[[int], Feed],
        prepare: Callable[[Batch], Batch] | None,
        step: Callable[[Batch], tf.Tensor],
    ) -> None:
        strategy = cluster.strategy
        self._feeds: list[Feed] = []

        def dataset(context: tf.distribute.InputContext) -> tf.data.Dataset:
            self._feeds.append(feed_of(context.input_pipeline_id))
            batches = self._feeds[-1].dataset()
            return batches.map(tf.autograph.experimental.do_not_convert(prepare)) if prepare else batches

        # A TPU's embedding engine takes its ids from the host.
        on_host = isinstance(strategy, tf.distribute.TPUStrategy)
        options = tf.distribute.InputOptions(experimental_fetch_to_device=not on_host)
        self._batches = iter(strategy.distribute_datasets_from_function(dataset, options))

        def run(batches: tf.data.Iterator, steps: tf.Tensor) -> tf.Tensor:
            def one(done: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                results = strategy.run(tf.autograph.experimental.do_not_convert(step), (next(batches),))
                return done + 1, total + strategy.reduce("SUM", results, axis=None)

            return tf.while_loop(lambda done, _: done < steps, one, (0, 0.0), parallel_iterations=1)[1]

        self._run = tf.function(run, autograph=False)
        self(0)

    def __call__(self, steps: int) -> float:
        """The sum of what the steps gave, which is the same on every worker."""
        try:
            return float(self._run(self._batches, tf.constant(steps)))
        except tf.errors.OpError:
            for feed in self._feeds:
                if feed.error:
                    raise feed.error from None
            raise

    def close(self) -> None:
        """Stops the thread that reads ahead, and frees its rows."""
        del self._batches
