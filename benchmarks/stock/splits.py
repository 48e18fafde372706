"""Turns Criteo's TSV into what CsvExampleGen can read: headed CSV files, a folder for each split."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from benchmarks.criteo_log import TOKENS, batches

FILES = 4
"""CsvExampleGen never divides a file, so with one a second worker would stay idle."""


def write_splits(log: Path, folder: Path) -> dict[str, int]:
    """Writes `train`, and the last seventh as `eval`. Returns the rows of each."""
    table = batches(log).read_all()
    for name in TOKENS:
        # CsvExampleGen guesses types, and would take a token such as 00161819 or 12e45678 for a number.
        text = pc.binary_join_element_wise("x", table[name], "")
        table = table.set_column(table.column_names.index(name), name, text)
    cut = len(table) * 6 // 7
    splits = {"train": table[:cut], "eval": table[cut:]}
    for split, rows in splits.items():
        (folder / split).mkdir(parents=True)
        for part in range(FILES):
            start, end = (len(rows) * edge // FILES for edge in (part, part + 1))
            _write(rows[start:end], folder / split / f"{part}.csv")
    return {split: len(rows) for split, rows in splits.items()}


def _write(rows: pa.Table, path: Path) -> None:
    with path.open("wb") as file:
        # Arrow would quote the names, and CsvExampleGen would keep the quotes.
        file.write(",".join(rows.column_names).encode() + b"\n")
        csv.write_csv(rows, file, csv.WriteOptions(include_header=False, quoting_style="none"))
