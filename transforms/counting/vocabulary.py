"""Picks each table's vocabulary from the window's counts, and writes it for people and for the graph."""

import io
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.csv

from clickrank import storage
from clickrank.schema.feature_spec import keys_uri
from clickrank.storage.parquet import read_table, write_table
from transforms.counting.tokens import SCHEMA, DayCounts, add_counts
from transforms.keys import vocabulary_markers


@dataclass(frozen=True)
class Shortlists:
    """For each partition of the keys, the tokens that may enter a vocabulary."""

    folder: str
    days: list[DayCounts]
    min_counts: list[int]
    top_ks: list[int]

    @property
    def partitions(self) -> int:
        return max((day.partitions for day in self.days), default=0)

    def draw_up(self, partition: int) -> None:
        counts = add_counts(day.read(partition, self.partitions) for day in self.days)
        enough = counts["count"].to_numpy() >= np.array(self.min_counts)[counts["column"].to_numpy()]
        write_table(pa.concat_tables(self._best(counts.filter(enough))), self._file(partition))

    def vocabularies(self) -> list[pa.Table]:
        """For each counted table: its tokens, commonest first. Holds little more than they do."""
        kept = [SCHEMA.empty_table()]
        for partition in range(self.partitions):
            kept.append(read_table(self._file(partition)))
            if sum(map(len, kept)) > 2 * len(kept[0]) + 1_000_000:
                kept = [pa.concat_tables(self._best(pa.concat_tables(kept)))]
        return self._best(pa.concat_tables(kept))

    def _best(self, counts: pa.Table) -> list[pa.Table]:
        columns = counts["column"].to_numpy()
        order = np.lexsort((counts["key"].to_numpy(), -counts["count"].to_numpy(), columns))
        starts = np.searchsorted(columns[order], np.arange(len(self.top_ks) + 1))
        return [counts.take(order[starts[at] : starts[at + 1]][:most]) for at, most in enumerate(self.top_ks)]

    def _file(self, partition: int) -> str:
        return storage.join(self.folder, f"{partition}.parquet")


def save_vocabulary(vocabulary: pa.Table, features_dir: str, table_index: int) -> None:
    keys = io.BytesIO()
    np.save(keys, vocabulary["key"].to_numpy())
    storage.write_bytes(keys_uri(features_dir, table_index), keys.getvalue())
    write_table(vocabulary.select(["token", "count"]), tokens_uri(features_dir, table_index))


def tokens_uri(features_dir: str, table_index: int) -> str:
    return storage.join(features_dir, f"vocabulary-{table_index}.parquet")


def write_lookup_file(vocabularies: list[pa.Table], path: str) -> None:
    """The graph's asset: the keys of all columns, one a line. An asset is free of a graph's 2 GB limit."""
    markers = vocabulary_markers(len(vocabularies))
    sections = (
        np.append(marker, tokens["key"].to_numpy())
        for marker, tokens in zip(markers, vocabularies, strict=False)
    )
    keys = pa.table({"key": np.concatenate([*sections, markers[-1:]])})
    pyarrow.csv.write_csv(keys, path, pyarrow.csv.WriteOptions(include_header=False))
