"""What the model asks of its embedding tables, whichever back end holds them.

A model has up to two parts that read tables: the deep part's embeddings, and the linear part, which is
the same thing with rows of width one that start at zero. Each part has one back end for its static
tables and one for its dynamic tables.
"""

import abc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import tensorflow as tf

from clickrank.config import Config
from clickrank.config.optimizer import SparseOptimizerConfig
from clickrank.schema.batch import Batch
from clickrank.schema.feature_spec import Feature, FeatureSpec
from trainer.optimizers.pace import Pace

RowSources = Mapping[str, np.ndarray]
"""By static table: for each of its first rows, the row of the earlier model's table to start from."""


@dataclass(frozen=True)
class TableGroup:
    """What a back end is built from."""

    name: Literal["embeddings", "linear"]
    config: Config
    spec: FeatureSpec
    features: Sequence[Feature]
    """Those that this back end serves."""
    widths: Mapping[str, int]
    """By table."""
    stddevs: Mapping[str, float]
    """By table: the deviation of its truncated-normal start. Zero for the linear part."""
    optimizer: SparseOptimizerConfig
    new_optimizer: Callable[[], tf.keras.optimizers.legacy.Optimizer] | None
    """Builds `optimizer` with this run's rate and schedule. None when the model is only to be served."""
    replica_batch: int = 1
    """Rows that one replica sees in a step."""
    pace: Pace | None = None
    copies: Mapping[str, str] = field(default_factory=dict)
    """The tables that only this group has, each with the shared table whose rows it mirrors."""
    is_blank: bool = False
    """Whether a checkpoint will fill the tables, so that no time need go into a random start."""


class Lookup(NamedTuple):
    """The forward half of a training step."""

    values: tf.Tensor
    """float32 [B, sum(widths)]: each feature's pooled row, side by side."""
    sources: list[Any]
    """The tensors or variables whose gradients `update` needs."""
    fetched: Any = None
    """Whatever else `update` needs, so that it looks nothing up again."""


class Embeddings(tf.Module, abc.ABC):
    """A set of tables with their optimizer.

    All state exists once `build` returns, and a `tf.train.Checkpoint` of the object holds it.
    One built without an optimizer restores from the checkpoint of one built with it.
    Steps are traced without AutoGraph, so control flow on tensors uses `tf.cond` and `tf.while_loop`.
    """

    widths: Sequence[int]
    """Of each feature's share of the values, in their order there. It depends on the `TableGroup` alone."""

    @staticmethod
    @abc.abstractmethod
    def estimate_bytes(part: TableGroup) -> int:
        """The memory that tables and optimizer state will need. Allocates nothing."""

    def build(self) -> None:
        """Creates the state that must wait until any checkpoint has been attached."""

    def prepare(self, batch: Batch) -> Batch:
        """Adds columns to a batch on the host, before it reaches `lookup` or `read`."""
        return batch

    @abc.abstractmethod
    def lookup(self, batch: Batch, tape: tf.GradientTape) -> Lookup:
        """Reads the rows for a training step, while `tape` records. Watches its own sources."""

    @abc.abstractmethod
    def update(self, lookup: Lookup, gradients: Sequence[Any]) -> None:
        """Applies the gradients of `lookup.sources`. Called once a step, in each replica."""

    @abc.abstractmethod
    def read(self, batch: Batch) -> tf.Tensor:
        """The values for evaluation. Changes nothing."""

    def maintain(self) -> None:
        """Housekeeping. Called eagerly between groups of steps, and after the last one."""

    @abc.abstractmethod
    def carry_over(
        self, previous: "Embeddings | None", sources: RowSources, *, steps: int = 0, seeded: str | None = None
    ) -> None:
        """Takes the rows and optimizer state of an earlier model's back end, if it had one. Eager.

        Static rows without a source, and the entries that a wider table gains, start at zero.

        Args:
            steps: The earlier model's, from which the optimizer of a new table counts on.
            seeded: A wider table whose new entries get the usual random start instead.
        """

    def shrink(self, factor: float) -> None:
        """Multiplies every learnt row. Eager."""
        for table in self.trained():
            table.assign(table * factor)

    def trained(self) -> list[tf.Variable]:
        """The variables that take gradients, and whose entries keep their meaning from step to step."""
        return []

    def rows_alone(self) -> "Embeddings":
        """The back end that holds the rows, if this object only pools what that one looks up."""
        return self

    @abc.abstractmethod
    def feature_order(self) -> list[Feature]:
        """The features, in the order of `widths`."""

    @abc.abstractmethod
    def serving(self, eight_bits: bool = False) -> tf.Module:
        """A module that maps a batch of any size to what `read` gives, with stock ops only.

        It tracks no optimizer state and no Keras layer. With `eight_bits` its rows are rounded.
        """

    @abc.abstractmethod
    def count_weights(self) -> tuple[int, int]:
        """The table entries that are exactly zero, and the entries in all. Eager."""

    def statistics(self) -> dict[str, dict[str, int]]:
        """For each table that grows: `size`, `admitted` and `evicted`. Eager."""
        return {}
