"""Runs the stock pipeline once, and prints the seconds of its imports and steps, their total, and the AUC."""

import argparse
import json
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.stock.settings import Settings
from benchmarks.stock.splits import write_splits


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stock", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a log in Criteo's layout, plain or gzipped")
    parser.add_argument("--workdir", type=Path, required=True, help="a new folder")
    parser.add_argument("--workers", type=int, choices=(1, 2), default=1, help="Beam's worker processes")
    parser.add_argument("--settings", type=Path, required=True, help="JSON, as in stock/settings.py")
    arguments = parser.parse_args()
    workdir = arguments.workdir.resolve()
    if workdir.exists() and any(workdir.iterdir()):
        parser.error(f"{workdir} is not empty, and an earlier run would distort the figures")
    settings = Settings.model_validate_json(arguments.settings.read_text())
    # In a process of its own, so that neither its time nor its memory counts against stock.
    with ProcessPoolExecutor(1) as pool:
        rows = pool.submit(write_splits, arguments.data, workdir / "splits").result()

    # Keras and Beam's workers print to stdout, which is for the result.
    with os.fdopen(os.dup(sys.stdout.fileno()), "w") as stdout:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        started = time.perf_counter()
        from benchmarks.stock import dag

        imported = time.perf_counter()
        result = dag.run(workdir / "splits", workdir, arguments.workers, settings)
        seconds = {"import_seconds": imported - started, "seconds": time.perf_counter() - started}
        print(
            json.dumps({"workers": arguments.workers, "rows": rows} | result | seconds, indent=2), file=stdout
        )


if __name__ == "__main__":
    main()
