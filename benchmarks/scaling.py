"""The whole pipeline on 10 million generated rows against 1 million: time and peak memory."""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.measure import keep
from benchmarks.runs import Run, run_clickrank
from clickrank_app.synth import write_logs

GROWTH = 10


def run_on(rows: int) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "generated.tsv")
        write_logs(str(log), rows)
        return keep(f"scaling/{rows}", run_clickrank(log))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="100,000 rows against 10,000")
    rows = 10_000 if parser.parse_args().quick else 1_000_000
    small, large = run_on(rows), run_on(GROWTH * rows)
    growth = {name: round(large[name] / small[name], 2) for name in ("seconds", "peak_gb", "table_rows")}
    print(json.dumps({"small": small, "large": large, "growth": growth}, indent=2))


if __name__ == "__main__":
    main()
