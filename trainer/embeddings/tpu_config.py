"""The table, feature and SparseCore configs that TFRS's TPU embedding layers take."""

from typing import Any

import tensorflow as tf
import tf_keras as keras

from clickrank.config.model import PerTable, for_each_table, largest
from clickrank.schema.feature_spec import Feature
from trainer.embeddings.interface import TableGroup

_api = tf.tpu.experimental.embedding


def feature_key(feature: Feature) -> str:
    """A column's name may be any text, which TensorFlow would refuse."""
    return f"feature_{feature.start:05}"


def feature_configs(part: TableGroup) -> dict[str, Any]:
    names = _table_names(part)
    return {
        feature_key(feature): _api.FeatureConfig(
            table=_api.TableConfig(
                vocabulary_size=part.spec.table(feature.table).rows,
                dim=part.widths[feature.table],
                initializer=keras.initializers.TruncatedNormal(stddev=part.stddevs[feature.table]),
                combiner=feature.combiner,
                name=names[feature.table],
            ),
            output_shape=[part.replica_batch],
            name=feature_key(feature),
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
    tokens = [table.name for table in part.spec.tables if table.kind != "buckets"]
    given = dict(zip(tokens, for_each_table(setting, len(tokens)), strict=True))
    names = _table_names(part)
    return {names[table]: given.get(table, largest(setting)) for table in part.widths}
