"""A backtest of 30 days against one run on the same generated rows."""

import argparse
import json
import tempfile

from benchmarks.measure import measure
from benchmarks.quality import COMMAND
from clickrank_app.synth import write_logs

STARTING_DAYS = 2
"""The first model trains on one, and is judged on the other."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.backtest", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="three days of 20,000 rows")
    parser.add_argument("--rows", type=int, default=312_500, help="of each day; by default 10 million in all")
    given = parser.parse_args()
    rows, periods = (20_000, 3) if given.quick else (given.rows, 30)
    with tempfile.TemporaryDirectory() as folder:
        write_logs(logs := f"{folder}/logs", rows, days=(days := periods + STARTING_DAYS))
        commands = {
            "run": [f"--set=window.train_days={days - 1}"],
            "backtest": [f"--periods={periods}"],
        }
        found = {}
        for name, own in commands.items():
            measured = measure(
                [*COMMAND, name, f"--data={logs}", f"--workdir={folder}/{name}", "--json", *own]
            )
            auc = json.loads(measured.stdout)["metrics"]["auc"]
            found[name] = {"seconds": measured.seconds, "peak_gb": measured.peak_gb, "auc": auc}
    times = round(found["backtest"]["seconds"] / found["run"]["seconds"], 2)
    print(json.dumps({"rows": rows * days, "periods": periods, **found, "times_one_run": times}, indent=2))


if __name__ == "__main__":
    main()
