"""BigQuery's `jobs.query`, for a table of impressions and queries that name two times.

Requests are parsed with the messages that Beam generates from the bigquery v2 discovery document.
"""

import re
from datetime import datetime

from apache_beam.io.gcp.internal.clients.bigquery import bigquery_v2_messages as messages
from apitools.base.py import encoding

from tests.cloud.loopback import Loopback, json_reply, require


def _cell(value):
    """Every value travels as text, a TIMESTAMP as microseconds (DataFormatOptions.useInt64Timestamp)."""
    if isinstance(value, list):
        return {"v": list(map(_cell, value))}
    if isinstance(value, datetime):
        return {"v": str(int(value.timestamp() * 1e6))}
    return {"v": None if value is None else str(value).lower() if isinstance(value, bool) else str(value)}


class BigQueryServer(Loopback):
    ROUTES = (("POST", r"/bigquery/v2/projects/(?P<project>[^/]+)/queries", "query"),)

    def __init__(self, fields, rows):
        """The first of `fields` is the rows' time."""
        super().__init__()
        self.fields, self.rows, self.asked = fields, rows, []

    def query(self, request):
        parsed = encoding.JsonToMessage(messages.QueryRequest, request.body)
        require(not parsed.all_unrecognized_fields(), "Unknown field.", "QueryRequest")
        require(parsed.useLegacySql is False, "This is no legacy SQL.", "QueryRequest.useLegacySql")
        assert parsed.formatOptions.useInt64Timestamp
        self.asked.append((request.path["project"], parsed.query))
        start, end = map(datetime.fromisoformat, re.findall(r"'(.+?)'", parsed.query))
        rows = [{"f": list(map(_cell, row))} for row in self.rows if start <= row[0] < end]
        answer = {"jobComplete": True, "schema": {"fields": self.fields}, "totalRows": str(len(rows))}
        return json_reply(answer | ({"rows": rows} if rows else {}))
