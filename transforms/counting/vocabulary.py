"""Picks each table's vocabulary from the window's counts, and stores it."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from clickrank import storage
from clickrank.schema.feature_spec import keys_uri, load_keys, load_spec
from clickrank.storage.parquet import read_table, write_table
from transforms.counting.counters import find
from transforms.counting.tokens import SCHEMA, DayCounts, add_counts


@dataclass(frozen=True)
class Shortlists:
    """For each partition of the keys, the tokens that may enter a vocabulary.

    `min_counts` is for entering only. A value that the parent release knows keeps its embedding.
    """

    folder: str
    days: list[DayCounts]
    min_counts: list[int]
    top_ks: list[int]
    tables: Sequence[str] = ()
    parent_features: str | None = None
    """The features folder of the release that a warm start continues."""

    @property
    def partitions(self) -> int:
        return max((day.partitions for day in self.days), default=0)

    def draw_up(self, partition: int) -> None:
        counts = add_counts(day.read(partition, self.partitions) for day in self.days)
        enough = counts["count"].to_numpy() >= np.array(self.min_counts)[counts["column"].to_numpy()]
        for index in self._parent_tables().values():
            keys = load_keys(str(self.parent_features), index)
            places, found = find(counts["key"].to_numpy(), keys[keys % self.partitions == partition])
            enough[places[found]] = True
        write_table(pa.concat_tables(self._best(counts.filter(enough))), self._file(partition))

    def vocabularies(self) -> list[pa.Table]:
        """For each counted table: its tokens, commonest first. Holds little more than they do."""
        kept = [SCHEMA.empty_table()]
        for partition in range(self.partitions):
            kept.append(read_table(self._file(partition)))
            if sum(map(len, kept)) > 2 * len(kept[0]) + 1_000_000:
                kept = [pa.concat_tables(self._best(pa.concat_tables(kept)))]
        vocabularies = self._best(pa.concat_tables(kept))
        for at, index in self._parent_tables().items():
            vocabularies[at] = self._with_unseen(vocabularies[at], at, index)
        return vocabularies

    def _parent_tables(self) -> dict[int, int]:
        """For the place of each table that the parent has too: its index there."""
        earlier = load_spec(self.parent_features).tables if self.parent_features else []
        return {
            self.tables.index(table.name): index
            for index, table in enumerate(earlier)
            if table.kind == "vocabulary" and table.name in self.tables
        }

    def _with_unseen(self, vocabulary: pa.Table, at: int, index: int) -> pa.Table:
        """Appends the parent's values that the window lacks, the most recently seen first.

        They may fill the parent's size or double the vocabulary, so a table with turnover levels off.
        """
        keys = load_keys(str(self.parent_features), index)
        room = min(max(len(keys), 2 * len(vocabulary)), self.top_ks[at]) - len(vocabulary)
        unseen = np.flatnonzero(~np.isin(keys, vocabulary["key"].to_numpy()))[:room]
        tokens = read_table(tokens_uri(str(self.parent_features), index), ["token"])["token"].take(unseen)
        zeros = np.zeros(len(unseen), np.int32)
        return pa.concat_tables([vocabulary, pa.table([keys[unseen], zeros, zeros + at, tokens], SCHEMA)])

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
