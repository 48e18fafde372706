"""A daily run against the first run, on a seven-day window of generated logs."""

import argparse
import json
import statistics
import sys
import tempfile
from typing import Any

from benchmarks.measure import measure
from clickrank_app.synth import write_logs

WINDOW = 7
TINY_ROWS = 1_000
"""A run's time on days of this size counts as its start-up."""


def two_runs(logs: str, *options: str) -> dict[str, dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "clickrank_app", "run", f"--data={logs}", f"--workdir={folder}"]
        found = {}
        for name, day in (("first", WINDOW), ("daily", WINDOW + 1)):
            measured = measure([*command, f"--as-of={day}", "--json", *options])
            result = json.loads(measured.stdout)
            found[name] = {key: result[key] for key in ("status", "rows", "metrics", "steps", "carried_over")}
            found[name] |= {"seconds": measured.seconds, "peak_gb": measured.peak_gb}
        return found


def one_round(tiny_logs: str, full_logs: str) -> dict[str, Any]:
    tiny, full = two_runs(tiny_logs, "--override=too few rows to judge"), two_runs(full_logs)
    beyond = {name: full[name]["seconds"] - tiny[name]["seconds"] for name in full}
    return {**full, "tiny": tiny, "beyond_start_up": beyond, "daily_share": beyond["daily"] / beyond["first"]}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.daily", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="20,000 rows a day, not 200,000, and one round")
    rows, repeats = (20_000, 1) if parser.parse_args().quick else (200_000, 3)
    with tempfile.TemporaryDirectory() as folder:
        tiny, full = f"{folder}/tiny", f"{folder}/full"
        write_logs(tiny, TINY_ROWS, days=WINDOW + 2)
        write_logs(full, rows, days=WINDOW + 2)
        rounds = [one_round(tiny, full) for _ in range(repeats)]
    share = statistics.median(found["daily_share"] for found in rounds)
    print(json.dumps({"daily_share": share, "rounds": rounds}, indent=2))


if __name__ == "__main__":
    main()
