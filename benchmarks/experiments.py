"""What `tune` gains on real logs, and how often `experiment` calls two equal recipes different.

The real logs are in the folder that CLICKRANK_TEST_DATA names.
"""

import argparse
import json
import os
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.measure import keep, measure
from benchmarks.quality import COMMAND
from benchmarks.served import write_kuairand
from clickrank.errors import EXIT_HELD


def started(logs: Path, label: str, folder: Path) -> Path:
    config = folder / f"{label}.yaml"
    measure(
        [
            *COMMAND,
            "init",
            str(logs),
            f"--label={label}",
            f"--out={config}",
            f"--set=workdir={folder / label}",
        ]
    )
    return config


def tuned(config: Path, trials: int) -> dict[str, Any]:
    out = config.with_suffix(".tuned.yaml")
    measured = measure([*COMMAND, "tune", str(config), f"--trials={trials}", f"--out={out}", "--json"])
    return json.loads(measured.stdout) | {"seconds": measured.seconds}


def equal_recipes(config: Path, trials: int) -> dict[str, int]:
    """The verdicts on a change of the seed alone."""
    command = [*COMMAND, "experiment", str(config), "--json"]
    runs = (
        measure([*command, f"--set=training.seed={1 + n}"], exit_codes=(0, EXIT_HELD)) for n in range(trials)
    )
    return Counter(json.loads(run.stdout)["verdict"] for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.experiments", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="two trials of each")
    parser.add_argument("--only", action="append", choices=["avazu", "kuairand", "equal"])
    given = parser.parse_args()
    if not (samples := os.environ.get("CLICKRANK_TEST_DATA")):
        return print(json.dumps({"skipped": "CLICKRANK_TEST_DATA is not set"}))
    trials, repeats = (2, 2) if given.quick else (30, 20)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        avazu = started(Path(samples, "avazu_10k.csv.gz").resolve(), "click", folder)
        parts = {
            "avazu": lambda: tuned(avazu, trials),
            "kuairand": lambda: tuned(
                started(write_kuairand(Path(samples), folder), "is_click", folder), trials
            ),
            "equal": lambda: equal_recipes(avazu, repeats),
        }
        found = {name: keep(f"experiments/{name}", parts[name]()) for name in given.only or parts}
    return print(json.dumps(found, indent=2))


if __name__ == "__main__":
    main()
