"""The one log reader: files of any format in, typed Arrow batches and accounted bad rows out."""

from clickrank.logs.reader.budget import check_budget, first_bad_row
from clickrank.logs.reader.chunk import Chunk
from clickrank.logs.reader.delta import deleted_rows
from clickrank.logs.reader.files import find_files
from clickrank.logs.reader.layout import Layout, NoRowsError
from clickrank.logs.reader.log import read_chunk, read_columns, read_log
from clickrank.logs.reader.parsed import Parsed, arrow_schema
from clickrank.logs.reader.planning import plan_chunks, plan_log, sniff, sniff_log
from clickrank.logs.reader.times import parse_times

__all__ = [
    "Chunk",
    "Layout",
    "NoRowsError",
    "Parsed",
    "arrow_schema",
    "check_budget",
    "deleted_rows",
    "find_files",
    "first_bad_row",
    "parse_times",
    "plan_chunks",
    "plan_log",
    "read_chunk",
    "read_columns",
    "read_log",
    "sniff",
    "sniff_log",
]
