"""The table, feature and SparseCore configs that TFRS's TPU embedding layers take."""

from typing import Any

import tensorflow as tf
import tf_keras as keras

from clickrank.config.model import PerTable, for_each_table, largest
from clickrank.config.model_rules import token_tables
from clickrank.schema.feature_spec import Feature
from trainer.embeddings.interface import TableGroup

_api = tf.tpu.experimental.embedding


def feature_key(feature: Feature) -> str:
    """A column's name may be any text, which TensorFlow would refuse."""
    return f"feature_{feature.start:05}"


def feature_configs(part: TableGroup) -> dict[str, Any]:
    """A table has one combiner. If its features differ in theirs it sums, and the caller divides."""
    names = _table_names(part)
    summed = {feature.table for feature in part.features if feature.combiner == "sum"}
    tables = {
        name: _api.TableConfig(
            vocabulary_size=part.spec.table(name).rows,
            dim=width,
            initializer=keras.initializers.TruncatedNormal(stddev=part.stddevs[name]),
            combiner="sum" if name in summed else "mean",
            name=names[name],
        )
        for name, width in part.widths.items()
    }
    return {
        feature_key(feature): _api.FeatureConfig(
            table=tables[feature.table], output_shape=[part.replica_batch], name=feature_key(feature)
        )
        for feature in part.features
    }


def sparse_core_config(part: TableGroup) -> Any:
    """None unless the limits are set."""
    limits = part.config.model.sparse_core
    if not (limits.max_ids_per_table and limits.max_unique_ids_per_table):
        return None
    return _api.SparseCoreEmbeddingConfig(
        disable_table_stacking=False,
        max_ids_per_chip_per_sample=limits.max_ids_per_chip_per_sample,
        max_ids_per_table=_by_table(part, limits.max_ids_per_table),
        max_unique_ids_per_table=_by_table(part, limits.max_unique_ids_per_table),
        allow_id_dropping=limits.allow_id_dropping,
        initialize_tables_on_host=limits.initialize_tables_on_host,
    )


def _table_names(part: TableGroup) -> dict[str, str]:
    return {table.name: f"table_{at:03}" for at, table in enumerate(part.spec.tables)}


def _by_table(part: TableGroup, setting: PerTable) -> dict[str, int]:
    tokens = token_tables(part.config)
    given = dict(zip(tokens, for_each_table(setting, len(tokens)), strict=True))
    names = _table_names(part)
    return {names[table]: given.get(table, largest(setting)) for table in part.widths}
