"""`synth` and `inspect` on Criteo-shaped rows: their rates on one core, with start-up, and peak memory."""

import argparse
import json
import os
import resource
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.measure import measure


def _cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def timed(rows: int, *arguments: str) -> dict[str, Any]:
    before = _cpu_seconds()
    done = measure([sys.executable, "-m", "clickrank_app", *arguments, "--json"])
    if (handled := json.loads(done.stdout)["rows"]) != rows:
        sys.exit(f"error: {arguments[0]} handled {handled:,} rows of {rows:,}")
    return {
        "seconds": round(done.seconds, 2),
        "rows_per_second": round(rows / done.seconds),
        "rows_per_cpu_second": round(rows / (_cpu_seconds() - before)),
        "peak_gb": round(done.peak_gb, 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.inspect_synth", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a million rows, not 10 million")
    rows = 1_000_000 if parser.parse_args().quick else 10_000_000
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # The commands inherit it.
    with tempfile.TemporaryDirectory() as folder:
        log = str(Path(folder, "generated.tsv"))
        synth = timed(rows, "synth", "--rows", str(rows), "--out", log)
        inspect = timed(rows, "inspect", log)
    print(json.dumps({"rows": rows, "synth": synth, "inspect": inspect}, indent=2))


if __name__ == "__main__":
    main()
