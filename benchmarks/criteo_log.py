"""A log in Criteo's layout, read by Arrow alone, for the baselines that clickrank is measured against."""

from pathlib import Path

import pyarrow as pa
from pyarrow import csv

LABEL = "label"
DENSE = [f"I{number}" for number in range(1, 14)]
TOKENS = [f"C{number}" for number in range(1, 27)]
TYPES = {LABEL: pa.int8()} | dict.fromkeys(DENSE, pa.int64()) | dict.fromkeys(TOKENS, pa.string())


def batches(log: Path) -> pa.RecordBatchReader:
    return csv.open_csv(
        log,
        csv.ReadOptions(column_names=list(TYPES), use_threads=False, block_size=16 << 20),
        csv.ParseOptions(delimiter="\t", quote_char=False),
        csv.ConvertOptions(column_types=TYPES, null_values=[""], strings_can_be_null=True),
    )
