"""The ceiling for ExampleGen and Transform: Arrow alone, on one core, doing the work they cannot avoid."""

import tempfile
import time
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.criteo_log import TOKENS, batches


def bare_arrow(log: Path, min_count: int) -> dict[str, float]:
    """Seconds to parse, write Parquet, count tokens and look them up, and the rows a second of all four."""
    marks = [time.perf_counter()]
    table = batches(log).read_all()
    marks.append(time.perf_counter())
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(table, f"{folder}/rows.parquet")
        marks.append(time.perf_counter())
    vocabularies = {}
    for name in TOKENS:
        counts = pc.value_counts(table[name])
        vocabularies[name] = counts.field("values").filter(
            pc.greater_equal(counts.field("counts"), min_count)
        )
    marks.append(time.perf_counter())
    for name, vocabulary in vocabularies.items():
        pc.index_in(table[name], vocabulary)
    marks.append(time.perf_counter())
    phases = ("parse_seconds", "write_seconds", "count_seconds", "look_up_seconds")
    seconds = {phase: marks[place + 1] - marks[place] for place, phase in enumerate(phases)}
    return seconds | {"rows_per_second": len(table) / sum(seconds.values())}
