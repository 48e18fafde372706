"""The last buckets and clicks of the log, which an export carries for a server to start from."""

from typing import NamedTuple

import pyarrow as pa

from clickrank import storage
from clickrank.live.counts import NO_BUCKETS, Buckets, tally
from clickrank.live.history import NO_CLICKS, Clicks, list_clicks
from clickrank.storage.documents import Document
from clickrank.storage.parquet import read_table, write_table

FOLDER = "assets.extra/live"
"""Below an export."""


class _Description(Document):
    end: int


class Shipped(NamedTuple):
    """Users and counted ids are hashed. Only the items of histories are kept as text."""

    buckets: Buckets = NO_BUCKETS
    clicks: Clicks = NO_CLICKS
    end: int = 0
    """The minute after the last one that is counted."""

    def save(self, folder: str) -> None:
        write_table(buckets_table(self.buckets), storage.join(folder, "buckets.parquet"))
        write_table(clicks_table(self.clicks), storage.join(folder, "clicks.parquet"))
        _Description(end=self.end).save(storage.join(folder, "live.json"))


def load_shipped(model_dir: str) -> Shipped:
    """Empty for an export without live counts."""
    folder = storage.join(model_dir, FOLDER)
    if not storage.is_file(storage.join(folder, "live.json")):
        return Shipped()
    end = _Description.load(storage.join(folder, "live.json")).end
    buckets, clicks = (read_table(storage.join(folder, f"{name}.parquet")) for name in ("buckets", "clicks"))
    return Shipped(buckets_in(buckets), clicks_in(clicks), end)


def buckets_table(buckets: Buckets) -> pa.Table:
    return pa.table(buckets.columns(), ["key", "minute", "shown", "clicked"])


def buckets_in(table: pa.Table) -> Buckets:
    return tally(*(column.to_numpy() for column in table.columns))


def clicks_table(clicks: Clicks) -> pa.Table:
    return pa.table(list(clicks.columns()), ["key", "minute", "item"])


def clicks_in(table: pa.Table) -> Clicks:
    return list_clicks(table["key"].to_numpy(), table["minute"].to_numpy(), table["item"].combine_chunks())
