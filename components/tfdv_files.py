"""Statistics, schema and anomalies in the formats that TensorFlow Data Validation loads."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import anomalies_pb2, schema_pb2, statistics_pb2

from clickrank import storage
from clickrank.config.data import DataConfig
from clickrank.judging.bins import BINS, by_frequency
from clickrank.judging.results import Check
from clickrank.logs.periods.rows import Rows
from clickrank.logs.periods.statistics import ColumnStatistics, add_up, values_of
from clickrank.schema.columns import NUMBER_KINDS

_SAMPLED_PERIODS = 24
_Feature = statistics_pb2.FeatureNameStatistics


def write_statistics(days: list[Rows], uri: str) -> None:
    """Counts and moments are exact. Medians, histograms and top values come from the days' samples."""
    rows = sum(day.rows for day in days)
    sample = pa.concat_tables(day.sample for day in days[-_SAMPLED_PERIODS:])
    result = statistics_pb2.DatasetFeatureStatisticsList()
    dataset = result.datasets.add(num_examples=rows)
    for name, exact in add_up([day.statistics for day in days]).items():
        values = values_of(sample[name])
        values = values.cast(pa.int64()) if pa.types.is_timestamp(values.type) else values
        feature = dataset.features.add(path={"step": [name]})
        if pa.types.is_string(values.type):
            feature.type, figures = _Feature.STRING, feature.string_stats
            _add_tokens(figures, values, exact)
        else:
            feature.type = _Feature.FLOAT if pa.types.is_floating(values.type) else _Feature.INT
            figures = feature.num_stats
            _add_numbers(figures, values.to_numpy(), exact)
        common = figures.common_stats
        common.num_non_missing, common.num_missing = exact.present, rows - exact.present
        common.tot_num_values, common.avg_num_values = exact.values, exact.values / max(exact.present, 1)
        common.min_num_values = min(exact.values, 1)
        common.max_num_values = math.ceil(common.avg_num_values)
        if pa.types.is_nested(sample[name].type):
            common.max_num_values = pc.max(pc.list_value_length(sample[name])).as_py() or 0
    storage.write_bytes(uri, result.SerializeToString())


def _add_numbers(
    figures: statistics_pb2.NumericStatistics, sample: np.ndarray, exact: ColumnStatistics
) -> None:
    if exact.minimum is None or exact.maximum is None:
        return
    figures.mean, figures.num_zeros = exact.total / exact.values, exact.zeros
    figures.std_dev = math.sqrt(max(exact.squares / exact.values - figures.mean**2, 0))
    figures.min, figures.max = exact.minimum, exact.maximum
    if sample.size:
        sample = sample.astype(np.float64)
        figures.median = np.median(sample)
        edges = np.linspace(exact.minimum, exact.maximum, 11)
        histogram = figures.histograms.add()
        for low, high, count in zip(edges, edges[1:], np.histogram(sample, edges)[0], strict=False):
            histogram.buckets.add(
                low_value=low, high_value=high, sample_count=count * exact.values / sample.size
            )


def _add_tokens(
    figures: statistics_pb2.StringStatistics, sample: pa.ChunkedArray, exact: ColumnStatistics
) -> None:
    if not len(sample):
        return
    figures.avg_length = pc.mean(pc.binary_length(sample)).as_py()
    tokens, counts = by_frequency(sample)
    for rank, token in enumerate(tokens[:BINS].to_pylist()):
        count = counts[rank] * exact.values / len(sample)
        figures.top_values.add(value=token, frequency=count)
        figures.rank_histogram.buckets.add(low_rank=rank, high_rank=rank, label=token, sample_count=count)


def write_schema(data: DataConfig, uri: str, *, as_tf_example: bool = False) -> None:
    """The types come from the config, never from the values."""
    types = {
        **dict.fromkeys(NUMBER_KINDS, schema_pb2.FLOAT),
        "time": schema_pb2.BYTES if as_tf_example else schema_pb2.INT,
    }
    schema = schema_pb2.Schema()
    for column in data.all_columns:
        if column.kind != "ignore":
            kind = schema_pb2.INT if column.is_binary else types.get(column.kind, schema_pb2.BYTES)
            feature = schema.feature.add(name=column.name, type=kind)
            if column.kind == "weight" or data.labels == [column]:
                feature.presence.min_fraction = 1
            if not column.is_list:
                feature.value_count.max = column.width
    storage.write_bytes(uri, text_format.MessageToString(schema).encode())


def write_anomalies(failed: list[Check], uri: str) -> None:
    anomalies = anomalies_pb2.Anomalies()
    for check in failed:
        info = anomalies.anomaly_info[check.subject]
        info.severity, info.short_description = anomalies_pb2.AnomalyInfo.ERROR, check.name
        info.description = f"{info.description} {check.message}".strip()
        info.reason.add(short_description=check.name, description=check.message)
    storage.write_bytes(uri, anomalies.SerializeToString())
