"""Exports the periods of `data.query` from BigQuery, each as one Parquet file."""

import itertools
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Any

import google.auth
import pyarrow as pa
import pyarrow.parquet as pq
from google.api_core.exceptions import Forbidden, GoogleAPIError
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import GoogleAuthError
from google.cloud import bigquery, bigquery_storage

from clickrank import storage
from clickrank.errors import ClickrankError

_QUERIES_AT_ONCE = 8
_BATCHES_IN_A_ROW_GROUP = 32


def export_queries(query: str, periods: Mapping[str, tuple[datetime, datetime]], project: str | None) -> None:
    """`periods` gives the start and end for each file's URI. Without `project`, the credentials' one pays."""
    try:
        client, reader = _connect(project)

        def export(uri: str) -> None:
            start, end = periods[uri]
            bounded = query.replace("{start}", start.isoformat()).replace("{end}", end.isoformat())
            _write(client.query_and_wait(bounded).to_arrow_iterable(reader), uri)

        with ThreadPoolExecutor(_QUERIES_AT_ONCE) as pool:
            list(pool.map(export, periods))
    except GoogleAuthError as error:
        raise ClickrankError(f"data.query: {error}\nRun `gcloud auth application-default login`.") from None
    except Forbidden as error:
        roles = "bigquery.jobUser and bigquery.readSessionUser, and bigquery.dataViewer on the tables"
        raise ClickrankError(f"data.query: BigQuery refused: {error}\nGrant {roles}.") from None
    except GoogleAPIError as error:
        raise ClickrankError(f"data.query: BigQuery refused: {error}") from None


def _connect(project: str | None) -> tuple[Any, Any]:
    """The client for queries, and the one that streams large results as Arrow."""
    if os.environ.get("BIGQUERY_EMULATOR_HOST"):
        return bigquery.Client(project or "emulator", AnonymousCredentials()), None
    credentials, default = google.auth.default(["https://www.googleapis.com/auth/cloud-platform"])
    if not (project or default):
        raise ClickrankError(
            "data.query: no project pays for it. Set vertex.project or GOOGLE_CLOUD_PROJECT."
        )
    reader = bigquery_storage.BigQueryReadClient(credentials=credentials)
    return bigquery.Client(project or default, credentials), reader


def _write(batches: Any, uri: str) -> None:
    """A period without rows gets no file. Its rows may only be late, so the next run asks again."""
    batches = (batch for batch in batches if batch.num_rows)
    if not (group := list(itertools.islice(batches, _BATCHES_IN_A_ROW_GROUP))):
        return
    with storage.open_write(uri) as stream, pq.ParquetWriter(stream, group[0].schema) as writer:
        while group:
            writer.write_table(pa.Table.from_batches(group))
            group = list(itertools.islice(batches, _BATCHES_IN_A_ROW_GROUP))
