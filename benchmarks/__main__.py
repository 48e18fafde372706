"""Runs the benchmarks one after another, each in a process of its own, and prints their results by name."""

import argparse
import json
import subprocess
import sys

from benchmarks.measure import ROOT, keep

# The slowest come last, so that a run that is stopped early has the most to show.
BENCHMARKS = (
    "inspect_synth",
    "dynamic",
    "training",
    "score",
    "server",
    "live",
    "vocabulary",
    "daily",
    "wide",
    "quality",
    "planted",
    "movielens",
    "peers",
    "backtest",
    "cluster",
    "experiments",
    "served",
    "pipeline",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all: {', '.join(BENCHMARKS)}")
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that each one works")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(
            f"no benchmark is named {', '.join(sorted(unknown))}; choose from {', '.join(BENCHMARKS)}"
        )
    results, failed = {}, []
    for name in arguments.names or BENCHMARKS:
        print(f"running {name}", file=sys.stderr)
        command = [sys.executable, "-m", f"benchmarks.{name}", *(["--quick"] if arguments.quick else [])]
        done = subprocess.run(command, stdout=subprocess.PIPE, cwd=ROOT)
        if done.returncode:
            failed.append(name)
        else:
            results[name] = keep(f"{name}-quick" if arguments.quick else name, json.loads(done.stdout))
    print(json.dumps(results, indent=2))
    if failed:
        sys.exit(f"error: these failed, as shown above: {', '.join(failed)}")


if __name__ == "__main__":
    main()
