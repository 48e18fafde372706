"""The one log reader: TSV, CSV and Parquet in, typed Arrow batches and accounted bad rows out."""

from clickrank.reader.budget import check_budget, first_bad_row
from clickrank.reader.chunk import Chunk
from clickrank.reader.files import find_files
from clickrank.reader.layout import Layout
from clickrank.reader.log import plan_chunks, read_chunk, read_columns, read_log, sniff
from clickrank.reader.parsed import Parsed, arrow_schema

__all__ = [
    "Chunk",
    "Layout",
    "Parsed",
    "arrow_schema",
    "check_budget",
    "find_files",
    "first_bad_row",
    "plan_chunks",
    "read_chunk",
    "read_columns",
    "read_log",
    "sniff",
]
