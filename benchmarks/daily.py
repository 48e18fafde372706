"""A daily run against the first run, on a seven-day window of generated logs."""

import argparse
import json
import sys
import tempfile
from typing import Any

from benchmarks.measure import measure
from clickrank.synth import write_logs

WINDOW = 7
TINY_ROWS = 1_000
"""A run's time on days of this size counts as its start-up."""


def two_runs(rows: int, *options: str) -> dict[str, dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        write_logs(f"{folder}/logs", rows, days=WINDOW + 2)
        command = [
            sys.executable,
            "-m",
            "clickrank_app",
            "run",
            f"--data={folder}/logs",
            f"--workdir={folder}/work",
        ]
        found = {}
        for name, day in (("first", WINDOW), ("daily", WINDOW + 1)):
            measured = measure([*command, f"--as-of={day}", "--json", *options])
            result = json.loads(measured.stdout)
            found[name] = {key: result[key] for key in ("status", "rows", "metrics", "steps", "carried_over")}
            found[name] |= {"seconds": measured.seconds, "peak_gb": measured.peak_gb}
        return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.daily", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="20,000 rows a day, not 200,000")
    rows = 20_000 if parser.parse_args().quick else 200_000
    tiny, full = two_runs(TINY_ROWS, "--override=too few rows to judge"), two_runs(rows)
    beyond = {name: full[name]["seconds"] - tiny[name]["seconds"] for name in full}
    share = beyond["daily"] / beyond["first"]
    print(json.dumps({**full, "tiny": tiny, "beyond_start_up": beyond, "daily_share": share}, indent=2))


if __name__ == "__main__":
    main()
